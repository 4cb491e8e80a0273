"""The sky that frames cover: which overlap each other, and which hold a position.

A footprint is a frame's four corners as unit vectors, in an array of shape ``(4, 3)``. The
functions here take many at once. Its sides are great circles, which is exact for a tangent
projection and good to a few pixels for a camera's distortion.
"""

from collections.abc import Iterator

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.wcs import WCS
from numpy.typing import NDArray
from scipy.spatial import KDTree

from astro_nebula.catalogues.sphere import chord, neighbours, ra_dec, unit_vectors
from astro_nebula.exceptions import InputError

type Vectors = NDArray[np.float64]
type Indices = NDArray[np.intp]

CELLS = 128
"""Where a frame has data is recorded on a grid of this many cells a side."""

_MAX_SIDE = 60  # Degrees.
_MIN_OVERLAP = 0.005  # Of a footprint's radius: a dozen pixels of a CCD, too few to search.
_BATCH = 1024


def footprint_of(wcs: WCS, shape: tuple[int, ...]) -> Vectors:
    """Return a frame's footprint."""
    x, y = np.array([[0, 1, 1, 0], [0, 0, 1, 1]]) * np.array(shape[::-1])[:, None] - 0.5
    corners = wcs.pixel_to_world(x, y).icrs
    vectors = unit_vectors(corners.ra.deg, corners.dec.deg)
    sides = np.linalg.norm(vectors - np.roll(vectors, 1, axis=0), axis=1)
    if not np.all((sides > 0) & (sides < chord(_MAX_SIDE))):
        raise InputError(
            f"Its WCS puts a corner off the sky, or makes it more than {_MAX_SIDE}° wide. "
            "Mend the header, or cut the image into pieces."
        )
    return vectors


def cell_centres(footprint: Vectors, cells: int = CELLS) -> Vectors:
    """Return the direction of each cell of a footprint, row by row."""
    return _grid(footprint, (np.arange(cells) + 0.49) / cells)  # Not on a pixel's edge.


def bare_cells(footprint: Vectors, others: Vectors, cells: int = CELLS) -> NDArray[np.bool_]:
    """Return whether each cell of a footprint lies outside all of `others`."""
    return _hold(others, cell_centres(footprint, cells)).sum(axis=0) == 0


def covered_cells(footprint: Vectors, wcs: WCS, mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Return one bit for each cell of a footprint, set where the frame is not masked."""
    x, y = wcs.world_to_pixel(SkyCoord(*ra_dec(cell_centres(footprint)), unit="deg"))
    rows = np.clip(np.rint(y), 0, mask.shape[0] - 1).astype(int)
    columns = np.clip(np.rint(x), 0, mask.shape[1] - 1).astype(int)
    return np.packbits(~mask[rows, columns])


def overlaps(first: Vectors, second: Vectors) -> tuple[Indices, Indices]:
    """Return the index in each set of every two footprints that overlap, sorted."""
    if not (len(first) and len(second)):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    # Searching from the larger of each two keeps one mosaic from slowing all the small frames.
    codes = [i * len(second) + j for i, j in _overlaps_from_larger(first, second)]
    codes += [i * len(second) + j for j, i in _overlaps_from_larger(second, first)]
    return np.divmod(np.unique(np.concatenate(codes)), len(second))


def most_useful_first(footprint: Vectors, others: Vectors) -> list[int]:
    """Return an order for `others` in which each covers the most that is left of `footprint`."""
    covers = _hold(others, _grid(footprint, np.linspace(0, 1, 48)))
    order = []
    while covers.any():
        order.append(int(covers.sum(axis=1).argmax()))
        covers = covers[:, ~covers[order[-1]]]
    return order + [index for index in range(len(others)) if index not in order]


def covering(
    footprints: Vectors, cells: NDArray[np.uint8], points: Vectors
) -> Iterator[tuple[Indices, Indices]]:
    """Yield, in batches, the index of the frame and of the point wherever one covers the other.

    `cells` holds a row of `covered_cells` for each footprint.
    """
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    centres, radii = circles(footprints)
    inverses = np.linalg.inv(_projections(footprints))
    # A batch ends after so many candidates, since one footprint may hold millions of points.
    load = np.cumsum(tree.query_ball_point(centres, radii, return_length=True))
    for batch in np.split(np.arange(len(footprints)), np.flatnonzero(np.diff(load >> 18)) + 1):
        frame, point = neighbours(tree, centres[batch], radii[batch])
        frame = batch[frame]
        u, v, w = np.einsum("nij,nj->in", inverses[frame], points[point])
        inside = (u >= 0) & (u < w) & (v >= 0) & (v < w)
        frame, point = frame[inside], point[inside]
        column, row = (CELLS * np.array([u, v])[:, inside] / w[inside]).astype(int)
        cell = row * CELLS + column
        has_data = (cells[frame, cell // 8] >> (7 - cell % 8) & 1).astype(bool)
        yield frame[has_data], point[has_data]


def circles(footprints: Vectors) -> tuple[Vectors, NDArray[np.float64]]:
    """Return the centre of each footprint, and the chord from it to the farthest corner."""
    centres = footprints.sum(axis=1)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return centres, np.linalg.norm(footprints - centres[:, None], axis=2).max(axis=1)


def _hold(footprints: Vectors, points: Vectors) -> NDArray[np.bool_]:
    """Return whether each footprint holds each point."""
    return np.all(_inward_normals(footprints, circles(footprints)[0]) @ points.T >= 0, axis=1)


def _grid(footprint: Vectors, steps: NDArray[np.float64]) -> Vectors:
    """Return the directions of a grid, row by row, whose lines lie at shares of a frame's sides."""
    u, v = np.reshape(np.meshgrid(steps, steps), (2, -1))
    return np.stack([u, v, np.ones_like(u)], axis=1) @ _projections(footprint[None])[0].T


def _projections(footprints: Vectors) -> NDArray[np.float64]:
    """Return matrices that turn ``(u, v, 1)``, on a frame's unit square, into a direction."""
    origin, along_x, opposite, along_y = np.moveaxis(footprints, 1, 0)
    basis = np.stack([along_x, along_y, -origin], axis=2)
    weights = np.linalg.solve(basis, opposite[..., None])
    x, y, minus_origin = np.moveaxis(basis * weights.mT, 2, 0)
    return np.stack([x + minus_origin, y + minus_origin, -minus_origin], axis=2)


def _overlaps_from_larger(ours: Vectors, theirs: Vectors) -> Iterator[tuple[Indices, Indices]]:
    (centres, radii), (their_centres, their_radii) = circles(ours), circles(theirs)
    normals, their_normals = _inward_normals(ours, centres), _inward_normals(theirs, their_centres)
    tree = KDTree(their_centres)
    for start in range(0, len(ours), _BATCH):
        batch = slice(start, start + _BATCH)
        i, j = neighbours(tree, centres[batch], 2 * radii[batch])
        i += start
        larger = radii[i] >= their_radii[j]
        i, j = i[larger], j[larger]
        # Convex shapes overlap unless one lies wholly beyond a side of the other.
        depth = np.minimum(
            (normals[i] @ theirs[j].mT).max(axis=2).min(axis=1),
            (their_normals[j] @ ours[i].mT).max(axis=2).min(axis=1),
        )
        deep = depth > _MIN_OVERLAP * their_radii[j]
        yield i[deep], j[deep]


def _inward_normals(footprints: Vectors, centres: Vectors) -> Vectors:
    normals = np.cross(footprints, np.roll(footprints, 1, axis=1))
    normals *= np.sign(normals @ centres[..., None])
    return normals / np.linalg.norm(normals, axis=2, keepdims=True)
