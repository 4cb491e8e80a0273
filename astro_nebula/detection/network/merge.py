"""Reduce overlapping detections, from any window or binning, to one row an object."""

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from astro_nebula.detection.network import boxes
from astro_nebula.detection.network.model import Objects

SAME_OBJECT_IOU = 0.3
INSIDE = 0.6  # of the smaller box
WHOLE_LOGIT = 1.5  # an object this likely is preferred to its pieces, whatever their scores
DWARFED = 6  # an object this many times smaller can be a separate one, seen in projection
PROJECTED_LOGIT = 3.0  # and is kept as such if it is this sure


def merge(objects: Objects) -> Objects:
    """Keep the best of each object's detections, and drop its pieces. Rows fall in score."""
    objects = objects.take(
        batched_nms(objects.boxes, objects.logits, objects.image, SAME_OBJECT_IOU)
    )
    blocks = torch.arange(len(objects.boxes), device=objects.boxes.device).split(512)
    return objects.take(~torch.cat([_is_superfluous(objects, rows) for rows in blocks]))


def _is_superfluous(objects: Objects, rows: Tensor) -> Tensor:
    """Return which rows are a piece of a likely object, or an unlikely blend of better ones."""
    mine = objects.take(rows)
    shared = boxes.shared_area(mine.boxes[:, None], objects.boxes)
    shared *= mine.image[:, None] == objects.image
    my_area, area = boxes.areas(mine.boxes)[:, None], boxes.areas(objects.boxes)
    nested = shared > INSIDE * my_area.minimum(area)
    my_logit, logit = mine.logits[:, None], objects.logits
    better = logit > my_logit

    projected = (area > DWARFED**2 * my_area) & (my_logit > PROJECTED_LOGIT)
    piece = (area > my_area) & (better | (logit > WHOLE_LOGIT)) & ~projected
    blend = (area < my_area) & (DWARFED**2 * area > my_area) & better & (my_logit <= WHOLE_LOGIT)
    return (nested & (piece | blend)).any(1)
