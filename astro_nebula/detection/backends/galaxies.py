"""Find points on a galaxy's light, with a matched filter.

The network takes faint points on bright starlight for red stars, and cannot part those that lie
within twenty pixels of each other. On a smooth galaxy neither is in doubt.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit
from torchvision.ops import nms

from astro_nebula.detection import footprints
from astro_nebula.detection.backends.matched_filter import CELL, REDDEST, block_medians, line_excess
from astro_nebula.detection.network.merge import SAME_OBJECT_IOU
from astro_nebula.detection.prepare.levels import Levels
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.stamps import Stack, cut, medians

type Mask = NDArray[np.bool_]
type Window = tuple[slice, slice]

_BRIGHT = 3  # Times the noise of a pixel of r, above the darkest sky.
_WIDE = 11  # Cells. Narrower light, such as a star's halo, is no galaxy.
_PEAKED = 4  # A galaxy's middle is this many times as bright as its rim.
_STEEP = 6  # The halo of a brilliant star is wide, but fades by this much from half that width.
_GALAXY_SPREAD = 5  # Times the noise: the range of its light, where that of empty sky is 2.6.
_OUTSKIRTS = 0.3  # Of its size. Its swarm reaches so far beyond its bright part.
_EVEN_SIGMA = 5.0  # An excess that is as likely to be real as not. Each sigma more is a factor e.
_FALLEN = 0.5  # Of its peak. A point is under this on all sides, a seeing width away.
_GONE = 0.3  # Of a star. Colour and seeing leave a shallower hollow than this.
_HOLLOW, _HOLLOW_SIGMA = 0.5, 4  # Of the peak, and times the noise.
_MISFIT = 0.35  # Of a point's light. A star that is nearly twice as long as wide leaves as much.
_DISC = np.hypot(*(np.indices((16, 16)) - 7.5)) < 8


def with_points_on_galaxies(
    found: list[Candidate], halpha: Stack, r: Stack, mask: Mask, levels: Callable[[], Levels]
) -> list[Candidate]:
    """Put the filter's points in place of the network's, on each galaxy, by falling score."""
    for (rows, columns), points in points_on_galaxies(halpha, r, mask, levels):
        found = [c for c in found if c.kind != "point" or not _lies_in(c, rows, columns)] + points
        found = _without_repeats(found) if found else found
    return found


def _lies_in(candidate: Candidate, rows: slice, columns: slice) -> bool:
    [(x, y, _)] = footprints.squares([candidate]).tolist()
    return columns.start <= x < columns.stop and rows.start <= y < rows.stop


def _without_repeats(candidates: list[Candidate]) -> list[Candidate]:
    """Keep the best of those that overlap, and sort them by falling score."""
    places = torch.tensor([candidate.box for candidate in candidates], dtype=torch.float64)
    scores = places.new_tensor([candidate.score for candidate in candidates])
    return [candidates[index] for index in nms(places, scores, SAME_OBJECT_IOU).tolist()]


def points_on_galaxies(
    halpha: Stack, r: Stack, mask: Mask, measured: Callable[[], Levels]
) -> Iterator[tuple[Window, list[Candidate]]]:
    """Yield the rows and columns around each galaxy, and the unresolved emitters there."""
    if not (windows := _galaxies(halpha, r, mask)):
        return
    levels = measured()
    fwhm = max(levels.fwhm)
    for rows, columns in windows:
        bands = levels.normalise(halpha[rows, columns], r[rows, columns], columns.start, rows.start)
        bands[:, mask[rows, columns]] = np.nan
        low, high = np.nanquantile(bands[:, ::5, ::5], [0.1, 0.9], axis=(1, 2))
        on, off = high - low
        # A nebula shows in r too, and a vignette has gone with the sky.
        if not (on < REDDEST * off and off > _GALAXY_SPREAD * levels.r_noise):
            continue
        points = []
        for x, y, sigmas in _points(bands, levels.fwhm):
            x, y = x + columns.start, y + rows.start
            box = x - fwhm, y - fwhm, x + fwhm, y + fwhm
            points.append(
                Candidate(box, "point", float(expit(min(sigmas - _EVEN_SIGMA, 7))), _DISC)
            )
        yield (rows, columns), points


def _height(image: Stack, mask: Mask) -> Stack:
    """Return each cell's light above the darkest sky, in units of a pixel's noise."""
    sample = np.where(mask[1::3, 1::3], np.nan, image[1::3, 1::3])
    steps, cells = np.abs(np.diff(sample[::8])), block_medians(sample, CELL // 3)
    if not (steps > 0).any() or np.isnan(cells).all():
        return np.zeros_like(cells)
    return np.nan_to_num(cells - np.nanquantile(cells, 0.1)) / (1.05 * np.median(steps[steps > 0]))


def _galaxies(halpha: Stack, r: Stack, mask: Mask) -> list[Window]:
    """Return the rows and columns around each wide, peaked patch of light that both bands show."""
    if min(r.shape) < _WIDE * CELL or (light := _height(r, mask)).max() < _PEAKED * _BRIGHT:
        return []
    light = np.minimum(light, 3 * _height(halpha, mask))  # The line's frame is often shallower.
    wide, narrow = (ndimage.grey_opening(light, size) for size in (_WIDE, _WIDE // 2))
    patches, _ = ndimage.label(wide > _BRIGHT)

    def widened(cells: slice) -> slice:
        margin = round(_OUTSKIRTS * (cells.stop - cells.start))
        return slice(max(cells.start - margin, 0) * CELL, (cells.stop + margin) * CELL)

    return [
        (widened(y), widened(x))
        for y, x in ndimage.find_objects(patches)
        if light[y, x].max() > _PEAKED * _BRIGHT and narrow[y, x].max() < _STEEP * wide[y, x].max()
    ]


def _points(bands: Stack, fwhms: tuple[float, float]) -> Iterator[tuple[int, int, float]]:
    """Yield the x, y and height of the peaks of the excess that are a lone point's."""
    line, stars, excess = line_excess(bands, fwhms)
    reach = max(2, round(1.1 * max(fwhms)))
    is_peak = (excess > _EVEN_SIGMA - 2) & (excess == ndimage.maximum_filter(excess, reach | 1))
    # What moved between the exposures, or is trailed in one, leaves a hollow beside its peak.
    is_gone = (-line > _GONE * stars) & (-line < 3 * stars)
    hollow = ndimage.maximum_filter(np.where(is_gone, -line, 0), 4 * reach + 1)
    is_peak &= (hollow < _HOLLOW * line) | (hollow * excess < _HOLLOW_SIGMA * line)
    y, x = np.nonzero(is_peak)
    ring = x + 1j * y + reach * np.exp(2j * np.pi * np.arange(16) / 16)[:, None]
    around = ndimage.map_coordinates(
        np.nan_to_num(line), [ring.imag, ring.real], order=1, cval=1e30
    )
    level = np.median(around, 0)  # A steep galaxy leaves a little.
    falls = (level < _FALLEN * line[y, x]) & (
        around.max(0) - level < _FALLEN * (line[y, x] - level)
    )
    y, x = y[falls], x[falls]
    half = 3 * reach
    stamps = cut(bands[0] - bands[1], x - half, y - half, (2 * half + 1,) * 2, np.nan)
    for column, row, stamp in zip(x.tolist(), y.tolist(), stamps, strict=True):
        if _is_starlike(stamp, fwhms[0]):
            yield column, row, float(excess[row, column])


def _is_starlike(stamp: Stack, fwhm: float) -> bool:
    """Return whether a stamp's middle is round, unlike a trail, a track or a bleeding column."""
    y, x = (np.indices(stamp.shape) - len(stamp) // 2) / max(fwhm, 1.8)
    inside = (np.hypot(x, y) < 1.4) & np.isfinite(stamp)
    x, y, light = x[inside], y[inside], stamp[inside]
    star = 0.5 ** (4 * (x**2 + y**2))
    # The star may be a little off centre, and a little wider or narrower than the seeing.
    design = np.c_[star, star * x, star * y, star * (x**2 + y**2), np.ones_like(x)]
    fitted = design @ np.linalg.lstsq(design, light)[0]
    steps = np.abs(stamp[:, 2:] - stamp[:, :-2])
    noise = 1.05 * medians(steps[None]).item()
    return bool(np.var(light - fitted) - 2 * noise**2 < _MISFIT**2 * np.var(fitted))
