"""Read and write images and regions: the one place where either is done."""

from astro_nebula.images.fits_files import ImageInfo, list_images
from astro_nebula.images.frame import MAX_PIXELS, Frame
from astro_nebula.images.headers import band_of
from astro_nebula.images.reading import read_frame
from astro_nebula.images.region_files import (
    REGION_SUFFIXES,
    read_regions,
    write_ellipses,
    write_regions,
)
from astro_nebula.images.region_table import RegionTable
from astro_nebula.images.shapes import ellipse_columns, ellipse_regions, label_region
from astro_nebula.images.wcs import read_wcs
from astro_nebula.images.writing import check_image_output, write_hdus, write_image

__all__ = [
    "MAX_PIXELS",
    "REGION_SUFFIXES",
    "Frame",
    "ImageInfo",
    "RegionTable",
    "band_of",
    "check_image_output",
    "ellipse_columns",
    "ellipse_regions",
    "label_region",
    "list_images",
    "read_frame",
    "read_regions",
    "read_wcs",
    "write_ellipses",
    "write_hdus",
    "write_image",
    "write_regions",
]
