"""Figures, drawn from plain arrays, tables and regions."""

from astro_nebula.plotting.saving import PICTURE_SUFFIXES, save_figure

__all__ = ["PICTURE_SUFFIXES", "save_figure"]
