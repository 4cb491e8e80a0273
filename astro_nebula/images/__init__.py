"""Read images and write regions: the one place where either is done."""

from astro_nebula.images.frame import MAX_PIXELS, Frame
from astro_nebula.images.headers import ImageInfo, band_of, list_images, read_wcs
from astro_nebula.images.reading import read_frame
from astro_nebula.images.region_files import REGION_SUFFIXES, write_regions
from astro_nebula.images.region_table import RegionTable
from astro_nebula.images.shapes import ellipse_columns, ellipse_regions, label_region

__all__ = [
    "MAX_PIXELS",
    "REGION_SUFFIXES",
    "Frame",
    "ImageInfo",
    "RegionTable",
    "band_of",
    "ellipse_columns",
    "ellipse_regions",
    "label_region",
    "list_images",
    "read_frame",
    "read_wcs",
    "write_regions",
]
