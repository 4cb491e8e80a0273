"""Record a training step as a CUDA graph, since launching its kernels takes most of its time."""

from collections.abc import Callable

import torch
from torch import Tensor

REHEARSALS = 3  # cuDNN chooses its kernels, and the optimiser makes its state, before the recording


class Replayed[Result]:
    """A function of tensors of fixed shapes. Each result is overwritten by the next."""

    def __init__(self, step: Callable[..., Result], generator: torch.Generator) -> None:
        self._step, self._calls = step, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self._graph.register_generator_state(generator)

    def __call__(self, *inputs: Tensor) -> Result:
        """Run the function."""
        self._calls += 1
        if self._calls <= REHEARSALS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream), torch.backends.cudnn.flags(True, benchmark=True):
                self._result = self._step(*inputs)
            torch.cuda.synchronize()
            return self._result
        if self._calls == REHEARSALS + 1:
            self._inputs = [tensor.clone() for tensor in inputs]
            with (
                torch.cuda.graph(self._graph, stream=self._stream),
                torch.backends.cudnn.flags(True, benchmark=True),
            ):
                self._result = self._step(*self._inputs)
        for recorded, tensor in zip(self._inputs, inputs, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
        return self._result
