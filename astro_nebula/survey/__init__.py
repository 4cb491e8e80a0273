"""From a folder of frames to one catalogue. `astro_nebula.survey.api` is the way in.

Nothing is imported here, so that reading a finished survey does not load dask.
"""
