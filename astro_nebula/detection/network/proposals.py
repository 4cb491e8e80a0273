"""The first stage: where, on the feature pyramid, there may be an object."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from astro_nebula.detection.network import boxes

ANCHOR = 4  # each cell has one square anchor, this many strides across


class Anchors(NamedTuple):
    """The proposal network's answer for every cell of every level, in one row an image."""

    logits: Tensor  # (batch, cell)
    deltas: Tensor  # (batch, cell, 4)
    is_peak: Tensor  # (batch, cell)
    centres: Tensor  # (cell, 2)
    strides: Tensor  # (cell, 1)

    def best(self, count: int) -> tuple[Tensor, Tensor]:
        """Return the logits and boxes of each image's best cells.

        Keeping only local maxima takes the place of non-maximum suppression, which cannot be
        batched.
        """
        logits = self.logits.detach().where(self.is_peak, -30)
        logits, cells = logits.topk(min(count, logits.shape[1]))
        deltas = self.deltas.detach().take_along_dim(cells[..., None], 1)
        return logits, boxes.decode(deltas, self.centres[cells], ANCHOR * self.strides[cells])


class ProposalHead(nn.Module):
    """Scores and adjusts the anchors."""

    def __init__(self, width: int, strides: tuple[int, ...]) -> None:
        super().__init__()
        self.strides = strides
        self.hidden = nn.Conv2d(width, width, 3, padding=1)
        self.output = nn.Conv2d(width, 5, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([-5.0, 0, 0, 0, 0]))  # objects are rare

    def forward(self, pyramid: list[Tensor]) -> Anchors:
        """Return the anchors of all levels."""
        outputs, peaks, centres, strides = [], [], [], []
        for features, stride in zip(pyramid, self.strides, strict=True):
            output = self.output(self.hidden(features).relu_()).float()
            logits = output[:, :1].detach().contiguous()
            y, x = (torch.arange(size, device=output.device) + 0.5 for size in output.shape[2:])
            outputs.append(output.flatten(2).mT)
            peaks.append((logits == F.max_pool2d(logits, 3, 1, 1)).flatten(1))
            centres.append(
                stride * torch.stack(torch.meshgrid(x, y, indexing="xy"), 2).flatten(0, 1)
            )
            strides.append(torch.full_like(centres[-1][:, :1], stride))
        output = torch.cat(outputs, 1)
        return Anchors(
            output[..., 0],
            output[..., 1:],
            torch.cat(peaks, 1),
            torch.cat(centres),
            torch.cat(strides),
        )
