"""Pick some of a frame's brighter stars, without looking at every pixel."""

import numpy as np
from numpy.typing import NDArray

from astro_nebula.detection.stamps import cut, medians, spreads

_MAX_CELLS_A_SIDE = 24


def find_stars(image: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return x and y of some stars, brightest first, from cells spread over the image."""
    size = min(int(np.clip(min(image.shape) // 6, 16, 48)), *image.shape)
    ys, xs = (
        np.linspace(0, length - size, min(length // size, _MAX_CELLS_A_SIDE)).astype(int)
        for length in image.shape
    )
    left, bottom = (corners.ravel() for corners in np.meshgrid(xs, ys))
    cells = cut(image, left, bottom, (size, size), np.nan)
    sample = cells[:, ::3, ::3]
    sky, noise = medians(sample), spreads(sample).ravel()
    y, x = np.divmod(np.fmax(cells, -np.inf).reshape(len(cells), -1).argmax(1), size)
    x, y = x + left, y + bottom

    cores = cut(image, x - 1, y - 1, (3, 3), np.nan) - sky
    peak = cores[:, 1, 1]
    wings = np.minimum(cores[:, 0, 1] + cores[:, 2, 1], cores[:, 1, 0] + cores[:, 1, 2])
    # Hot pixels, cosmic rays and bad columns are sharper than any star.
    good = (peak > 8 * noise) & (peak >= cores.max((1, 2))) & (wings > 0.25 * peak)
    chosen = np.flatnonzero(good)[np.argsort(-peak[good])]
    return x[chosen], y[chosen]
