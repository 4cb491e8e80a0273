"""Fit all the compact objects of an image at once, so that none suffers from its neighbours' wings.

photutils fits one group at a time, which would take longer than all else that is done to a cube.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from astro_nebula.maps.points import Peaks, find_peaks
from astro_nebula.spectroscopy.fitting.cubes import Layers

GOOD_FIT = 0.08  # The `misfit` up to which an object is round and smooth.
_FITTED_FWHMS, _DRAWN_FWHMS = 2.3, 5  # radii
_WIDEST = 3  # times the seeing
_APART = 1.2  # FWHMs. Closer peaks are one object.
_NUDGE = 1e-4  # for derivatives
_TIED = 1.3  # How much correlated pixels usually raise an error.
_VARIANCE_PER_FWHM = 1 / 7.2  # of the Gaussian that widens a Moffat profile by that, in quadrature


def profile(dx: Any, dy: Any, width: Any, seeing: float, beta: Any) -> np.ndarray:
    """Return the share of an object's light on each pixel, as ``(object, dy, dx)``.

    The object is a Gaussian that Moffat seeing blurs to `width`. A Moffat profile is a sum of
    Gaussians whose precisions have a gamma distribution, so the blur only adds to their variances.
    """
    width, beta = (np.reshape(values, (-1, 1)) for values in (width, beta))
    precision = (beta - 1) * np.exp(np.arange(-7, 3) * np.minimum(0.9, 1.1 / np.sqrt(beta - 1)))
    share = np.exp((beta - 1) * np.log(precision / (beta - 1)) - precision + beta)
    square_core = np.minimum(width, seeing) ** 2 / 4 / (2 ** (1 / beta) - 1)
    own = _VARIANCE_PER_FWHM * np.maximum(width**2 - seeing**2, 0)
    variance = (square_core / 2 / precision + own)[..., None]
    peak = (share / share.sum(1, keepdims=True))[..., None] / (2 * np.pi * variance)
    rate = -0.5 / variance
    across, down = (np.exp(np.maximum(np.square(d)[:, None] * rate, -80)) for d in (dx, dy))
    return (down * peak).mT @ across


class Crowd:
    """The compact objects on `layers`, as seen through a `seeing` whose wings have index `beta`.

    Attributes
    ----------
    peaks : Peaks
        Where each was found.
    terms : numpy.ndarray
        Rows of x, y and the logarithm of the width, with one column an object.
    width_error : numpy.ndarray
        As a fraction.
    wing_steps : numpy.ndarray
        Rows of the change in 1/β that each one asks for, and of its error.
    flux : numpy.ndarray
        Each one's, in its own layer.
    misfit : numpy.ndarray
        The residuals in each one's core beyond their noise, as a fraction of its peak.
    residual : Layers
        What is left of the layers without them.
    """

    def __init__(self, layers: Layers, seeing: float, beta: float) -> None:
        self.layers, self.residual, self.seeing, self.beta = layers, layers, seeing, beta
        self.peaks = Peaks(np.zeros(0), np.zeros(0), np.zeros(0, int), np.zeros(0))
        self.terms, self.wing_steps = np.zeros((3, 0)), np.zeros((2, 0))
        self.flux = self.misfit = self.width_error = np.zeros(0)
        self._drawn = sparse.csc_array((layers.variance.size, 0))
        self._data = np.nan_to_num(layers.planes.reshape(len(layers.planes), -1).T)

    @property
    def width(self) -> np.ndarray:
        """Each object's FWHM."""
        return np.exp(self.terms[2])

    def search(self, least_snr: float, most: int | None = None) -> None:
        """Add the peaks of the residual."""
        peaks = find_peaks(self.residual, self.seeing, least_snr)
        peaks = peaks.take(peaks.distance_to(*self.terms[:2]) > _APART * self.seeing).take(
            slice(most)
        )
        self.add(peaks, self.seeing)

    def add(self, peaks: Peaks, width: Any) -> None:
        """Add objects, to be fitted."""
        self.peaks = Peaks(*map(np.append, self.peaks, peaks, strict=True))
        terms = np.broadcast_arrays(peaks.x, peaks.y, np.log(width))
        self.terms = np.hstack([self.terms, terms])

    def fit(self, iterations: int) -> None:
        """Fit the fluxes, and then improve the `terms` so many times. Each stands on a plane."""
        if not len(self.peaks.x):
            return
        pixels, inside = self._stamps(_FITTED_FWHMS)
        variance = self.layers.variance.ravel()[pixels]
        weight = np.where(inside & np.isfinite(variance), variance, np.inf).astype(float) ** -0.5
        dy, dx = np.indices((round(np.sqrt(pixels.shape[1])),) * 2).reshape(2, -1)
        plane = np.array([dx**0, dx - dx.mean(), dy - dy.mean()]) * weight[:, None]
        for iteration in range(iterations + 1):
            own = self._images(self.terms, self.beta) * weight
            design = np.concatenate([own[:, None], plane], 1)
            left = self._subtract(np.vecmat(_covariance(design)[:, 0], design) * weight, pixels)
            left = left[pixels, self.peaks.layer[:, None]] * weight
            nudged = [self._images(self.terms + _NUDGE * n[:, None], self.beta) for n in np.eye(3)]
            scale = np.abs(self.flux[:, None]) / _NUDGE
            design = np.hstack([np.stack([(n * weight - own) * scale for n in nudged], 1), design])
            covariance = _covariance(design)
            steps = np.matvec(covariance, np.matvec(design, left))
            if iteration < iterations:
                self._move(steps[:, :3].T)

        square, count = np.square(left - np.vecmat(steps, design)), (weight > 0).sum(1)
        scatter = _TIED * np.sqrt(np.maximum(square.sum(1) / np.maximum(count - 7, 1), 1))
        scatter[(self.flux <= 0) | (count < inside.shape[1] / 5)] = np.inf
        self.width_error = scatter * np.sqrt(covariance[:, 2, 2])
        light = (own * self.flux[:, None]) ** 2
        core = light > 0.02 * light.max(1, keepdims=True)
        beyond = (square * core).sum(1) - 2 * (core.sum(1) + 2 * np.sqrt(core.sum(1)))
        self.misfit = np.sqrt(np.maximum(beyond, 0) / (core.sum(1) * light.max(1) + 1e-300))

        wings = (self._images(self.terms, 1 / (1 / self.beta + _NUDGE)) * weight - own) * scale
        design = np.hstack([wings[:, None], design])
        first = _covariance(design)[:, 0]
        step = np.vecdot(first, np.matvec(design, left))
        self.wing_steps = np.array([step, scatter * np.sqrt(first[:, 0])])

    def model(self, rows: np.ndarray) -> np.ndarray:
        """Return an image of some of the objects."""
        return (self._drawn @ (self.flux * rows)).reshape(self.layers.variance.shape)

    def _subtract(self, filters: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Solve for every flux in every layer, given the filter that measures each object alone."""
        wide, inside = self._stamps(_DRAWN_FWHMS)
        self._drawn = self._rows(self._images(self.terms, self.beta, _DRAWN_FWHMS) * inside, wide).T
        measure = self._rows(filters, pixels)
        overlap = measure @ self._drawn + 1e-6 * sparse.eye_array(len(filters))
        fluxes = splu(overlap.tocsc()).solve(measure @ self._data)
        self.flux = fluxes[np.arange(len(fluxes)), self.peaks.layer]
        kind = self._data.dtype
        left = self._data - self._drawn.astype(kind) @ fluxes.astype(kind)
        self.residual = Layers(left.T.reshape(self.layers.planes.shape), self.layers.variance)
        return left

    def _move(self, steps: np.ndarray) -> None:
        seeing, found = self.seeing, np.array(self.peaks[:2])
        most = np.array([[seeing / 4], [seeing / 4], [0.25]])
        self.terms += np.clip(steps, -most, most)
        self.terms[:2] = np.clip(self.terms[:2], found - seeing / 2, found + seeing / 2)
        self.terms[2] = np.clip(self.terms[2], np.log(0.6), np.log(_WIDEST * seeing))

    def _axes(self, fwhms: float) -> tuple[np.ndarray, np.ndarray]:
        reach = int(np.ceil(fwhms * self.seeing))
        x, y = np.rint(self.peaks[:2]).astype(int)[..., None] + np.arange(-reach, reach + 1)
        return x, y

    def _stamps(self, fwhms: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the flat indices of the square around each object, and which are in the image."""
        (x, y), (height, width) = self._axes(fwhms), self.layers.variance.shape
        pixels = y.clip(0, height - 1)[..., None] * width + x.clip(0, width - 1)[:, None]
        inside = ((y >= 0) & (y < height))[..., None] & ((x >= 0) & (x < width))[:, None]
        return pixels.reshape(len(x), -1), inside.reshape(len(x), -1)

    def _images(self, terms: np.ndarray, beta: float, fwhms: float = _FITTED_FWHMS) -> np.ndarray:
        dx, dy = self._axes(fwhms) - terms[:2, :, None]
        return profile(dx, dy, np.exp(terms[2]), self.seeing, beta).reshape(len(dx), -1)

    def _rows(self, values: np.ndarray, pixels: np.ndarray) -> sparse.csr_array:
        starts = np.arange(len(values) + 1) * values.shape[1]
        return sparse.csr_array(
            (values.ravel(), pixels.ravel(), starts), (len(values), len(self._data))
        )


def _covariance(design: np.ndarray) -> np.ndarray:
    """Return the covariance of the terms of ``(n, term, pixel)`` designs."""
    normal = design @ design.mT
    norms = np.sqrt(np.einsum("nii->ni", normal))
    norms[norms == 0] = 1
    scale = norms[:, None] * norms[..., None]
    return np.linalg.inv(normal / scale + 1e-9 * np.eye(design.shape[1])) / scale
