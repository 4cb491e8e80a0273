"""Correct the network's odds for what its training tiles do not tell it of the real sky."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from astro_nebula.detection import footprints
from astro_nebula.detection.backends.matched_filter import excess_at
from astro_nebula.detection.mimics import UNRESOLVED
from astro_nebula.detection.network import boxes
from astro_nebula.detection.network.model import Objects
from astro_nebula.detection.network.tiles import NEBULA
from astro_nebula.detection.prepare.levels import Levels
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.stamps import Stack

# The real sky has far more red stars for each point emitter than the training tiles have.
POINT_ODDS = -1.55
# The tiles hold as many large nebulae as small ones. The sky has fewer, but many large mimics.
_LARGE, _LARGE_ODDS = 120, -1.5  # Pixels, and the log odds from e times that size.
_LOST_RIM, _CLEAR_LOGIT = 0.06, 5  # How much too small a nebula is drawn, under those log odds.
DOUBTFUL = 0.05, 0.98  # Points of these scores are measured.
_WIDEST_POINT = 40  # Pixels.
# What an excess of so many sigmas adds to the log odds. Where the frame's stars are all of much the
# same colour, no very red ones are to be expected, and less will do.
_ODDS_OF_EXCESS = -3, 0, 0, 4.5
_SIGMAS, _SIGMAS_AMONG_LIKE_STARS, _LIKE_STARS = (0.5, 2, 7, 13), (0.5, 2, 3, 5), 0.12


def by_size(found: Objects, shape: tuple[int, ...]) -> Objects:
    """Lower the odds of large nebulae, and widen doubtful ones, whose rims are lost in noise."""
    is_nebula = found.kinds == NEBULA
    growth = 1 + _LOST_RIM * is_nebula * (_CLEAR_LOGIT - found.logits).sigmoid()
    grown = boxes.around(boxes.centres(found.boxes), boxes.extents(found.boxes) * growth[:, None])
    grown = grown.clamp(min=0).minimum(grown.new_tensor(shape[::-1] * 2))
    largeness = (boxes.sizes(found.boxes)[:, 0] / _LARGE).log().clamp(0, 1)
    found = found._replace(boxes=grown, logits=found.logits + _LARGE_ODDS * largeness)
    return found.take(found.logits.argsort(descending=True))


def by_excess(
    candidates: list[Candidate],
    halpha: Stack,
    r: Stack,
    mask: NDArray[np.bool_],
    levels: Callable[[], Levels],
) -> list[Candidate]:
    """Raise or lower the odds of each doubtful, unresolved object by its excess in the line."""

    def weighed(one: Candidate) -> Candidate:
        if not DOUBTFUL[0] <= one.score < DOUBTFUL[1]:
            return one
        [(x, y, side)] = footprints.squares([one])
        if one.kind != "point" and (side > _WIDEST_POINT or side > UNRESOLVED * max(levels().fwhm)):
            return one
        sigmas = excess_at(round(x), round(y), halpha, r, mask, levels())
        steps = _SIGMAS_AMONG_LIKE_STARS if levels().colour_scatter < _LIKE_STARS else _SIGMAS
        shift = np.interp(sigmas, steps, _ODDS_OF_EXCESS)
        return replace(one, score=float(expit(logit(one.score) + shift)))

    return sorted(map(weighed, candidates), key=lambda one: -one.score)
