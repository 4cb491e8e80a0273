"""Classify maps of emission lines: pixel by pixel, or region by region."""

from astro_nebula.maps.api import classify_maps, classify_regions
from astro_nebula.maps.results import ClassifiedRegions, ClassMaps
from astro_nebula.maps.simulate import Galaxy, simulate_galaxy

__all__ = [
    "ClassMaps",
    "ClassifiedRegions",
    "Galaxy",
    "classify_maps",
    "classify_regions",
    "simulate_galaxy",
]
