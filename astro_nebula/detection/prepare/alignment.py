"""Put an r frame on the Hα frame's pixel grid: by its WCS if it has one, and by its stars."""

import numpy as np
from numpy.typing import NDArray

from astro_nebula.detection.prepare.doubling import doubled_like
from astro_nebula.detection.prepare.patterns import disagree, match_patterns
from astro_nebula.detection.prepare.registration import Registration, register
from astro_nebula.detection.prepare.stars import list_stars
from astro_nebula.detection.prepare.warping import PixelMap
from astro_nebula.exceptions import InputError
from astro_nebula.images import Frame

# Below this, the blur of resampling does more harm than the offset.
_SMALLEST_OFFSET = 0.5
_ENOUGH_STARS = 15  # Fewer are placed too roughly by a coarse list, so a finer one is tried too.


def align(halpha: Frame, r: Frame, *, refine: bool = True) -> tuple[NDArray[np.float32], float]:
    """Return `r` on the grid of `halpha`, and the offset that its stars corrected, in pixels.

    The image is NaN where `r` has no data. If the grids are the same, it is ``r.data`` itself.
    """
    wcs = halpha.wcs, r.wcs
    aligned = r.data
    if halpha.wcs is not None and r.wcs is not None:
        mapping = PixelMap.between(*wcs, halpha.shape)
        if halpha.shape != r.shape or not mapping.is_identity():
            aligned = mapping.resample(r.data)
    same_shape = aligned.shape == halpha.shape
    found = _by_stars(halpha, r.name, aligned) if refine else Registration()
    if found.correction is None and not same_shape:
        raise InputError(
            f"The frames differ in shape ({halpha.shape} and {r.shape}), the "
            f"{'Hα' if halpha.wcs is None else 'r'} frame has no celestial WCS, and their stars "
            f"{'do not match' if refine else 'were not to be used'}. Give both a WCS, or put them "
            "on one grid."
        )
    offset = found.offset if found.offset >= _SMALLEST_OFFSET or not same_shape else 0.0
    if offset or not same_shape:
        del aligned  # A mosaic's is a gigabyte.
        aligned = PixelMap.between(*wcs, halpha.shape, found.correction).resample(r.data)
    return doubled_like(halpha.data, aligned, found.stars), offset


def _by_stars(halpha: Frame, name: str, r: NDArray[np.float32]) -> Registration:
    """Look for the Hα stars near their places in `r` and, failing that, for their pattern."""
    same_shape = halpha.shape == r.shape
    nearby = register(halpha.data, r) if same_shape else Registration()
    if nearby.is_sure:
        return nearby
    lists = list_stars(halpha.data, r if same_shape else None), list_stars(r)
    guess = None if nearby.correction is None else np.eye(2, 3, 1) + nearby.correction
    best, cell = Registration(), np.inf
    for ours, theirs in zip(*lists, strict=False):
        match = match_patterns(ours, theirs, guess) if ours.fwhm < cell else None
        if match is not None and len(match[1]) >= len(best.stars):
            best, cell = Registration(match[0] - np.eye(2, 3, 1), match[1]), ours.fwhm
        if len(best.stars) >= _ENOUGH_STARS:
            break
    if best.correction is not None:
        return best
    if same_shape and disagree(ours, theirs, nearby.correction):
        raise InputError(
            f"The stars of {halpha.name} and {name} do not line up under any shift, rotation, "
            "mirroring or scale. Check that the frames show one field, and that each WCS is right."
        )
    return nearby
