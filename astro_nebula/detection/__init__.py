"""Find planetary nebulae in Hα and r images.

Nothing is imported here: the simulator, the network and its training need only torch, timm and
numpy, and must run on GPU hosts that have no Astropy.
"""
