"""Make the score read as a probability, on simulated tiles that training has not seen."""

import torch
import torch.nn.functional as F
from torch import Tensor

from astro_nebula.detection.network import boxes
from astro_nebula.detection.network.merge import merge
from astro_nebula.detection.network.model import MaskRCNN, Objects
from astro_nebula.detection.network.tiles import EMPTY, IGNORED, NEBULA, POINT, Tiles
from astro_nebula.detection.training.loop import prepared
from astro_nebula.detection.training.losses import NEAR_MISS


def outcomes(model: MaskRCNN, tiles: Tiles) -> tuple[Objects, Tensor]:
    """Search tiles; return the detections that can be judged, and which of them are real."""
    found = merge(model.find(prepared(model, tiles)))
    overlap = boxes.square_iou(found.boxes[:, None], tiles.boxes[found.image])
    kinds = tiles.kinds[found.image]
    right = ((overlap > NEAR_MISS) & (kinds > EMPTY)).any(1)
    fair = right | ~((overlap > NEAR_MISS) & (kinds == IGNORED)).any(1)
    return found.take(fair), right[fair]


def platt(logits: Tensor, right: Tensor) -> list[float]:
    """Return the slope and offset that turn logits into the log odds of being right."""
    logits, right = logits.double().cpu().clone(), right.double().cpu().clone()
    identity = torch.tensor([1.0, 0.0], dtype=torch.float64)
    line = identity.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([line], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        misfit = F.binary_cross_entropy_with_logits(
            line[0] * logits + line[1], right, reduction="sum"
        )
        total = misfit + 5 * (line - identity).square().sum()  # a few detections move it little
        total.backward()
        return total

    optimiser.step(loss)
    return [round(value, 4) for value in line.tolist()]


def fit_scores(results: list[tuple[Objects, Tensor]]) -> list[list[float]]:
    """Return a slope and offset for nebulae, and for points."""
    found = Objects.join([objects for objects, _ in results])
    right = torch.cat([right for _, right in results])
    return [platt(found.logits[found.kinds == k], right[found.kinds == k]) for k in (NEBULA, POINT)]
