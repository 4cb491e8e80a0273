"""Find the peaks that are about as narrow as the seeing, on any background."""

from typing import Any, NamedTuple

import numpy as np
from astropy.stats import gaussian_fwhm_to_sigma
from scipy import ndimage
from scipy.spatial import KDTree

from astro_nebula import robust
from astro_nebula.spectroscopy.fitting.cubes import Layers

_BACKGROUND_FWHMS = 4
_SCATTER_SAMPLE = 200_000


class Peaks(NamedTuple):
    """Peaks, the highest first: their places, the layer that shows each best, and its S/N there."""

    x: np.ndarray
    y: np.ndarray
    layer: np.ndarray
    snr: np.ndarray

    def take(self, rows: Any) -> Peaks:
        """Return some of the peaks."""
        return Peaks(*(column[rows] for column in self))

    def distance_to(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return how far each is from the nearest of some places."""
        return KDTree(np.c_[x, y]).query(np.c_[self.x, self.y])[0]


def smoothed(image: np.ndarray, variance: np.ndarray, fwhm: float) -> tuple[np.ndarray, np.ndarray]:
    """Return images smoothed by a Gaussian, and their noise; both are NaN where `variance` is."""
    valid, sigma = np.isfinite(variance), fwhm * gaussian_fwhm_to_sigma

    def blur(values: np.ndarray, sigma: float) -> np.ndarray:
        values = np.where(valid, values, 0)
        return ndimage.gaussian_filter(values, sigma, mode="constant", axes=(-2, -1))

    weight = np.where(valid, blur(np.ones_like(variance), sigma), np.nan)
    # The square of a Gaussian kernel is a narrower Gaussian.
    noise = np.sqrt(blur(variance, sigma / np.sqrt(2)) / max(4 * np.pi * sigma**2, 1))
    return blur(image, sigma) / weight, noise / weight


def point_snr(layers: Layers, fwhm: float) -> tuple[np.ndarray, float]:
    """Return each layer's S/N for a point, and how many times its stated errors the noise is.

    Pixels that are correlated, and lumps in the gas, both raise that factor.
    """
    planes, variance = layers
    smooth, noise = smoothed(planes, variance, 1.1 * fwhm)
    box, valid = round(_BACKGROUND_FWHMS * fwhm) | 1, np.isfinite(variance)
    around = ndimage.uniform_filter(np.where(valid, planes, 0), box, mode="constant", axes=(1, 2))
    around /= ndimage.uniform_filter(valid.astype(around.dtype), box, mode="constant") + 1e-6
    # The box holds part of the same noise.
    kept = np.sqrt(max(1 - 4 * np.pi * (1.1 * fwhm * gaussian_fwhm_to_sigma / box) ** 2, 0.5))
    snr = (smooth - around) / (noise * float(kept))
    sample = snr.ravel()[:: snr.size // _SCATTER_SAMPLE * 2 + 1]
    factor = float(np.fmax(robust.scatter(sample - robust.median(sample)), 1))
    return np.nan_to_num(snr / factor, copy=False), factor


def find_peaks(layers: Layers, fwhm: float, least_snr: float) -> Peaks:
    """Return the peaks that reach `least_snr` in any layer."""
    snr = point_snr(layers, fwhm)[0]
    best = snr.max(0)
    highest = ndimage.maximum_filter(best, max(round(1.3 * fwhm) | 1, 3))
    y, x = np.nonzero((best == highest) & (best >= least_snr))
    return Peaks(1.0 * x, 1.0 * y, snr[:, y, x].argmax(0), best[y, x]).take(np.argsort(-best[y, x]))
