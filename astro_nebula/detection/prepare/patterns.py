"""Match two lists of stars through any shift, rotation, mirroring, scale or crop.

Positions are complex numbers, so a similarity is ``a * z + b`` and the shape of a triangle is one
ratio. Triangles of like shape each propose a similarity, and the most proposed are tried on all
the stars. astroalign does much the same, but knows no mirror, compares only the brightest fifty
(which a crop lacks), and cannot tell a chance match from a true one.
"""

from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import pdtrc

from astro_nebula.detection.prepare.stars import StarList

type Points = NDArray[np.complex128]
# Of shape (2, 3), it takes a star's (1, x, y) in one frame to (x, y) in the other.
type Affine = NDArray[np.float64]

_NEIGHBOURS = 5  # A star makes triangles with this many.
_SHALLOW = 64  # Stars. One frame's brightest are looked for among all of the other's.
_SHAPE_TOLERANCE = 0.04
_LARGEST_ZOOM = 10
_TRIED = 8  # Of the most proposed similarities, in each round.
_COMPARED = 60  # Stars that judge a match.
_NEAR = 12  # Stars cluster, so chance is counted from the misses within so many tolerances.
_FALSE_MATCH = 0.01  # The most that chance may be expected to match, in one round.


def match_patterns(
    ours: StarList, theirs: StarList, guess: Affine | None = None
) -> tuple[Affine, Points] | None:
    """Return the map from our pixels to theirs and our stars that fit it, if it beats chance.

    A `guess` is tried beside the maps that the triangles propose, which may fit only one corner.
    """
    if min(len(ours.places), len(theirs.places)) < 4:
        return None
    best, least = None, _FALSE_MATCH
    guesses = [] if guess is None else [(guess, 1)]
    for depths in ((_SHALLOW, _SHALLOW), (_SHALLOW, None), (None, _SHALLOW)):
        for affine, proposals in chain(guesses, _proposals(ours, theirs, depths)):
            # A small triangle places far stars only roughly.
            for slack in () if affine is guess else (3, 1.5, 1):
                affine = _refitted(affine, *_pairs(ours, theirs, affine, slack)[:2])
            mine, _, expected = _pairs(ours, theirs, affine)
            # Any triangle matches its own three stars.
            chance = proposals * pdtrc(len(mine) - 4, expected) if len(mine) > 3 else 1
            if chance < least:
                best, least = (affine, mine), chance
        if least < _FALSE_MATCH**3:
            break
    return best


def disagree(ours: StarList, theirs: StarList, correction: Affine | None) -> bool:
    """Return whether two frames on one grid, once corrected, show stars but not the same ones."""
    count = min(len(ours.places), len(theirs.places))
    if count < 4:
        return False
    moved = _apply(np.eye(2, 3, 1) + (0 if correction is None else correction), ours.places)
    reach = max(1.5, 0.3 * ours.fwhm, 0.3 * theirs.fwhm)
    trees = KDTree(_plane(moved)), KDTree(_plane(theirs.places))
    together, near = trees[0].count_neighbors(trees[1], [reach, _NEAR * reach])
    expected = (near - together) / _NEAR**2
    return bool(together <= min(count / 4, 1 + expected + 5 * np.sqrt(expected)))


def _pairs(
    ours: StarList, theirs: StarList, affine: Affine, slack: float = 1
) -> tuple[Points, Points, float]:
    """Return the stars that a map brings together, and how many chance would."""
    zoom = max(np.sqrt(abs(np.linalg.det(affine[:, 1:]))), 1e-3)
    reach = slack * max(1.5, 0.3 * ours.fwhm * zoom, 0.3 * theirs.fwhm, zoom)
    moved = _apply(affine, ours.places)
    back = np.linalg.pinv(affine[:, 1:])
    returned = _apply(np.c_[-back @ affine[:, 0], back], theirs.places)
    # Emitters may outshine the stars in our frame, so more of its sources are searched.
    mine = np.flatnonzero(theirs.holds(moved))[: 3 * _COMPARED]
    other = np.flatnonzero(ours.holds(returned))[:_COMPARED]
    if not (len(mine) and len(other)):
        return moved[:0], moved[:0], 0
    gaps = np.abs(moved[mine, None] - theirs.places[other])
    nearest = gaps.argmin(0)
    close = (gaps.min(0) < reach) & (gaps.argmin(1)[nearest] == np.arange(len(other)))
    expected = max((gaps < _NEAR * reach).sum() - close.sum(), 0.1) / _NEAR**2
    return ours.places[mine[nearest[close]]], theirs.places[other[close]], expected


def _apply(affine: Affine, points: Points) -> Points:
    offset, across, down = affine[0] + 1j * affine[1]
    return offset + across * points.real + down * points.imag


def _refitted(affine: Affine, mine: Points, other: Points) -> Affine:
    """Fit a similarity of the same handedness or, to many stars, any linear map."""
    if len(mine) < 3:
        return affine
    mirrored = np.linalg.det(affine[:, 1:]) < 0
    terms = [np.ones(len(mine)), mine.conj() if mirrored else mine]
    terms += [terms[1].conj()] * (len(mine) >= 15)
    shift, turn, *shear = np.linalg.lstsq(np.transpose(terms), other)[0]
    return _as_affine(turn, shift, mirrored) + _as_affine(sum(shear), 0, not mirrored)


def _as_affine(turn: complex, shift: complex, mirrored: bool) -> Affine:
    row = np.array([shift, turn, turn * (-1j if mirrored else 1j)])
    return np.array([row.real, row.imag])


def _proposals(
    ours: StarList, theirs: StarList, depths: tuple[int | None, int | None]
) -> Iterator[tuple[Affine, int]]:
    """Yield the similarities that most pairs of triangles agree on, and the number proposed."""
    lists = ours.places[: depths[0]], theirs.places[: depths[1]]
    first, second = map(_triangles, lists)
    for mirrored in (False, True):
        mine = first.conj() if mirrored else first
        few, many = sorted((mine, second), key=len)
        gap, like = KDTree(_plane(_shapes(many))).query(_plane(_shapes(few)), 8)
        rows, like = np.nonzero(gap < _SHAPE_TOLERANCE)[0], like[gap < _SHAPE_TOLERANCE]
        source, target = (few[rows], many[like]) if few is mine else (many[like], few[rows])
        turn = (target[:, 2] - target[:, 0]) / (source[:, 2] - source[:, 0])
        shift = target.mean(1) - turn * source.mean(1)
        sane = np.abs(np.log(np.abs(turn))) < np.log(_LARGEST_ZOOM)
        turn, shift, source, target = turn[sane], shift[sane], source[sane], target[sane]
        if not len(turn):
            continue
        # Similarities are alike if they move the field that has fewer stars in the same way.
        if few is mine:
            place = (shift + turn * source.mean()) / np.abs(turn) / source.std()
        else:
            place = (target.mean() - shift) / turn * np.abs(turn) / target.std()
        votes = np.c_[_plane(place), _plane(turn / np.abs(turn)), np.log(np.abs(turn))]
        support = KDTree(votes).query_ball_point(votes, 0.04, return_length=True)
        for _ in range(_TRIED):
            if support[best := support.argmax()] == 0:
                break
            support[np.linalg.norm(votes - votes[best], axis=1) < 0.04] = 0
            yield _as_affine(turn[best], shift[best], mirrored), len(turn)


def _triangles(places: Points) -> Points:
    """Return (triangle, 3): a star, a neighbour and a farther one, among the brightest 8, 16 ..."""
    found = []
    for count in {min(2**power, len(places)) for power in range(3, 16)}:
        points = _plane(places[:count])
        near = KDTree(points).query(points, min(_NEIGHBOURS + 1, count))[1]
        found += [near[:, [0, *two]] for two in combinations(range(1, near.shape[1]), 2)]
    return places[np.unique(np.concatenate(found), axis=0)]


def _shapes(triangles: Points) -> Points:
    return (triangles[:, 1] - triangles[:, 0]) / (triangles[:, 2] - triangles[:, 0])


def _plane(points: Points) -> NDArray[np.float64]:
    return np.column_stack([points.real, points.imag])
