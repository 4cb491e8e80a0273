"""Measure how far a point's line exceeds that of any star, with a matched filter."""

import warnings

import numpy as np
import torch
from astropy.stats import gaussian_sigma_to_fwhm
from numpy.typing import NDArray
from scipy import ndimage

from astro_nebula.detection.mimics import flat_topped
from astro_nebula.detection.prepare.levels import Levels
from astro_nebula.detection.prepare.peaks import despiked
from astro_nebula.detection.stamps import Stack, medians

CELL = 12  # Pixels. A galaxy's light is taken to be smooth over three of these.
REDDEST = 1.8  # A star is at most this many times brighter in the line than a typical one.
_STAR_RESIDUES = (0.5, 0.3), (1.5, 0.1), (3.5, 0.01)  # Within so many seeing widths, of its peak.


def excess_at(
    x: int, y: int, halpha: Stack, r: Stack, mask: NDArray[np.bool_], levels: Levels
) -> float:
    """Return the highest excess within a pixel of one place."""
    reach = max(3 * CELL, round(5 * max(levels.fwhm)))
    rows, columns = (slice(max(at - reach, 0), at + reach) for at in (y, x))
    bands = levels.normalise(halpha[rows, columns], r[rows, columns], columns.start, rows.start)
    bands[:, mask[rows, columns]] = np.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # All may be masked.
        *_, sigmas = line_excess(bands, levels.fwhm)
    y, x = y - rows.start, x - columns.start
    return float(sigmas[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max(initial=0))


def line_excess(bands: Stack, fwhms: tuple[float, float]) -> tuple[Stack, Stack, Stack]:
    """Return the smoothed line and stars, and the line beyond any star's, over the local noise."""
    filtered, raised = [], [np.nan_to_num(band - _smooth(band)) for band in bands]
    for band, fwhm in zip(raised, fwhms, strict=True):
        if min(fwhms) > 2.2:
            band = despiked(torch.from_numpy(band)).numpy()
        sigma = np.sqrt(1.6 * max(fwhms) ** 2 - fwhm**2) / gaussian_sigma_to_fwhm  # To one seeing.
        band = ndimage.gaussian_filter(band, sigma)
        filtered.append(band)
    line, r = filtered[0] - filtered[1], filtered[1]
    # What the medians leave of a steep galaxy cancels in the line, and is smoother than a star.
    stars = r - ndimage.uniform_filter(r, 2 * round(1.2 * max(fwhms)) + 1)
    stars = np.fmax(stars, 0)
    line[np.isnan(bands[0])] = np.nan
    # A swarm would raise the line's own scatter, so the pixels show where the noise is higher.
    grain = _smooth(np.abs(np.diff(bands[0] - bands[1], prepend=np.float32(np.nan)))) + 1e-6
    noise = grain * 1.48 * np.nanmedian(np.abs(line / grain)[::4, ::4])
    # Stars differ in colour, and the bands in how far they spread each star's light.
    doubt = sum(
        share * ndimage.maximum_filter(stars, 2 * round(reach * max(fwhms)) + 1)
        for reach, share in _STAR_RESIDUES
    )
    sigmas = (line - (REDDEST - 1) * stars) / np.hypot(noise, doubt + 1e-6)
    sigmas[flat_topped(raised[1], fwhms[1])] = 0  # A star that saturates in r only seems to emit.
    return line, stars, np.nan_to_num(sigmas)


def _smooth(image: Stack) -> Stack:
    """Return the median around each pixel, ignoring NaN."""
    gaps = [(0, -size % CELL) for size in image.shape]
    cells = block_medians(np.pad(image, gaps, constant_values=np.nan), CELL)
    near = np.lib.stride_tricks.sliding_window_view(np.pad(cells, 1, "edge"), (3, 3))
    cells = np.nan_to_num(medians(near.reshape(-1, 3, 3)).reshape(cells.shape))
    smooth = ndimage.zoom(cells, CELL, order=1, mode="nearest", grid_mode=True)
    return smooth[: image.shape[0], : image.shape[1]]


def block_medians(image: Stack, size: int) -> Stack:
    """Return the median of each whole block of pixels."""
    blocks = np.lib.stride_tricks.sliding_window_view(image, (size, size))[::size, ::size]
    return medians(blocks.reshape(-1, size, size)).reshape(blocks.shape[:2])
