"""Put overlapping frames on one flux scale, by the stars that they share."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from astro_nebula.catalogues.sphere import unit_vectors
from astro_nebula.detection.stamps import cut, medians
from astro_nebula.survey.merging import ASTROMETRY

if TYPE_CHECKING:
    from astro_nebula.detection.pair import Pair

_BLOCKS, _SMALLEST_BLOCK, _MOST_STARS = 400, 24, 200
_REPEATS_TO = 0.04  # A bright star's flux, from one seeing to another.


def measure_stars(pair: Pair, per_count: float) -> NDArray[np.float32]:
    """Return the RA, the Dec, the Hα flux and its error for some stars, a row each.

    Each is the brightest of its block of pixels, so an overlapping frame picks many of the same.
    """
    image, levels = pair.halpha, pair.levels
    size = min(max(_SMALLEST_BLOCK, int(np.sqrt(image.size / _BLOCKS))), *image.shape)
    places = []
    for bottom in range(0, len(image) - size + 1, size):
        strip = image[bottom : bottom + size, : image.shape[1] // size * size]
        x = strip.max(0).reshape(-1, size).argmax(1) + np.arange(0, strip.shape[1], size)
        places.append([x, bottom + strip[:, x].argmax(0)])
    x, y = np.hstack(places)
    peaks = image[y, x] - levels.sky[0]
    order = np.argsort(-peaks)
    # Whatever the header says, several stars that are as bright as the brightest are saturated.
    full = peaks > 0.8 * peaks.max()
    order = order[((peaks > 5 * levels.noise[0]) & ~(full & (full.sum() > 2)))[order]]
    x, y = x[order[:_MOST_STARS]], y[order[:_MOST_STARS]]

    radius = 2.5 * levels.fwhm[0]
    half = int(radius) + 4
    window = x - half, y - half, (2 * half + 1, 2 * half + 1)
    inside = np.hypot(*(np.indices(window[2]) - half)) <= radius
    stamps = cut(image, *window, 0)
    flux = (stamps - medians(stamps[:, None, ~inside]))[:, inside].sum(1)
    error = np.full(len(flux), levels.noise[0] * np.sqrt(inside.sum() * (1 + inside.mean())))
    good = (flux > 5 * error) & ~cut(pair.mask, *window, True)[:, inside].any(1)
    sky = pair.wcs.pixel_to_world(x[good], y[good]).icrs  # type: ignore[union-attr]
    columns = sky.ra.deg, sky.dec.deg, flux[good] * per_count, error[good] * per_count
    return np.column_stack(columns).astype(np.float32)


def relative_gain(
    stars: NDArray[np.float32], reference: NDArray[np.float32], usual: float
) -> float:
    """Return how many times brighter one frame shows its stars than another.

    That is the `usual` value, which may be NaN, unless the stars that they share say otherwise.
    """
    tree = KDTree(unit_vectors(*reference[:, :2].T))
    distance, index = tree.query(unit_vectors(*stars[:, :2].T), distance_upper_bound=2 * ASTROMETRY)
    if not (shared := np.isfinite(distance)).any():
        return usual
    ours, theirs = stars[shared, 2:].T.astype(float), reference[index[shared], 2:].T.astype(float)
    weights = 1 / ((ours[1] / ours[0]) ** 2 + (theirs[1] / theirs[0]) ** 2 + _REPEATS_TO**2)
    gain = np.quantile(ours[0] / theirs[0], 0.5, weights=weights, method="inverted_cdf")
    tolerance = _REPEATS_TO + 3 / np.sqrt(weights.sum())
    return usual if abs(np.log(gain / usual)) < tolerance else float(gain)
