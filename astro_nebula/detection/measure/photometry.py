"""Measure line emission in apertures, with the stars removed.

With r scaled so that its stars match, ``Hα = line + continuum`` and ``r = leak × line +
continuum``. So the difference is ``(1 - leak) × line``, but for what each star leaves because
of its colour and of the seeing. Pixels where that residue would matter are filled from their
neighbours. All works on stacks of stamps, so that thousands of points cost little.
"""

import numpy as np
from astropy.stats import gaussian_sigma_to_fwhm
from numpy.typing import NDArray
from scipy import ndimage

from astro_nebula.detection.measure.apertures import Apertures
from astro_nebula.detection.stamps import Stack, block_mean, medians, spreads

_SECTORS = 6
_RESIDUE = 0.2  # The share of a star's light that may be left in a pixel of the difference.


def line_image(bands: Stack, apertures: Apertures, fwhm: float, leak: float) -> tuple[Stack, Stack]:
    """Return the line emission above the local background, and the continuum that was removed.

    Parameters
    ----------
    bands : numpy.ndarray
        Hα and r stamps of equal seeing, as (2, stamps, rows, columns), NaN where there is no data.
    apertures : Apertures
        Where the objects and their sky are.
    fwhm : float
        The seeing, in the stamps' pixels.
    leak : float
        The share of the line's light that the scaled r holds.
    """
    missing = np.isnan(bands[0])
    sky = np.where(apertures.sky, bands, np.nan)
    halpha, r = (band - np.nan_to_num(medians(s)) for band, s in zip(bands, sky, strict=True))
    line = (halpha - r) / np.float32(1 - leak)
    noise = np.fmax(spreads(sky[0] - sky[1]), 1e-3)
    line[missing] = 0
    continuum = np.where(missing, 0, halpha - line)

    # A bright nebula can bear a larger residue, and must not lose its own peaks to a wrong leak.
    residue = _RESIDUE * ndimage.uniform_filter(continuum, 3, axes=(1, 2))
    residue = np.fmax(residue, 0)
    bearable = 0.4 * np.fmax(line - 2 * residue, 0)
    excess = np.square(residue) / (np.square(noise) + np.square(bearable))
    trust = 1 / (1 + np.square(np.fmin(excess, 1e6)))
    if apertures.stellar:
        trust = np.where(apertures.source, np.float32(1), trust)
    trust[missing] = 0

    line -= _background(line, trust * apertures.sky, noise)
    return trust * line + (1 - trust) * _interpolate(line, trust, fwhm), continuum * trust


def sky_variance(line: Stack, valid: NDArray[np.bool_], apertures: Apertures) -> Stack:
    """Return the variance that one pixel adds to a sum over many, for each stamp."""
    sky = np.where(apertures.sky & valid, line, np.float32(np.nan))
    blocks = block_mean(sky, apertures.block)
    from_blocks = spreads(blocks).ravel() * apertures.block
    enough = np.isfinite(blocks).sum((1, 2)) >= 8
    return np.square(np.fmax(np.where(enough, from_blocks, 0), spreads(sky).ravel()))


def unevenness(line: Stack, sky: NDArray[np.bool_], pixel_variance: Stack) -> NDArray[np.float64]:
    """Return the variance of the background from place to place, beyond what noise explains.

    Diffuse gas and the halos of stars vary over the whole aperture, which blocks cannot show. Each
    sector of the annulus is joined to the one opposite, since a plain gradient does no harm.
    """
    y, x = np.indices(line.shape[1:]).reshape(2, -1) - line.shape[-1] // 2
    sector = (np.arctan2(y, x) / np.pi * _SECTORS).astype(np.float32) // 1 % _SECTORS
    members = (sector[:, None] == np.arange(_SECTORS)).astype(np.float32)
    sums, counts = (a.reshape(len(line), -1) @ members for a in (line * sky, sky.astype("f4")))
    used = counts > 4
    number, counts = np.fmax(used.sum(1, keepdims=True), 2), np.fmax(counts, 1)
    levels = used * sums / counts
    scatter = np.square(used * (levels - levels.sum(1, keepdims=True) / number)) / (number - 1)
    return np.fmax((scatter - used * pixel_variance[:, None] / counts / number).sum(1), 0)


def centroids(line: Stack, start: NDArray[np.float64], fwhm: float) -> NDArray[np.float64]:
    """Return the (x, y) of each stamp's point source, weighted by a window that follows it."""
    grid = np.arange(line.shape[-1], dtype=np.float32)
    light = np.fmax(line, 0)
    centre = start.copy()
    for _ in range(6):
        offsets = (grid - centre[:, :, None]).astype(np.float32)
        window = np.exp(
            -0.5 * np.square(offsets * np.float32(gaussian_sigma_to_fwhm / max(fwhm, 2)))
        )
        columns = (window[:, 1, None] @ light)[:, 0]
        rows = (light @ window[:, 0, :, None])[..., 0]
        profiles = np.stack([columns, rows], axis=1) * window
        # The window pulls the mean about halfway back to its own centre.
        centre += 1.6 * (profiles * offsets).sum(2) / np.fmax(profiles.sum(2), 1e-20)
    strayed = np.linalg.norm(centre - start, axis=1, keepdims=True) > fwhm
    return np.where(strayed, start, centre)


def _background(line: Stack, weight: Stack, noise: Stack) -> Stack:
    """Return the weighted mean of each stamp, which neighbours in the annulus cannot raise far."""
    total = np.fmax(weight.sum((1, 2), keepdims=True), 1e-6)
    middle = np.nan_to_num(medians(np.where(weight > 0.5, line, np.float32(np.nan))))
    clipped = np.clip(line, middle - 3 * noise, middle + 3 * noise)
    return (weight * clipped).sum((1, 2), keepdims=True) / total


def _interpolate(line: Stack, trust: Stack, fwhm: float) -> Stack:
    """Return the mean of each pixel's trusted neighbours: the nearest, wherever there are any."""
    terms = np.array([trust * line, trust])
    near, far = (
        ndimage.uniform_filter(terms, 2 * round(reach * max(fwhm, 1.5)) + 1, axes=(2, 3))
        for reach in (1, 5)
    )
    light, weight = near + 0.03 * far
    return light / (weight + 1e-4)
