"""Sky positions from any table, published catalogues, and matching between them."""

from astro_nebula.catalogues.columns import (
    class_names,
    diameters,
    match_status,
    object_names,
)
from astro_nebula.catalogues.hips import fetch_cutouts
from astro_nebula.catalogues.matching import crossmatch, nearest
from astro_nebula.catalogues.phangs import PUBLISHED, load_congiu, load_li, load_scheuermann
from astro_nebula.catalogues.positions import sky_positions
from astro_nebula.catalogues.sources import read_catalogue

__all__ = [
    "PUBLISHED",
    "class_names",
    "crossmatch",
    "diameters",
    "fetch_cutouts",
    "load_congiu",
    "load_li",
    "load_scheuermann",
    "match_status",
    "nearest",
    "object_names",
    "read_catalogue",
    "sky_positions",
]
