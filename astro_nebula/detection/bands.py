"""Notice when the two frames are swapped, or are one frame."""

import numpy as np

from astro_nebula.exceptions import InputError
from astro_nebula.images import Frame, band_of


def check_bands(halpha: Frame, r: Frame) -> None:
    """Refuse frames whose headers name the wrong bands, or whose pixels are the same."""
    if halpha.shape == r.shape:
        rows = slice(None, None, len(r.data) // 32 + 1)
        first, second = halpha.data[rows], r.data[rows]
        varies = np.fmax.reduce(first, None) > np.fmin.reduce(first, None)
        same = np.array_equal(first, second, equal_nan=True)
        if varies and same and np.array_equal(halpha.data, r.data, equal_nan=True):
            raise InputError(
                f"The Hα frame ({halpha.name}) and the r frame ({r.name}) are the same image. "
                "Give the Hα frame first, and a continuum frame of the same field second."
            )
    bands = band_of(halpha.header), band_of(r.header)
    if bands == ("r", "halpha"):
        raise InputError(
            f"The bands are swapped: the header of {halpha.name} names r, and that of {r.name} "
            "names Hα. Give the Hα frame first."
        )
