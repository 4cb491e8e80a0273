"""The classical baseline: segment the difference image with photutils."""

import warnings
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
from astropy.stats import mad_std
from numpy.typing import NDArray
from photutils.background import Background2D
from photutils.segmentation import detect_sources
from photutils.utils.exceptions import NoDetectionsWarning
from scipy import ndimage

from astro_nebula.detection.levels import Levels
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.seeing import FWHM_PER_SIGMA, SeeingMatch
from astro_nebula.exceptions import InputError

_STELLAR_EXCESS = 0.35  # Few stars are brighter than this in Hα, relative to their continuum.
_WINDOW, _OVERLAP = 4200, 256  # Pixels. Windows bound the memory that a mosaic takes.
_EVEN_ODDS = 10  # The significance that scores 0.5.
_POINT_WIDTHS = 2.7  # A star's 10% isophote is less than this many seeing widths across.


class SegmentationDetector:
    """Threshold the star-scaled Hα − r image with photutils. It needs no weights.

    The score ranks objects by the significance of their excess. It is not a probability.

    Parameters
    ----------
    n_sigma : float, optional
        The detection level, in units of the smoothed difference image's noise.
    box_size : int, optional
        The side of the background's boxes, in pixels. Larger nebulae are taken for background.
    """

    default_threshold = 0.5
    weights_digest = ""

    def __init__(self, n_sigma: float = 2.5, box_size: int = 160) -> None:
        if not (n_sigma > 0 and box_size >= 8):
            raise InputError("n_sigma must be positive, and box_size at least 8 pixels.")
        self.n_sigma, self.box_size = n_sigma, box_size

    def find(
        self,
        halpha: NDArray[np.float32],
        r: NDArray[np.float32],
        mask: NDArray[np.bool_],
        *,
        threshold: float,
    ) -> list[Candidate]:
        """Return the segments whose score reaches `threshold`; see `Detector.find`."""
        candidates = []
        for (rows, own_rows), (columns, own_columns) in product(*map(_windows, mask.shape)):
            window = rows, columns
            if mask[window].all():
                continue
            for found in self._search(halpha[window], r[window], mask[window], threshold):
                box = np.add(found.box, [columns.start, rows.start] * 2)
                x, y = (box[:2] + box[2:]) / 2
                if round(x) in own_columns and round(y) in own_rows:
                    candidates.append(replace(found, box=tuple(box)))
        return candidates

    def _search(
        self,
        halpha: NDArray[np.float32],
        r: NDArray[np.float32],
        mask: NDArray[np.bool_],
        threshold: float,
    ) -> list[Candidate]:
        levels = Levels.measure(halpha, r, mask)
        fwhm = max(levels.fwhm)
        bands = levels.normalise(halpha, r)
        bands[:, mask] = 0
        difference, continuum = SeeingMatch.measure(halpha, r, mask, levels).apply(bands)
        difference -= continuum
        difference -= self._background(difference, mask)
        difference[mask] = 0

        sigma = max(1.5, fwhm / FWHM_PER_SIGMA)
        smooth = ndimage.gaussian_filter(difference, sigma, truncate=3)
        noise = max(float(mad_std(smooth[~mask][:: mask.size // 100_003 + 1])), 1e-3)
        # What a star of unusual colour could leave does not count.
        allowance = _STELLAR_EXCESS * ndimage.gaussian_filter(continuum, sigma, truncate=3)
        excess = (smooth - np.fmax(allowance, 0)) / noise
        beam = 4 * np.pi * sigma**2
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NoDetectionsWarning)
            segments = detect_sources(excess, self.n_sigma, int(beam / 2))
        if segments is None:
            return []

        candidates = []
        for label, window in zip(segments.labels, segments.slices, strict=True):
            segment = segments.data[window] == label
            significance = excess[window][segment].sum() / np.sqrt(beam * segment.sum())
            score = float(significance**2 / (significance**2 + _EVEN_ODDS**2))
            if score >= threshold:
                line = difference[window] - np.fmax(_STELLAR_EXCESS * continuum[window], 0)
                candidates.append(_describe(line, segment, window, score, fwhm))
        return candidates

    def _background(
        self, difference: NDArray[np.float32], mask: NDArray[np.bool_]
    ) -> NDArray[np.float32] | float:
        if min(difference.shape) < 3 * self.box_size or mask.mean() > 0.9:
            return float(np.median(difference[~mask]))
        return Background2D(difference, self.box_size, mask=mask, exclude_percentile=95).background


def _windows(length: int) -> list[tuple[slice, range]]:
    """Return overlapping spans of an axis, each with the pixels whose objects it reports."""
    edges = np.linspace(0, length, -(-length // _WINDOW) + 1).astype(int).tolist()
    return [(slice(max(a - _OVERLAP, 0), b + _OVERLAP), range(a, b)) for a, b in pairwise(edges)]


def _describe(
    line: NDArray[np.float32],
    segment: NDArray[np.bool_],
    window: tuple[slice, slice],
    score: float,
    fwhm: float,
) -> Candidate:
    """Return a segment as a candidate, cut down to its 10% isophote."""
    light = ndimage.gaussian_filter(line, 0.7) * segment
    peak = np.percentile(light[light >= 0.3 * light.max()], 90) if light.max() > 0 else 0
    inside = segment & (light >= 0.1 * peak)
    inside = inside if inside.any() else segment
    [(rows, columns)] = ndimage.find_objects(inside.astype(np.int8))
    left, bottom = window[1].start - 0.5, window[0].start - 0.5
    box = left + columns.start, bottom + rows.start, left + columns.stop, bottom + rows.stop
    footprint = inside[rows, columns]
    is_point = max(footprint.shape) < _POINT_WIDTHS * np.hypot(fwhm, 0.7 * FWHM_PER_SIGMA)
    return Candidate(box, "point" if is_point else "nebula", score, footprint)
