"""The classical baseline: segment the difference image with photutils."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from astropy.stats import gaussian_sigma_to_fwhm, mad_std
from numpy.typing import NDArray
from photutils.background import Background2D
from photutils.segmentation import detect_sources
from photutils.utils.exceptions import NoDetectionsWarning
from scipy import ndimage
from scipy.special import expit

from astro_nebula.detection.measure.isophote import isophote_level
from astro_nebula.detection.prepare.levels import Levels
from astro_nebula.detection.prepare.seeing import SeeingMatch
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.windows import spans
from astro_nebula.exceptions import InputError

type Pixels = NDArray[np.float32]
type Mask = NDArray[np.bool_]

_WINDOW, _OVERLAP = 4700, 512  # Pixels.
_STELLAR_EXCESS = 0.35  # Few stars are brighter than this in Hα, relative to their continuum.
_POINT_WIDTHS = 2.7  # A star's 10% isophote is less than this many seeing widths across.
# Each of these halves the score: a significance, the line's share of the light, and the share of
# its square box that a shape fills.
_EVEN_SIGNIFICANCE, _EVEN_SHARE, _EVEN_FILL = 10, 0.55, 0.15


class SegmentationDetector:
    """Threshold the star-scaled Hα − r image with photutils. It needs no weights.

    The score rises with the significance of an object's excess, with that excess's share of its
    light, and with its compactness. It is not a probability.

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

    def find(self, halpha: Pixels, r: Pixels, mask: Mask, *, threshold: float) -> list[Candidate]:
        """Return the segments whose score reaches `threshold`; see `Detector.find`."""
        candidates = []
        for down, across in product(*(spans(size, _WINDOW, _OVERLAP) for size in mask.shape)):
            window = down.pixels, across.pixels
            if mask[window].all():
                continue
            for found in self._search(halpha[window], r[window], mask[window], threshold):
                box = np.add(found.box, [across.pixels.start, down.pixels.start] * 2)
                x, y = (box[:2] + box[2:]) / 2
                if found.score >= threshold and across.reports(x) and down.reports(y):
                    candidates.append(replace(found, box=tuple(box.tolist())))
        return candidates

    def _search(
        self, halpha: Pixels, r: Pixels, mask: Mask, threshold: float
    ) -> Iterator[Candidate]:
        levels = Levels.measure(halpha, r, mask)
        bands = levels.normalise(halpha, r)
        bands[:, mask] = 0
        line, stars = SeeingMatch.measure(halpha, r, mask, levels).apply(bands)
        line -= stars
        self._flatten(line, mask)
        np.fmax(stars, 0, out=stars)

        fwhm = max(levels.fwhm)
        sigma = max(1.5, fwhm / gaussian_sigma_to_fwhm)
        excess, beam = _excess(line, stars, mask, sigma), 4 * np.pi * sigma**2
        with warnings.catch_warnings(action="ignore", category=NoDetectionsWarning):
            segments = detect_sources(excess, self.n_sigma, int(beam / 2))
        if segments is None:
            return
        for label, window in zip(segments.labels, segments.slices, strict=True):
            segment = segments.data[window] == label
            significance = excess[window][segment].sum() / np.sqrt(beam * segment.sum())
            score = significance**2 / (significance**2 + _EVEN_SIGNIFICANCE**2)
            if score >= threshold:
                yield _describe(line[window], stars[window], segment, window, score, fwhm)

    def _flatten(self, line: Pixels, mask: Mask) -> None:
        """Subtract the background, and the bad rows and columns, in place."""
        if min(line.shape) < 3 * self.box_size or mask.mean() > 0.9:
            line -= np.median(line[~mask])
            return
        line -= Background2D(line, self.box_size, mask=mask, exclude_percentile=95).background
        line[mask] = 0
        for lines in (line, line.T):
            lines -= np.median(lines[:, ::4], axis=1, keepdims=True)


def _excess(line: Pixels, stars: Pixels, mask: Mask, sigma: float) -> Pixels:
    """Return the smoothed line over its noise, less what a star of unusual colour could leave."""
    residue = _STELLAR_EXCESS * np.fmax(stars - 0.3 * np.fmax(line, 0), 0)
    weight = ~mask / (1 + np.square(np.fmin(residue, 1e6)))
    light, coverage = (
        ndimage.gaussian_filter(image, sigma, truncate=3)
        for image in (weight * (line - residue), weight)
    )
    smooth = light / (coverage + 0.05)
    sample = smooth[~mask][:: mask.size // 100_003 + 1]
    return (smooth - np.median(sample)) / max(float(mad_std(sample)), 1e-3)


def _describe(
    line: Pixels,
    stars: Pixels,
    segment: Mask,
    window: tuple[slice, slice],
    score: float,
    fwhm: float,
) -> Candidate:
    """Return a segment as a candidate, cut down to its 10% isophote."""
    sigma = max(0.7, np.sqrt(segment.sum()) / 40)
    starless = ndimage.gaussian_filter(stars, 1) < 2 + 0.4 * np.fmax(line, 0)
    coverage = ndimage.gaussian_filter(starless.astype(np.float32), sigma)
    light = ndimage.gaussian_filter(line * starless, sigma) / np.fmax(coverage, 0.3) * segment
    pieces, count = ndimage.label(segment & (light >= isophote_level(light)))
    fluxes = ndimage.sum_labels(light, pieces, np.arange(1, count + 1))
    inside = np.r_[False, fluxes > 0.1 * fluxes.max(initial=0)][pieces]
    inside = inside if inside.any() else segment

    [(rows, columns)] = ndimage.find_objects(inside.astype(np.int8))
    left, bottom = window[1].start - 0.5, window[0].start - 0.5
    box = left + columns.start, bottom + rows.start, left + columns.stop, bottom + rows.stop
    footprint = inside[rows, columns]
    is_point = max(footprint.shape) < _POINT_WIDTHS * np.hypot(fwhm, 0.7 * gaussian_sigma_to_fwhm)

    # A red star's excess is a small share of its light, and a spike or a trail is thin.
    share = np.median(line[segment] / np.fmax(line + stars, 1e-3)[segment])
    fill = footprint.sum() / max(footprint.shape) ** 2
    score *= expit((share - _EVEN_SHARE) / 0.08) * min(1, fill / (2 * _EVEN_FILL))
    return Candidate(box, "point" if is_point else "nebula", float(score), footprint)
