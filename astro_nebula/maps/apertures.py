"""Sum a nebula's light in every plane of a stack: maps of lines, or a cube's wavelengths."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from astro_nebula import robust
from astro_nebula.maps.profiles import profile
from astro_nebula.maps.seeing import Seeing

_ANNULUS_FWHMS = (0.7, 2.5)
_RING_PIXELS = (10, 400)  # The fewest that will do, and as many as are of use.
_MIN_COVERAGE = 0.8
_FULL_WEIGHT_SNR = 20
POINT_FWHMS = 3.5  # The radius in which a point is fitted.
type Box = tuple[slice, slice]


class Sums(NamedTuple):
    """Each plane's flux and variance, and the level and the area of the background removed."""

    flux: np.ndarray
    variance: np.ndarray
    level: np.ndarray
    area: np.ndarray


@dataclass(frozen=True)
class Outline:
    """The pixels inside an outline, and after them those of its background, as flat indices."""

    pixels: np.ndarray
    light: np.ndarray
    weights: np.ndarray
    fwhm: float

    def sum(self, values: np.ndarray, variances: np.ndarray, is_red: np.ndarray) -> Sums:
        """Measure each plane, from its values at `pixels`."""
        size, good = len(self.light), np.isfinite(values + variances)
        ring = np.where(good, values, np.nan)[:, size:]
        level, count = np.nan_to_num(robust.median(ring)), np.maximum(good[:, size:].sum(1), 1)
        values, variances = np.where(good, values, 0), np.where(good, variances, 0)
        noise = variances[:, size:].sum(1) / count
        # Scatter beyond the noise is structure in the gas, which does not average out.
        structure = np.fmax(robust.scatter(ring - level[:, None]) ** 2 - noise, 0)
        level_variance = np.pi / 2 * noise / count + structure * min(self.fwhm**2 / size, 1)
        weights = self.weights * good[:, :size]
        # A sum with many pixels missing would give false ratios.
        covered = good[:, :size].mean(1) >= _MIN_COVERAGE
        weights *= self.light.sum() / np.where(covered, weights @ self.light, np.nan)[:, None]
        total = weights.sum(1)
        flux = np.vecdot(weights, values[:, :size]) - total * level
        variance = np.vecdot(weights**2, variances[:, :size]) + total**2 * level_variance
        return Sums(flux, variance, level, total)


def outline(
    segmentation: np.ndarray,
    number: int,
    box: Box,
    excess: np.ndarray,
    noise: np.ndarray,
    fwhm: float,
    background: np.ndarray | None = None,
) -> Outline:
    """Return a region's aperture. Its `background` is by default a ring clear of all regions."""
    inner, outer = np.multiply(_ANNULUS_FWHMS, fwhm)
    box = _widened(box, int(np.ceil(outer)) + 1)
    inside = segmentation[box] == number
    if background is None:
        distance = ndimage.distance_transform_edt(~ndimage.binary_fill_holes(inside))
        ring = (distance > inner) & (distance <= outer + 1)
        clear = ring & (segmentation[box] == 0)
        # A region that is hemmed in by others lies on their light.
        ring = clear if clear.sum() >= _RING_PIXELS[0] else ring
        background = _flat(ring, box, segmentation.shape)
    background = background[:: len(background) // _RING_PIXELS[1] + 1]
    snr = np.fmax(excess[box][inside] / noise[box][inside], 0.5)
    # Faint outskirts count for less, which spares noise. A bright region is a plain sum.
    weights, light = (
        snr / (snr + _FULL_WEIGHT_SNR),
        np.fmax(excess[box][inside], 0.5 * np.nanmin(noise[box], initial=np.inf)),
    )
    return Outline(
        np.append(_flat(inside, box, segmentation.shape), background), light, weights, fwhm
    )


@dataclass(frozen=True)
class Point:
    """The pixels around a point, and for each band the images of it, a plane and its neighbours."""

    pixels: np.ndarray
    designs: tuple[np.ndarray, np.ndarray]

    def sum(self, values: np.ndarray, variances: np.ndarray, is_red: np.ndarray) -> Sums:
        """Measure the whole flux in each plane, from its values at `pixels`."""
        sums = np.full((4, len(values)), np.nan)
        for planes, design in zip((~is_red, is_red), self.designs, strict=True):
            own, noise = values[planes], variances[planes]
            used = np.isfinite(own + noise)
            if not used.all():
                own, noise = np.where(used, own, 0), np.where(used, noise, 0)
            used = used[:1] if (used == used[:1]).all() else used  # One solution then serves all.
            normal = (design * used[:, None]) @ design.T
            inverse = np.linalg.inv(normal + 1e-9 * np.diag(np.vecdot(design, design) + 1e-9))
            weights, level = ((inverse[:, n] @ design * used).astype(own.dtype) for n in (0, -3))
            core = design[0] ** 2
            blank = np.where(used @ core > 0.5 * core.sum(), 0, np.nan)
            measures = np.vecdot(weights, own), np.vecdot(weights**2, noise), np.vecdot(level, own)
            sums[:3, planes], sums[3, planes] = measures + blank, 1 / design[0].max(initial=1e-9)
        return Sums(*sums)


def point(objects: np.ndarray, avoided: np.ndarray, seeing: Seeing) -> Point:
    """Return the aperture of the first of some `objects`, whose others are its neighbours.

    Each row holds an x, a y, and the FWHM without the seeing. The `avoided` pixels, whose light is
    too irregular to be fitted, are left out beyond the core.
    """
    x, y, size = objects[0]
    reach = int(POINT_FWHMS * seeing.fwhm + size)
    down, across = (
        np.arange(max(round(middle) - reach, 0), min(round(middle) + reach + 1, length))
        for middle, length in zip((y, x), avoided.shape, strict=True)
    )
    dy, dx = np.broadcast_arrays(down[:, None] - y, across - x)
    radius = np.hypot(dx, dy)
    is_core = radius < 1.5 * np.hypot(seeing.fwhm, size)
    near = (radius <= reach) & (is_core | ~avoided[np.ix_(down, across)])
    offsets, plane = (across - objects[:, :1], down - objects[:, 1:2]), [near, dx, dy]
    blue, red = (
        np.vstack([profile(*offsets, np.hypot(objects[:, 2], fwhm), fwhm, seeing.beta), plane])
        for fwhm in (seeing.blue, seeing.red)
    )
    return Point((down[:, None] * avoided.shape[1] + across)[near], (blue[:, near], red[:, near]))


def _widened(box: Box, margin: int) -> Box:
    rows, columns = (slice(max(side.start - margin, 0), side.stop + margin) for side in box)
    return rows, columns


def _flat(mask: np.ndarray, box: Box, shape: tuple[int, ...]) -> np.ndarray:
    y, x = np.nonzero(mask)
    return (y + box[0].start) * shape[1] + x + box[1].start
