"""Measure a bright nebula's 10% isophote in its pixels, where a detector only estimates it."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astro_nebula.detection.measure.apertures import Apertures

_CLEAR = 4  # The isophote must stand this many times above the scatter of the sky.
_LEAST_SHARE = 0.6  # Of the area that the detector outlined.
_SPECK = 0.01  # A piece under this share of the whole is a star's residue.


def isophote_level(light: NDArray[np.floating]) -> float:
    """Return a tenth of an object's peak, or 0 if it has no light.

    The peak is that of the bright parts (their 90th percentile), so that one knot does not set it.
    """
    bright = light[light > 0.3 * max(light.max(), 0)]
    return 0.1 * np.percentile(bright, 90) if bright.size else 0


def isophote_box(line: NDArray[np.float32], apertures: Apertures) -> NDArray[np.float64] | None:
    """Return the isophote's box in the stamp's binned pixels, or None if it is not clear.

    `line` is the stamp of line emission, without sky or stars.
    """
    smooth = ndimage.median_filter(line, 3)
    level = isophote_level(smooth[apertures.isophote])
    if not (level and apertures.sky.any()) or level < _CLEAR * smooth[apertures.sky].std():
        return None
    pieces, _ = ndimage.label((smooth > level) & apertures.source, np.ones((3, 3)))
    areas = np.bincount(pieces[apertures.isophote], minlength=pieces.max() + 1)
    areas[0] = 0
    rows, columns = np.nonzero((areas > _SPECK * areas.sum())[pieces])
    # What is left of a bright star can pass for the peak, and then only that star is outlined.
    if areas.sum() < _LEAST_SHARE * apertures.isophote.sum():
        return None
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], float)
