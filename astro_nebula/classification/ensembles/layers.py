"""Layers that train a whole ensemble at once, each with its own backward pass.

Activations have the shape ``(members, features, rows)``. The members are so small that autograd's
bookkeeping would cost about as much as their arithmetic, so the gradients are written out here.
"""

import math

import torch
from torch import Tensor

_LOG2_E = math.log2(math.e)


def elu(x: Tensor) -> Tensor:
    """Return the exponential linear unit, many times faster than torch's own does on a CPU."""
    curve = (x * _LOG2_E).clamp_(-100, 0).exp2_().sub_(1)
    return torch.maximum(curve, x, out=curve)


class Layer:
    """A step of a network. `backward` sets ``grad`` on the parameters and passes the rest on."""

    parameters: tuple[Tensor, ...] = ()

    def forward(self, x: Tensor) -> Tensor:
        """Return the output, and keep what `backward` needs."""
        raise NotImplementedError

    def backward(self, gradient: Tensor) -> Tensor:
        """Turn the loss's gradient at the output into its gradient at the input."""
        raise NotImplementedError


class Dense(Layer):
    """A fully connected layer, which starts from He's normal distribution."""

    def __init__(self, members: int, inputs: int, outputs: int, rng: torch.Generator) -> None:
        self.weight = torch.randn(members, outputs, inputs, generator=rng) * math.sqrt(2 / inputs)
        self.bias = torch.zeros(members, outputs, 1)
        self.parameters = self.weight, self.bias

    def forward(self, x: Tensor) -> Tensor:  # noqa: D102
        self.input = x
        return torch.baddbmm(self.bias, self.weight, x)

    def backward(self, gradient: Tensor) -> Tensor:  # noqa: D102
        self.weight.grad = torch.bmm(gradient, self.input.mT)
        self.bias.grad = gradient.sum(2, keepdim=True)
        return torch.bmm(self.weight.mT, gradient)


class ELU(Layer):
    """The exponential linear unit."""

    def forward(self, x: Tensor) -> Tensor:  # noqa: D102
        self.output = elu(x)
        return self.output

    def backward(self, gradient: Tensor) -> Tensor:  # noqa: D102
        return torch.ops.aten.elu_backward(gradient, 1, 1, 1, True, self.output)


class Dropout(Layer):
    """Dropout. Each mask is a random stretch of one long draw, since drawing is slow."""

    def __init__(self, rate: float, size: int, rng: torch.Generator) -> None:
        self.draws = (torch.rand(2 * size + 65_536, generator=rng) >= rate) / (1 - rate)
        self.rng = rng

    def forward(self, x: Tensor) -> Tensor:  # noqa: D102
        start = int(torch.randint(len(self.draws) - x.numel(), (), generator=self.rng))
        self.mask = self.draws[start : start + x.numel()].view_as(x)
        return x * self.mask

    def backward(self, gradient: Tensor) -> Tensor:  # noqa: D102
        return gradient * self.mask


class BatchNorm(Layer):
    """Batch normalisation, with Keras's constants.

    The rows form `domains` equal blocks. Each block is normalised by its own statistics, and all
    share the scale, the shift and the running averages, as they do in ADAPT.
    """

    EPSILON, MOMENTUM = 1e-3, 0.99

    def __init__(self, members: int, features: int, domains: int) -> None:
        self.scale, self.shift = torch.ones(members * features), torch.zeros(members * features)
        self.parameters = self.scale, self.shift
        self.members, self.domains, self.channels = members, domains, members * features * domains
        self.mean, self.variance = torch.zeros(self.channels), torch.ones(self.channels)
        self.spread = torch.arange(members * features).repeat_interleave(domains)
        self.steps = 0

    def forward(self, x: Tensor) -> Tensor:  # noqa: D102
        # Group normalisation of one sample, a channel to a group, is the same sum done faster.
        self.sizes = 1, self.channels, x.numel() // self.channels, self.channels
        self.input, self.spread_scale = x.view(self.sizes[:3]), self.scale.take(self.spread)
        output, *self.moments = torch.native_group_norm(
            self.input, self.spread_scale, self.shift.take(self.spread), *self.sizes, self.EPSILON
        )
        self.steps += 1
        rate = max(1 / self.steps, 1 - self.MOMENTUM**self.domains)
        self.mean.lerp_(self.moments[0][0], rate)
        self.variance.lerp_(self.moments[1][0] ** -2, rate)  # includes EPSILON
        return output.view_as(x)

    def backward(self, gradient: Tensor) -> Tensor:  # noqa: D102
        back, scale, shift = torch.ops.aten.native_group_norm_backward(
            gradient.view_as(self.input),
            self.input,
            *self.moments,
            self.spread_scale,
            *self.sizes,
            (True, True, True),
        )
        self.scale.grad = scale.view(-1, self.domains).sum(1)
        self.shift.grad = shift.view(-1, self.domains).sum(1)
        return back.view_as(gradient)

    def frozen(self) -> tuple[Tensor, Tensor]:
        """Return the factor and offset, ``(members, features, 1)``, that stand for it in use."""
        mean, variance = (x.view(-1, self.domains).mean(1) for x in (self.mean, self.variance))
        factor = self.scale * variance.rsqrt()
        offset = self.shift - mean * factor
        return factor.view(self.members, -1, 1), offset.view(self.members, -1, 1)


class Stack(Layer):
    """Layers in sequence."""

    def __init__(self, *layers: Layer) -> None:
        self.layers = layers
        self.parameters = tuple(tensor for layer in layers for tensor in layer.parameters)

    def forward(self, x: Tensor) -> Tensor:  # noqa: D102
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, gradient: Tensor) -> Tensor:  # noqa: D102
        for layer in reversed(self.layers):
            gradient = layer.backward(gradient)
        return gradient
