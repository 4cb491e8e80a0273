"""The Mask R-CNN losses, on whole batches."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import sigmoid_focal_loss

from astro_nebula.detection.network import boxes
from astro_nebula.detection.network.model import MaskRCNN
from astro_nebula.detection.network.proposals import ANCHOR, Anchors
from astro_nebula.detection.network.roi_heads import CROP, Opinions, align
from astro_nebula.detection.network.tiles import EMPTY, IGNORED, Tiles
from astro_nebula.detection.simulate.draws import Draws

NEAR_MISS = 0.25  # the IoU from which a box is on an object, though not right until 0.5
CANDIDATES, PROPOSALS = 16, 7  # a tile: the first stage's best, and those that the second learns
DOUBTFUL_LOGIT = 0.3  # the first stage's score for what it is least sure of
JITTERED = 1  # true boxes a tile, so that the heads learn before the proposals are any good
JITTERED_WEIGHT = 0.3  # their class counts for less: a search is not told where to look


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def proposal_losses(anchors: Anchors, tiles: Tiles) -> dict[str, Tensor]:
    """Ask for the cells at an object's centre, on the levels that suit its size."""
    size, stride = boxes.sizes(tiles.boxes).mT, anchors.strides  # (batch, 1, slot), (cell, 1)
    gap = (anchors.centres[:, None] - boxes.centres(tiles.boxes)[:, None]).abs().amax(3)
    suits = (size > 2 * stride) | (stride == stride[0])
    suits = suits & ((size < 5 * stride) | (stride == stride[-1]))
    kinds = tiles.kinds[:, None]
    wanted = suits & (kinds > EMPTY) & (gap < torch.maximum(0.75 * stride, 0.12 * size))
    tolerated = (kinds != EMPTY) & (gap < 0.25 * size + stride) & (size < 14 * stride)
    tolerated = tolerated & (size > stride / 2)
    positive = wanted.any(2)
    slot = gap.where(wanted, torch.inf).argmin(2)
    target = boxes.encode(
        tiles.boxes.take_along_dim(slot[..., None], 1), anchors.centres, ANCHOR * stride
    )
    objectness = sigmoid_focal_loss(anchors.logits, positive.float(), alpha=-1)
    objectness = (objectness * (positive | ~tolerated.any(2))).sum() / positive.sum().clamp(min=1)
    return {
        "objectness": 2 * objectness,
        "proposal_box": _mean((anchors.deltas - target).abs().sum(2), positive),
    }


def _jittered_truth(draw: Draws, tiles: Tiles) -> Tensor:
    draw = draw.each(len(tiles.boxes), JITTERED)
    slot = (draw.uniform(0, 1, tiles.kinds.shape[1]) + (tiles.kinds[:, None] > EMPTY)).argmax(2)
    truth = tiles.boxes.take_along_dim(slot[..., None], 1)
    deltas = draw.log_uniform(0.02, 0.25, 1) * draw.normal(1, 4)
    deltas[..., :2] /= 2
    return boxes.decode(deltas, boxes.centres(truth), boxes.sizes(truth).clamp(3, 400))


def roi_losses(
    opinions: Opinions, rois: Tensor, image: Tensor, is_jittered: Tensor, tiles: Tiles
) -> tuple[dict[str, Tensor], Tensor]:
    """Return the heads' losses on ``(roi, 4)`` boxes, and each tile's worst false detection."""
    truths, known = tiles.boxes[image], tiles.kinds[image]
    overlap = boxes.square_iou(rois[:, None], truths)
    best, slot = (overlap * (known > EMPTY)).max(1)
    truth = tiles.boxes[image, slot]
    # The class is that of the box that comes out. A real object of doubtful size is no false alarm,
    # so a near miss teaches nothing: the score stays a measure of being real.
    fit = boxes.square_iou(opinions.boxes, truth) * (best > 0.2)
    kinds = tiles.kinds[image, slot].where(fit >= 0.5, EMPTY)
    unclear = (fit > NEAR_MISS) | ((overlap * (known == IGNORED)).amax(1) > NEAR_MISS)
    weight = ((fit >= 0.5) | ~unclear) * torch.where(is_jittered, JITTERED_WEIGHT, 1)
    errors = F.cross_entropy(opinions.logits, kinds, reduction="none")

    target = boxes.encode(truth, boxes.centres(rois), boxes.sizes(rois))
    footprints = align(tiles.footprints.float(), image, opinions.crops, CROP)
    masks = F.binary_cross_entropy_with_logits(
        opinions.masks, footprints.clamp(0, 1), reduction="none"
    )
    losses = {
        "class": 4 * _mean(errors, weight),
        "box": 2 * _mean((opinions.deltas - target).abs().sum(1), best > 0.25),
        "mask": _mean(masks.mean((1, 2, 3)), (best > 0.5) & (footprints.amax((1, 2, 3)) > 0)),
    }
    false = errors.detach() * weight * (best < 0.2)
    return losses, false.new_zeros(len(tiles.boxes)).scatter_reduce(0, image, false, "amax")


def training_losses(
    model: MaskRCNN, images: Tensor, tiles: Tiles, draw: Draws
) -> tuple[dict[str, Tensor], Tensor]:
    """Return the named losses of a batch, and each tile's worst false detection."""
    if model.backbone.square_boxes:
        tiles = tiles._replace(
            boxes=boxes.around(boxes.centres(tiles.boxes), boxes.sizes(tiles.boxes))
        )
    features, anchors = model(images)
    logits, proposals = anchors.best(CANDIDATES)
    rois = torch.cat([proposals, _jittered_truth(draw, tiles)], 1)
    rois = boxes.around(boxes.centres(rois), boxes.extents(rois).clamp(2, max(images.shape[2:])))
    # The heads take most of a step's time, so they get the proposals that are in doubt.
    doubt = draw.normal(0.9, *logits.shape) - (logits - DOUBTFUL_LOGIT).abs()
    doubt = F.pad(doubt, (0, JITTERED), value=torch.inf)
    used = doubt.flatten().topk((PROPOSALS + JITTERED) * len(rois))[1]
    image, rank = used // doubt.shape[1], used % doubt.shape[1]
    opinions = model.heads(images, features, image, rois[image, rank])
    losses, worst = roi_losses(opinions, rois[image, rank], image, rank >= CANDIDATES, tiles)
    return proposal_losses(anchors, tiles) | losses, worst
