"""Muon (Jordan et al. 2024), in the precision that the hardware is fastest at.

timm's and torch's own always compute in bfloat16. A CPU that must emulate it then spends as long
on the update as on the gradients.
"""

import torch
from timm.optim.muon import zeropower_via_newtonschulz
from torch import Tensor, nn

MOMENTUM = 0.95
WEIGHT_DECAY = 0.05
QUINTIC = [(3.4445, -4.7750, 2.0315)]  # the usual Newton-Schulz coefficients


class Optimiser:
    """Muon for a network's hidden matrices, and Adam for everything else."""

    def __init__(self, model: nn.Module, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.hidden: list[tuple[Tensor, Tensor]] = []  # each matrix, and its momentum
        other = []
        for name, value in model.named_parameters():
            if value.ndim > 1 and min(len(value), value[0].numel()) >= 16 and "bias" not in name:
                self.hidden.append((value, torch.zeros_like(value)))
            else:
                other.append(value)
        self.adam = torch.optim.Adam(other, betas=(0.9, 0.95))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move every parameter that has a gradient."""
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        for value, momentum in self.hidden:
            if value.grad is None:
                continue
            ahead = value.grad.lerp(momentum.lerp_(value.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
            update = zeropower_via_newtonschulz(ahead, 5, QUINTIC, dtype=self.dtype)
            size = 0.2 * max(ahead.shape) ** 0.5  # that of Adam's steps
            value.mul_(1 - rate * WEIGHT_DECAY).sub_(update.reshape(value.shape), alpha=rate * size)
