"""Choose each candidate's apertures, and measure its flux and its flags from stamps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from astro_nebula.detection import footprints, photometry
from astro_nebula.detection.flags import DetectFlag
from astro_nebula.detection.pair import Pair
from astro_nebula.detection.photometry import Apertures, Stack
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.stamps import block_mean, cut, medians
from astro_nebula.images.headers import header_number

_FLOATS = "x y diameter semimajor semiminor theta reach flux flux_err brightness brightness_err"
Measurements = np.dtype([*((name, float) for name in _FLOATS.split()), ("flags", np.int16)])
"""One candidate's record. Lengths are in pixels, and fluxes in the Hα frame's unit."""

_BINNED_DIAMETER = 40  # A larger nebula is measured on pixels that are binned to about this.
_BATCH_PIXELS = 2**19
_BRIGHT_STAR = 1000  # A bright star's peak, in units of the noise.
_COLOUR_SCATTER = 0.05  # How well the scaled r predicts a star's continuum in Hα.
_MOFFAT_BETA = 3.0


def measure(pair: Pair, candidates: Sequence[Candidate], leak: float) -> NDArray[np.void]:
    """Return one record of `Measurements` for each candidate."""
    rows = np.zeros(len(candidates), Measurements)
    if not candidates:
        return rows
    boxes = np.array([candidate.box for candidate in candidates], float)
    rows["x"], rows["y"] = (boxes[:, :2] + boxes[:, 2:]).T / 2
    rows["diameter"] = (boxes[:, 2:] - boxes[:, :2]).max(1)
    ellipses = np.transpose([footprints.ellipse(candidate) for candidate in candidates])
    rows["semimajor"], rows["semiminor"], rows["theta"] = ellipses

    is_point = np.array([candidate.kind == "point" for candidate in candidates])
    for index in np.flatnonzero(~is_point):
        _measure_nebula(pair, candidates[index], rows[index : index + 1], leak)
    if is_point.any():
        rows[is_point] = _measure_points(pair, rows[is_point], leak)

    at_edge = ((boxes[:, :2] < 0.5) | (boxes[:, 2:] > np.array(pair.shape[::-1]) - 1.5)).any(1)
    positions = np.column_stack([rows["x"], rows["y"]])
    neighbours = KDTree(positions).query_ball_point(positions, rows["reach"], return_length=True)
    rows["flags"] |= at_edge * DetectFlag.EDGE | (neighbours > 1) * DetectFlag.BLENDED
    return rows


def _measure_nebula(pair: Pair, candidate: Candidate, row: NDArray[np.void], leak: float) -> None:
    """Fill in `row`, using an ellipse wide enough for the light outside the isophote."""
    from photutils.aperture import EllipticalAperture

    [(x, y, diameter, a, b, theta, *_)] = row.tolist()
    binning, fwhm = max(1, int(diameter / _BINNED_DIAMETER)), max(pair.levels.fwhm)
    margin = 0.25 * a + 1.5 * fwhm
    width = max(0.3 * a, 3 * fwhm, 8)
    row["reach"] = np.sqrt((a + margin) * (b + margin))

    half = int(np.ceil((max(a, 0.55 * diameter) + margin + width) / binning)) + 1
    side = 2 * half + 1
    left, bottom = (round(centre - (side * binning - 1) / 2) for centre in (x, y))
    centres = np.arange(side) * binning + (binning - 1) / 2
    position = (np.array([x - left, y - bottom]) - centres[0]) / binning

    def inside(extra: float) -> NDArray[np.bool_]:
        axes = (a + extra) / binning, (b + extra) / binning
        aperture = EllipticalAperture(position, *axes, theta=theta)
        return aperture.to_mask(method="center").to_image((side, side), dtype=bool)

    isophote = footprints.covers(candidate, centres + left, centres + bottom)
    isophote[half, half] |= not isophote.any()
    source = inside(margin) | isophote
    sky = inside(margin + width) & ~source
    apertures = Apertures(source, isophote, sky, block=max(4, round(width / binning / 2.5)))
    _measure_stamps(pair, row, np.array([[left, bottom]]), binning, apertures, leak, stellar=False)


def _measure_points(pair: Pair, rows: NDArray[np.void], leak: float) -> NDArray[np.void]:
    """Fill in and return `rows`, using one circle that is corrected for the light outside it."""
    from photutils.aperture import CircularAnnulus, CircularAperture

    fwhm = max(pair.levels.fwhm)
    radius = 1.8 * fwhm + 0.5
    inner = radius + fwhm
    half = int(np.ceil(inner + max(1.5 * fwhm, 6)))
    side = 2 * half + 1
    source, sky = (
        aperture.to_mask(method="center").to_image((side, side), dtype=bool)
        for aperture in (
            CircularAperture((half, half), radius),
            CircularAnnulus((half, half), inner, half + 0.5),
        )
    )
    rows["reach"] = radius
    apertures = Apertures(source, source, sky, block=3)
    per_batch = _BATCH_PIXELS // side**2 + 1
    for start in range(0, len(rows), per_batch):
        batch = rows[start : start + per_batch]
        positions = np.column_stack([batch["x"], batch["y"]])
        corners = np.round(positions).astype(int) - half
        line = _measure_stamps(pair, batch, corners, 1, apertures, leak, stellar=True)
        batch["x"], batch["y"] = (corners + photometry.centroids(line, positions - corners, fwhm)).T

    enclosed = _enclosed_share(apertures, pair.levels.fwhm)
    for name in ("flux", "flux_err"):
        rows[name] /= enclosed
        # Nine tenths of a Gaussian's light lies within its 10% isophote.
        area = np.pi * rows["semimajor"] ** 2
        rows[name.replace("flux", "brightness")] = 0.9 * rows[name] / area
    return rows


def _enclosed_share(apertures: Apertures, seeing: tuple[float, float]) -> float:
    """Return the share of a model star's Hα light that the apertures measure."""
    y, x = np.indices(apertures.source.shape) - len(apertures.source) // 2
    core = seeing[0] ** 2 / (4 * (2 ** (1 / _MOFFAT_BETA) - 1))
    star = (_MOFFAT_BETA - 1) / (np.pi * core) * (1 + (x**2 + y**2) / core) ** -_MOFFAT_BETA
    star = photometry.match_seeing(np.array([star, star], np.float32), seeing)[0]
    return min(1.0, float((star[apertures.source] - star[apertures.sky].mean()).sum()))


def _measure_stamps(
    pair: Pair,
    rows: NDArray[np.void],
    corners: NDArray[np.int64],
    binning: int,
    apertures: Apertures,
    leak: float,
    *,
    stellar: bool,
) -> Stack:
    """Fill in the fluxes and the flags of `rows`, and return their binned stamps of the line."""
    side = len(apertures.source) * binning
    window = corners[:, 0], corners[:, 1], (side, side)
    halpha, r = cut(pair.halpha, *window, 0), cut(pair.r, *window, 0)
    masked = cut(pair.mask, *window, True)
    bands = pair.levels.normalise(halpha, r)
    bands[:, masked] = 0

    in_frame = cut(np.broadcast_to(True, pair.shape), *window, False)[:, ::binning, ::binning]
    source = apertures.source & in_frame
    lost = block_mean(masked, binning)
    saturated = _saturated(pair, halpha, r, bands)
    bright_star = ((bands[1] > _BRIGHT_STAR) | saturated) & (bands[1] > 0.3 * bands[0])
    around = ~apertures.source if stellar else np.True_  # A point is not its own neighbour.
    rows["flags"] = (
        _touches(cut(pair.mask, *window, False), source, binning) * DetectFlag.MASKED
        | _touches(saturated, source, binning) * DetectFlag.SATURATED
        | _touches(bright_star, around, binning) * DetectFlag.BRIGHT_STAR
    )

    bands = block_mean(bands, binning) / np.where(lost < 0.5, 1 - lost, np.float32(np.nan))
    halpha_fwhm, r_fwhm = (fwhm / binning for fwhm in pair.levels.fwhm)
    bands = photometry.match_seeing(bands, (halpha_fwhm, r_fwhm))
    line, continuum = photometry.line_image(
        bands, apertures, max(halpha_fwhm, r_fwhm), leak, stellar=stellar
    )

    levels = pair.levels
    sky = apertures.sky & (lost < 0.5)
    # Where the frames are noiseless or too small to show it, the frame's noise is the floor.
    floor = (1 + (levels.scale * levels.noise[1] / levels.noise[0]) ** 2) / (
        (1 - leak) * binning
    ) ** 2
    sky_variance = np.fmax(photometry.sky_variance(line, lost < 0.5, apertures), floor)
    variance = sky_variance[:, None, None] + _source_variance(pair, window, bands[0], sky, binning)
    for name, area in (("flux", source), ("brightness", apertures.isophote & in_frame)):
        count = np.fmax(area.sum((1, 2)), 1)
        total_variance = (
            np.fmax((variance * area).sum((1, 2), float), 0)
            + sky_variance * count**2 / np.fmax(sky.sum((1, 2)), 1)
            + np.square(_COLOUR_SCATTER * (continuum * area).sum((1, 2), float))
        )
        scale = levels.noise[0] * (binning**2 if name == "flux" else 1 / count)
        rows[name] = (line * area).sum((1, 2), float) * scale
        rows[f"{name}_err"] = np.sqrt(total_variance) * scale
    return line


def _source_variance(
    pair: Pair, window: tuple, halpha: Stack, sky: NDArray[np.bool_], binning: int
) -> Stack:
    """Return the variance of each binned pixel beyond that of the sky, in units of the noise."""
    noise = pair.levels.noise[0]
    if pair.uncertainty is not None:
        stated = np.square(cut(pair.uncertainty, *window, np.nan) / np.float32(noise))
        variance = block_mean(stated, binning)
        # A stated uncertainty above the scatter that is seen is taken at its word.
        variance = variance - np.fmin(medians(np.where(sky, variance, np.float32(np.nan))), 1)
    elif gain := header_number(pair.header, "GAIN", "EGAIN"):
        # The sky's own photons set a limit, which catches a gain that is stale or in other units.
        variance = halpha * np.float32(min(1 / (gain * noise), 1))
    else:
        variance = np.zeros_like(halpha)
    return np.nan_to_num(variance, posinf=0) / binning**2


def _touches(pixels: NDArray[np.bool_], area: NDArray[np.bool_], binning: int) -> NDArray[np.bool_]:
    """Return whether any of each stamp's unbinned `pixels` lies in its binned `area`."""
    if not pixels.any():
        return np.zeros(len(pixels), bool)
    return np.asarray(((block_mean(pixels, binning) > 0) & area).any((1, 2)))


def _saturated(pair: Pair, halpha: Stack, r: Stack, bands: Stack) -> NDArray[np.bool_]:
    """Return the pixels near the header's saturation level, or in the flat top of a bright star."""
    saturated = np.zeros(halpha.shape, bool)
    for raw, band, level in zip((halpha, r), bands, pair.saturation, strict=True):
        peak = band.max((1, 2), keepdims=True)
        if (peak > 100).any():
            top = (band == peak) & (peak > 100)
            saturated |= top & (top.sum((1, 2), keepdims=True) > 4)
        if np.isfinite(level):
            saturated |= raw >= 0.95 * level
    return saturated
