"""Judge candidates against the frame's own stars, whichever detector found them."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astro_nebula.detection import footprints
from astro_nebula.detection.pair import Pair
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.stamps import Stack, cut

UNRESOLVED = 2.4  # Seeing widths. A star's own 10% isophote is about two across.
_SHARP = 0.55  # Seeing widths. What is narrower did not come through the telescope.
_SHARP_SHARE = 0.65  # Of a candidate's light, from which it is a cosmic ray or a hot pixel.
_GLOW_SIGMA = 8
_LONGEST_TRACK = 80  # Pixels.
_WIDEST_CORE = 5.0  # Seeing widths. A saturated patch that is wider may be a nebula's.
_WINGS = 2.2  # How many times wider than its core a saturated star may look.
_SHADOW_ZONES = (0, 0.3), (0.55, 0.85), (1.8, 2.5)  # Radii of its hole, its ring and the sky.
_HOLE_SHARES = 1, 0.94  # Of a box. A detector draws it wide, to take in a faint rim.
_CLIPPED_SIGMA, _TOP = 50, 0.97  # A flat field leaves a saturated top a little uneven.
_ROUND = 0.7  # The least ratio of a saturated star's axes.
# A star's light falls as a power of the radius, from the rim of its saturated core. A nebula either
# goes on beyond that rim, or ends at it within the seeing.
_WING_POWERS = 2.5, 9.0


def screened(pair: Pair, candidate: Candidate) -> Candidate | None:
    """Return a candidate as what it can be, or None if it cannot be an emitter.

    Nothing is sharper than a star, and a star is not resolved, even if it saturates. With one band,
    a point cannot be told from a star.
    """
    [(x, y, side)] = footprints.squares([candidate])
    fwhm = pair.levels.fwhm[0]
    holes = (_is_dust_shadow(pair, x, y, share * side) for share in _HOLE_SHARES)
    if candidate.kind == "nebula" and any(holes):
        return None
    if side < UNRESOLVED * fwhm and pair.levels.n_stars >= 3:
        candidate = replace(candidate, kind="point")
    if side < max(_LONGEST_TRACK, 4 * _WIDEST_CORE * fwhm):
        half = math.ceil(side / 2 + max(fwhm, 3))
        window = round(x) - half, round(y) - half, (2 * half + 1, 2 * half + 1)
        [pixels], [masked] = cut(pair.halpha, *window, 0), cut(pair.mask, *window, True)
        if masked.all():
            return candidate
        light = pair.levels.normalise(pixels, pixels, *window[:2])[0]
        rim = np.pad(np.zeros((2 * half - 3,) * 2, bool), 2, constant_values=True) & ~masked
        light = np.where(masked, 0, light - np.median(light[rim if rim.any() else ~masked]))
        if pair.levels.n_stars >= 3 and _is_sharp(light, fwhm, side):
            return None
        if not pair.one_band and side < _WIDEST_CORE * fwhm:
            # A star that saturates in r alone is far brighter in Hα, and so seems to emit.
            r = pair.levels.normalise(pixels, cut(pair.r, *window, 0)[0], *window[:2])[1]
            bands = zip((light, r - np.median(r)), pair.levels.fwhm, strict=True)
            if [flat_topped(*band)[half, half] for band in bands] == [False, True]:
                return None
        # A flat top shows what no header mentions.
        well = pixels.max() if (pixels == pixels.max()).sum() > 4 else pair.saturation[0]
        full = ~masked & (pixels - pair.levels.sky[0] >= 0.98 * (well - pair.levels.sky[0]))
        if candidate.kind == "nebula" and _is_saturated_star(light, full, fwhm, side):
            candidate = replace(candidate, kind="point")
    return None if pair.one_band and candidate.kind == "point" else candidate


def flat_topped(band: Stack, fwhm: float) -> NDArray[np.bool_]:
    """Return the pixels around bright peaks that have more pixels at their top than a star has."""
    size = 2 * round(1.5 * fwhm) + 1
    top = (band > _CLIPPED_SIGMA) & (band > _TOP * ndimage.maximum_filter(band, size))
    count = ndimage.uniform_filter(top.astype(np.float32), size) * size**2
    return ndimage.maximum_filter(count > 4.5 + 0.1 * fwhm**2, size)


def _is_dust_shadow(pair: Pair, x: float, y: float, side: float) -> bool:
    """Return whether a box holds only sky, inside the dark ring that dust on a filter casts."""
    radii = side * np.array([np.linspace(low, high, 12) for low, high in _SHADOW_ZONES])
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)[:, None, None]
    columns, rows = (
        np.round(a + radii * f(angles)).astype(int) for a, f in ((x, np.cos), (y, np.sin))
    )
    at = rows.clip(0, pair.shape[0] - 1), columns.clip(0, pair.shape[1] - 1)
    light = pair.halpha[at].reshape(8, 12, 3, 12) / pair.levels.noise[0]
    middle, ring, far = np.median(light, (1, 3)).T  # Each in eight sectors.
    depths = (far - ring).reshape(2, 4).mean(0)  # Opposite sectors cancel a slope.
    depth, uneven = depths.mean(), far.reshape(2, 4).mean(0).std()
    return bool(
        depths.min() > max(0.55 * depth, 0.3, 3 * uneven) and (middle - far).mean() < 0.4 * depth
    )


def _is_sharp(light: Stack, fwhm: float, size: float) -> bool:
    """Return whether most of a stamp's light, in units of the noise, is in too narrow peaks.

    A nebula of this `size` that a bad column or a cosmic ray merely crosses still glows beside it.
    """
    lag = max(1, round(_SHARP * fwhm / 2))
    padded, side = np.pad(light, lag, "edge"), len(light)

    def shifted(down: int, across: int) -> Stack:
        return padded[lag + down :, lag + across :][:side, :side]

    sharp = np.zeros(light.shape, bool)
    for down, across in ((0, lag), (lag, 0), (lag, lag), (lag, -lag)):
        gaussian = 0.5 ** (4 * (down**2 + across**2) / (_SHARP * fwhm) ** 2)
        sharp |= (shifted(down, across) + shifted(-down, -across)) / 2 < gaussian * light - 3
    sharp &= light > 5
    if not sharp.any():
        return False
    beside = np.hypot(*(np.indices(light.shape) - side // 2)) < 0.4 * size
    beside &= ~ndimage.maximum_filter(sharp, 7)
    if beside.sum() > 4 * fwhm**2 and np.median(light[beside]) * beside.sum() ** 0.5 > _GLOW_SIGMA:
        return False
    return bool(light[ndimage.maximum_filter(sharp, 3)].sum() > _SHARP_SHARE * light.sum())


def _is_saturated_star(light: Stack, full: NDArray[np.bool_], fwhm: float, side: float) -> bool:
    """Return whether a box is filled by a small, round, saturated core with a star's wings."""
    full = ndimage.binary_opening(full, np.ones((2, 2)))  # Bleeding is thin.
    cores, _ = ndimage.label(full)
    y, x = np.mgrid[: len(light), : len(light)] - len(light) // 2
    if not full.any() or np.hypot(x, y)[full].min() > fwhm:
        return False
    core = cores == cores[full][np.hypot(x, y)[full].argmin()]
    radius = np.sqrt(core.sum() / np.pi)
    minor, major = np.sqrt(np.linalg.eigvalsh(np.cov(x[core], y[core])))
    if 2 * radius > _WIDEST_CORE * fwhm or minor + 0.3 < _ROUND * major:
        return False
    if side > _WINGS * 2 * radius + 1.5 * fwhm:  # The star only lies on the nebula.
        return False
    distance = np.hypot(x - x[core].mean(), y - y[core].mean())
    reach = max(1.5 * radius, radius + fwhm)
    ring = light[abs(distance - reach) < 0.7]
    if not ring.size:
        return True
    power = np.log(light[core].mean() / max(np.median(ring), 1e-3)) / np.log(reach / radius)
    return bool(power > _WING_POWERS[0] and (power < _WING_POWERS[1] or radius < 1.5 * fwhm))
