"""Seeded random tensors."""

import math

import torch
from torch import Tensor


class Draws:
    """Random tensors from one seeded generator, with the same leading shape.

    Each method takes the trailing dimensions: after ``draw = Draws(...).each(8)``,
    ``draw.uniform(0, 1, 5)`` has shape ``(8, 5)``.
    """

    def __init__(self, generator: torch.Generator, shape: tuple[int, ...] = ()) -> None:
        self.generator = generator
        self.device = generator.device
        self.shape = shape

    @classmethod
    def seeded(cls, seed: int, device: torch.device | str = "cpu") -> "Draws":
        """Start a new stream."""
        return cls(torch.Generator(device).manual_seed(seed))

    def each(self, *shape: int) -> "Draws":
        """Return draws from the same stream, with more leading dimensions."""
        return Draws(self.generator, self.shape + shape)

    def _empty(self, shape: tuple[int, ...]) -> Tensor:
        return torch.empty(self.shape + shape, device=self.device)

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        """Draw evenly between two values."""
        return self._empty(shape).uniform_(low, high, generator=self.generator)

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        """Draw evenly in the logarithm."""
        return self.uniform(math.log(low), math.log(high), *shape).exp_()

    def normal(self, sigma: float, *shape: int) -> Tensor:
        """Draw from a Gaussian about zero."""
        return self._empty(shape).normal_(0, sigma, generator=self.generator)

    def chance(self, probability: float, *shape: int) -> Tensor:
        """Draw True with some probability."""
        return self.uniform(0, 1, *shape) < probability

    def sometimes(self, probability: float, low: float, high: float, *shape: int) -> Tensor:
        """Draw evenly in the logarithm with some probability, and otherwise 0."""
        return self.chance(probability, *shape) * self.log_uniform(low, high, *shape)

    def angle(self, *shape: int) -> Tensor:
        """Draw a direction, in radians."""
        return self.uniform(0, 2 * math.pi, *shape)
