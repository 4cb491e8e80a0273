"""Put an r frame on the Hα frame's pixel grid: by its WCS, and then by its stars."""

import warnings

import numpy as np
from numpy.typing import NDArray

from astro_nebula.detection.prepare.registration import register
from astro_nebula.detection.prepare.warping import PixelMap
from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.images import Frame

MAX_OFFSET = 100
"""The largest error of a WCS, in Hα pixels, that the stars can correct."""

# Below this, the blur of resampling does more harm than the offset.
_SMALLEST_OFFSET = 0.5


def align(halpha: Frame, r: Frame, *, refine: bool = True) -> tuple[NDArray[np.float32], float]:
    """Return `r` on the grid of `halpha`, and the offset that its stars corrected, in pixels.

    The image is NaN where `r` has no data. If the grids are the same, it is ``r.data`` itself.
    """
    wcs = halpha.wcs, r.wcs
    if (halpha.wcs is None or r.wcs is None) and halpha.shape != r.shape:
        lacking = "Hα" if halpha.wcs is None else "r"
        raise InputError(
            f"The frames differ in shape ({halpha.shape} and {r.shape}), and the {lacking} frame "
            "has no celestial WCS to align them by. Give both a WCS, or put them on one grid."
        )
    mapping = PixelMap.between(*wcs, halpha.shape)
    same_grid = halpha.shape == r.shape and mapping.is_identity()
    aligned = r.data if same_grid else mapping.resample(r.data)
    if not refine:
        return aligned, 0.0

    found = register(halpha.data, aligned)
    if found.correction is None and found.n_stars >= 10:
        found = register(halpha.data, aligned, reach=MAX_OFFSET)
        if found.correction is None and found.n_stars >= 30:
            warnings.warn(
                f"The stars of {halpha.name} and {r.name} do not line up, so stars may be reported "
                "as emitters. Check that the frames show one field, and that each WCS is right.",
                NebulaWarning,
                stacklevel=2,
            )
    if found.offset < _SMALLEST_OFFSET:
        return aligned, 0.0
    del aligned  # A mosaic's is a gigabyte.
    return PixelMap.between(*wcs, halpha.shape, found.correction).resample(r.data), found.offset
