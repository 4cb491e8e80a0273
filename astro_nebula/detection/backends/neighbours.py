"""Look again at a doubtful nebula that adjoins a sure one, with that one masked.

Beside other emission, the network takes a nebula for one more clump of diffuse gas.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astro_nebula.detection import footprints
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.stamps import Stack

type Mask = NDArray[np.bool_]
type Look = Callable[[list[Stack], Mask], list[Candidate]]

_SURE = 0.95
_NEAR = 0.5  # Of the doubtful one's size: the widest gap between the two boxes.
_RIM = 0.06  # Of the sure one's size. Its light goes on so far beyond its outline.
_MOST_SHARED = 0.3  # What shares more of its area with its neighbour is a piece of that.
_SAME = 0.3  # Of its size: how far a second look may move it.
_MOST_LOOKS = 12  # Each costs a sixtieth of a CCD.


def apart_from_neighbours(
    found: list[Candidate], bands: list[Stack], mask: Mask, look: Look
) -> list[Candidate]:
    """Return `found`, which falls in score, with any higher scores that a second `look` gives."""
    squares, found = footprints.squares(found), list(found)
    is_nebula = np.array([one.kind == "nebula" for one in found], bool)
    is_sure = is_nebula & (np.array([one.score for one in found]) >= _SURE)
    looks = 0
    for index in np.flatnonzero(is_nebula & ~is_sure).tolist():
        x, y, side = squares[index]
        gaps = np.abs(squares[:, :2] - (x, y)).max(1) - (squares[:, 2] + side) / 2
        near = np.flatnonzero(is_sure & (gaps < _NEAR * side) & (squares[:, 2] > side / 2))
        if not len(near) or looks == _MOST_LOOKS:
            continue
        reach = max(190, 1.5 * side)
        rows, columns = (
            np.arange(max(int(at - reach), 0), min(int(at + reach), size))
            for at, size in zip((y, x), mask.shape, strict=True)
        )
        own, *others = (
            ndimage.binary_fill_holes(footprints.covers(found[n], columns, rows))
            for n in (index, *near)
        )
        hidden = np.any(others, axis=0)
        if (hidden & own).sum() > _MOST_SHARED * own.sum():
            continue
        hidden |= (
            ndimage.maximum_filter(hidden, 2 * round(_RIM * squares[near, 2].max()) + 1) & ~own
        )
        window, looks = np.ix_(rows, columns), looks + 1
        again = look([band[window] for band in bands], mask[window] | hidden)
        # Its size is then a guess, since it might go on under the mask.
        *centres, sides = footprints.squares(again).T
        is_same = np.hypot(*(centres - np.c_[[x - columns[0], y - rows[0]]])) < _SAME * side
        is_same &= (sides > side / 2) & (sides < 2 * side)
        scores = [one.score for one in compress(again, is_same)]
        found[index] = replace(found[index], score=max([found[index].score, *scores]))
    return found
