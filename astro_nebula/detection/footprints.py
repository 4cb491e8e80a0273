"""The shape of a candidate: on the pixel grid, as an ellipse and as an outline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astro_nebula.detection.protocol import Candidate
from astro_nebula.images.shapes import moment_ellipse


def squares(candidates: Sequence[Candidate]) -> NDArray[np.float64]:
    """Return the x and y of the centre of each candidate's box, and its longer side."""
    corners = np.reshape([candidate.box for candidate in candidates], (-1, 2, 2)).astype(float)
    return np.column_stack([corners.mean(1), np.diff(corners, axis=1).max((1, 2))])


def covers(candidate: Candidate, x: NDArray[np.number], y: NDArray[np.number]) -> NDArray[np.bool_]:
    """Return whether the footprint covers each point of a grid with columns `x` and rows `y`."""
    left, bottom, right, top = candidate.box
    footprint = np.pad(_footprint(candidate), 1)
    height, width = (length - 2 for length in footprint.shape)
    rows = np.floor((y - bottom) / (top - bottom) * height).clip(-1, height).astype(int)
    columns = np.floor((x - left) / (right - left) * width).clip(-1, width).astype(int)
    return footprint[rows + 1][:, columns + 1]


def ellipse(candidate: Candidate) -> tuple[float, float, float]:
    """Return the semi-axes and the angle of the ellipse with the footprint's second moments."""
    left, bottom, right, top = candidate.box
    width, height = right - left, top - bottom
    if candidate.kind == "point":
        return max(width, height) / 2, max(width, height) / 2, 0.0
    footprint = _footprint(candidate)
    # A ring counts as the disc that it encloses, even where it is broken.
    rows, columns = np.nonzero(_span(footprint) | _span(footprint.T).T)
    cell = width / footprint.shape[1], height / footprint.shape[0]
    return moment_ellipse(columns, rows, cell)


def outline(candidate: Candidate) -> NDArray[np.float64]:
    """Return the (x, y) vertices of one polygon around the footprint."""
    # Only those who ask for outlines pay for these imports.
    from contourpy import contour_generator
    from scipy import ndimage
    from scipy.spatial import ConvexHull

    footprint = ndimage.binary_fill_holes(_footprint(candidate))
    pieces: Any = contour_generator(z=np.pad(footprint, 1).astype(float)).lines(0.5)
    # Specks are dropped. Lobes that lie apart are joined by their convex hull.
    longest = max(map(len, pieces))
    pieces = [piece for piece in pieces if len(piece) > longest / 4]
    vertices = np.concatenate(pieces)
    vertices = vertices[:-1] if len(pieces) == 1 else vertices[ConvexHull(vertices).vertices]
    vertices = vertices[:: len(vertices) // 200 + 1]
    corner, far_corner = np.reshape(candidate.box, (2, 2))
    return corner + (vertices - 0.5) * (far_corner - corner) / footprint.shape[::-1]


def _footprint(candidate: Candidate) -> NDArray[np.bool_]:
    """Return the footprint, or the whole box where a backend drew none."""
    footprint = np.asarray(candidate.footprint, bool)
    return footprint if footprint.any() else np.ones((1, 1), bool)


def _span(footprint: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Fill each row between its first and its last covered cell."""
    rightwards = np.logical_or.accumulate(footprint, axis=1)
    return rightwards & np.logical_or.accumulate(footprint[:, ::-1], axis=1)[:, ::-1]
