"""Arithmetic on ``(..., 4)`` boxes of ``x_min, y_min, x_max, y_max``."""

import torch
from torch import Tensor

SLACK = 1.5  # pixels added to each size in a match, so that a star's few pixels can be matched


def centres(boxes: Tensor) -> Tensor:
    """Return x and y."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def extents(boxes: Tensor) -> Tensor:
    """Return width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def sizes(boxes: Tensor) -> Tensor:
    """Return the longer side, keeping its dimension."""
    return extents(boxes).amax(-1, keepdim=True)


def around(centre: Tensor, extent: Tensor) -> Tensor:
    """Return boxes, given their centres and their sides."""
    return torch.cat([centre - extent / 2, centre + extent / 2], -1)


def encode(boxes: Tensor, centre: Tensor, size: Tensor) -> Tensor:
    """Return the offsets and logarithmic sides of boxes, relative to reference squares."""
    return torch.cat(
        [(centres(boxes) - centre) / size, (extents(boxes).clamp(min=1) / size).log()], -1
    )


def decode(deltas: Tensor, centre: Tensor, size: Tensor) -> Tensor:
    """Undo `encode`."""
    return around(centre + deltas[..., :2] * size, size * deltas[..., 2:].clamp(-3, 2.5).exp())


def areas(boxes: Tensor) -> Tensor:
    """Return width times height."""
    return extents(boxes).prod(-1)


def shared_area(one: Tensor, other: Tensor) -> Tensor:
    """Return the area that boxes have in common. They broadcast."""
    low, high = one[..., :2].maximum(other[..., :2]), one[..., 2:].minimum(other[..., 2:])
    return (high - low).clamp(min=0).prod(-1)


def square_iou(one: Tensor, other: Tensor, slack: float = SLACK) -> Tensor:
    """Return the intersection over union of the squares around boxes, which broadcast."""
    one, other = (around(centres(box), sizes(box) + slack) for box in (one, other))
    shared = shared_area(one, other)
    return shared / (areas(one) + areas(other) - shared)
