"""Figures, drawn from plain arrays, tables and regions.

These modules load matplotlib, so code that seldom draws imports them only when it does.
"""

from astro_nebula.plotting.saving import PICTURE_SUFFIXES, save_figure

__all__ = ["PICTURE_SUFFIXES", "save_figure"]
