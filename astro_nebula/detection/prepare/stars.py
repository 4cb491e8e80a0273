"""Find a frame's stars: a quick sample of them, or a list of all the brightest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from astro_nebula.detection.prepare.calibration import USUAL_FWHM, calibrate
from astro_nebula.detection.prepare.peaks import despiked
from astro_nebula.detection.stamps import block_mean, cut, medians, spreads

_MAX_CELLS_A_SIDE = 24
_CLEAR = 3  # Cells. So far from its peak, a star has fallen away along both axes.
_MOST_LISTED = 2048
_LISTED_SIGMA = 6  # The least height of a listed star, after smoothing.


@dataclass(frozen=True, eq=False)
class StarList:
    """A frame's brightest stars, as ``x + iy`` and brightest first, their width and its shape."""

    places: NDArray[np.complex128]
    fwhm: float
    shape: tuple[int, ...]

    def holds(self, points: NDArray[np.complex128]) -> NDArray[np.bool_]:
        """Return which points lie on the frame."""
        x, y = points.real, points.imag
        return (x > 0) & (x < self.shape[1]) & (y > 0) & (y < self.shape[0])


def list_stars(
    image: NDArray[np.float32], other: NDArray[np.float32] | None = None
) -> Iterator[StarList]:
    """List the stars of a whole frame, but for those where an `other` on its grid is NaN.

    The first list is from cells about as wide as a star, where defects count for little. The second
    is from wider ones, in case defects passed for the stars. The last resolves a crowd.
    """
    missing = np.isnan(image) if other is None else np.isnan(image) | np.isnan(other)
    if min(image.shape) < 16 or missing.all():
        yield StarList(np.zeros(0, complex), USUAL_FWHM, image.shape)
        return
    sample = image[:: len(image) // 64 + 1]
    pixels = np.where(missing, np.nan_to_num(medians(sample[None])[0]), image)
    fwhm = calibrate(pixels, None, missing).fwhm.nan_to_num(USUAL_FWHM).item()
    clean = despiked(torch.from_numpy(pixels)).numpy()
    for cell in (fwhm / 1.2, 2.5 * max(fwhm, 3) / 1.2, fwhm / 2.4):
        binning = max(1, min(round(cell), min(image.shape) // 64))
        cells = block_mean(clean if max(fwhm, binning) > 2 else pixels, binning)
        places = _peaks(cells, block_mean(missing, binning) > 0.3)
        places = (places + (0.5 + 0.5j)) * binning - (0.5 + 0.5j)
        yield StarList(places, max(fwhm, 2 * binning), image.shape)


def _peaks(cells: NDArray[np.float32], missing: NDArray[np.bool_]) -> NDArray[np.complex128]:
    smooth = ndimage.gaussian_filter(cells, 0.9)
    height = smooth - ndimage.uniform_filter(smooth, 7)
    height[ndimage.maximum_filter(missing, 5)] = np.nan
    step = int(np.sqrt(height.size) // 200) + 1
    noise = spreads(height[None, ::step, ::step]).item()

    y, x = np.add(np.nonzero(height[1:-1, 1:-1] > _LISTED_SIGMA * noise), 1)
    down, across = np.indices((3, 3)).reshape(2, -1) - 1
    around = height[y[:, None] + down, x[:, None] + across]
    is_peak = (around.argmax(1) == 4) & np.isfinite(around).all(1)
    # Along a bad column the noise makes a row of peaks, which would match any other row.
    padded = np.pad(height, _CLEAR, "edge")
    for dy, dx in (_CLEAR, 0), (0, _CLEAR):
        sides = (padded[y + _CLEAR + s * dy, x + _CLEAR + s * dx] for s in (-1, 1))
        is_peak &= ~(np.minimum(*sides) > 0.5 * around[:, 4])
    order = np.flatnonzero(is_peak)[np.argsort(-around[is_peak, 4])][:_MOST_LISTED]
    left, middle, right, up, low = around[order][:, [3, 4, 5, 1, 7]].T
    x = x[order] + (right - left) / (2 * (2 * middle - left - right))  # A parabola's top.
    y = y[order] + (low - up) / (2 * (2 * middle - up - low))
    return x + 1j * y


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
