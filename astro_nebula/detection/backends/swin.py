"""The default detector."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, logit
from torchvision.ops import nms

from astro_nebula.detection import footprints
from astro_nebula.detection.backends.galaxies import points_on_galaxies
from astro_nebula.detection.backends.matched_filter import excess_at
from astro_nebula.detection.backends.neighbours import apart_from_neighbours
from astro_nebula.detection.mimics import UNRESOLVED
from astro_nebula.detection.network import boxes
from astro_nebula.detection.network.merge import SAME_OBJECT_IOU, merge
from astro_nebula.detection.network.model import KIND, SHIPPED_WEIGHTS, MaskRCNN, Objects
from astro_nebula.detection.network.search import search
from astro_nebula.detection.network.tiles import NEBULA, POINT
from astro_nebula.detection.prepare.levels import Levels
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.stamps import Stack
from astro_nebula.devices import choose_device, fastest_dtype
from astro_nebula.exceptions import InputError
from astro_nebula.files import PathLike
from astro_nebula.weights import Weights, load_weights

# The real sky has far more red stars for each point emitter than the training tiles have.
_POINT_ODDS = -1.55
# The tiles hold as many large nebulae as small ones. The sky has fewer, but many large mimics.
_LARGE, _LARGE_ODDS = 120, -1.5  # Pixels, and the log odds from e times that size.
_LOST_RIM, _CLEAR_LOGIT = 0.06, 5  # How much too small a nebula is drawn, under those log odds.
_DOUBTFUL = 0.05, 0.98  # Points of these scores are measured.
_WIDEST_POINT = 40  # Pixels.
# What an excess of so many sigmas adds to the log odds. Where the frame's stars are all of much the
# same colour, no very red ones are to be expected, and less will do.
_ODDS_OF_EXCESS = -3, 0, 0, 4.5
_SIGMAS, _SIGMAS_AMONG_LIKE_STARS, _LIKE_STARS = (0.5, 2, 7, 13), (0.5, 2, 3, 5), 0.12
DTYPES = {"bfloat16": torch.bfloat16, "float32": torch.float32}


@lru_cache(maxsize=2)
def _load(
    path: Path, modified: int | None, device: torch.device, dtype: torch.dtype
) -> tuple[MaskRCNN, Weights]:
    """Build a network once for a loop over many frames, and again if its file is `modified`."""
    weights = load_weights(path, KIND)
    return MaskRCNN.from_weights(weights).frozen(device, dtype), weights


class SwinDetector:
    """A Swin Mask R-CNN, trained on simulations of nebulae and their mimics.

    Parameters
    ----------
    weights : path, optional
        A file written by ``astro-nebula train detector``. By default, the shipped weights.
    device : str, optional
        ``"cpu"`` or ``"cuda"``. By default a GPU, if there is one.
    dtype : {"bfloat16", "float32"}, optional
        The precision to compute in. By default bfloat16 where the hardware has it.
    """

    default_threshold = 0.9
    one_band_threshold = 0.85  # Chosen on real pictures of IPHAS frames.

    def __init__(
        self, weights: PathLike | None = None, device: str | None = None, dtype: str | None = None
    ) -> None:
        if dtype is not None and dtype not in DTYPES:
            raise InputError(f"Unknown dtype {dtype!r}. Choose from: {', '.join(DTYPES)}.")
        where = choose_device(device)
        path = Path(weights or SHIPPED_WEIGHTS).expanduser().resolve()
        modified = path.stat().st_mtime_ns if path.exists() else None
        precision = DTYPES[dtype] if dtype else fastest_dtype(where)
        self.model, stored = _load(path, modified, where, precision)
        self.weights_digest = stored.digest
        self._score_lines = torch.tensor(stored.settings["scores"], device=where)
        self._score_lines[POINT - NEBULA, 1] += _POINT_ODDS

    def calibrated(self, found: Objects) -> Objects:
        """Turn the network's logits into the log odds of being right."""
        slope, offset = self._score_lines[found.kinds - NEBULA].T
        return found._replace(logits=slope * found.logits + offset)

    def find(
        self,
        halpha: NDArray[np.float32],
        r: NDArray[np.float32],
        mask: NDArray[np.bool_],
        *,
        threshold: float,
    ) -> list[Candidate]:
        """Return the objects that score at least `threshold`, best first."""
        look = partial(self._find, threshold=min(threshold, _DOUBTFUL[0]))
        found = apart_from_neighbours(look([halpha, r], mask), [halpha, r], mask, look)
        levels = cache(partial(Levels.measure, halpha, r, mask))  # Most frames need none.
        found = [c for c in _weighed(found, halpha, r, mask, levels) if c.score >= threshold]
        for (rows, columns), points in points_on_galaxies(halpha, r, mask, levels):
            # Here the network takes plain stars for emitters, and the filter does better.
            found = [c for c in found if c.kind != "point" or not _lies_in(c, rows, columns)]
            found += [point for point in points if point.score >= threshold]
            found = _without_repeats(found) if found else found
        return found

    def find_in_one_band(
        self, halpha: NDArray[np.float32], mask: NDArray[np.bool_], *, threshold: float
    ) -> list[Candidate]:
        """Do as `find` does, with no continuum frame."""
        return self._find([halpha], mask, threshold)

    def _find(
        self, bands: list[NDArray[np.float32]], mask: NDArray[np.bool_], threshold: float
    ) -> list[Candidate]:
        found = search(self.model, list(map(torch.from_dlpack, bands)), torch.from_dlpack(mask))
        found = merge(self.calibrated(found))
        found = _allowing_for_size(found, mask.shape) if bands[1:] else found
        found = found.take(found.logits.sigmoid() >= threshold)
        return [
            Candidate(tuple(box), "nebula" if kind == NEBULA else "point", score, footprint)
            for box, kind, score, footprint in zip(
                (found.boxes - 0.5).tolist(),
                found.kinds.tolist(),
                found.logits.double().sigmoid().tolist(),
                found.footprints.cpu().numpy(),
                strict=True,
            )
        ]


def _allowing_for_size(found: Objects, shape: tuple[int, ...]) -> Objects:
    """Lower the odds of large nebulae, and widen doubtful ones, whose rims are lost in noise."""
    is_nebula = found.kinds == NEBULA
    growth = 1 + _LOST_RIM * is_nebula * (_CLEAR_LOGIT - found.logits).sigmoid()
    grown = boxes.around(boxes.centres(found.boxes), boxes.extents(found.boxes) * growth[:, None])
    grown = grown.clamp(min=0).minimum(grown.new_tensor(shape[::-1] * 2))
    largeness = (boxes.sizes(found.boxes)[:, 0] / _LARGE).log().clamp(0, 1)
    found = found._replace(boxes=grown, logits=found.logits + _LARGE_ODDS * largeness)
    return found.take(found.logits.argsort(descending=True))


def _weighed(
    candidates: list[Candidate],
    halpha: Stack,
    r: Stack,
    mask: NDArray[np.bool_],
    levels: Callable[[], Levels],
) -> list[Candidate]:
    """Raise or lower the odds of each doubtful, unresolved object by its excess in the line."""

    def weighed(one: Candidate) -> Candidate:
        if not _DOUBTFUL[0] <= one.score < _DOUBTFUL[1]:
            return one
        [(x, y, side)] = footprints.squares([one])
        if one.kind != "point" and (side > _WIDEST_POINT or side > UNRESOLVED * max(levels().fwhm)):
            return one
        sigmas = excess_at(round(x), round(y), halpha, r, mask, levels())
        steps = _SIGMAS_AMONG_LIKE_STARS if levels().colour_scatter < _LIKE_STARS else _SIGMAS
        shift = np.interp(sigmas, steps, _ODDS_OF_EXCESS)
        return replace(one, score=float(expit(logit(one.score) + shift)))

    return sorted(map(weighed, candidates), key=lambda one: -one.score)


def _lies_in(candidate: Candidate, rows: slice, columns: slice) -> bool:
    [(x, y, _)] = footprints.squares([candidate]).tolist()
    return columns.start <= x < columns.stop and rows.start <= y < rows.stop


def _without_repeats(candidates: list[Candidate]) -> list[Candidate]:
    """Keep the best of those that overlap, and sort them by falling score."""
    places = torch.tensor([candidate.box for candidate in candidates], dtype=torch.float64)
    scores = places.new_tensor([candidate.score for candidate in candidates])
    return [candidates[index] for index in nms(places, scores, SAME_OBJECT_IOU).tolist()]
