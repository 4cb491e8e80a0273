"""The paper's NN and DANN while they train: the networks, their losses and one step."""

import torch
from torch import Tensor

from astro_nebula.classification.ensembles.ensemble import Ensemble
from astro_nebula.classification.ensembles.layers import (
    ELU,
    BatchNorm,
    Dense,
    Dropout,
    Layer,
    Stack,
)

BATCH = 128
WIDTH = 10
DROPOUT = 0.2


class Networks:
    """An ensemble of classifiers, with a domain discriminator each if `strength` (λ) is given.

    Following ADAPT, the discriminator's loss is the sum of its two domains' means, and λ scales
    only the reversed gradient that reaches the encoder.
    """

    def __init__(
        self,
        members: int,
        inputs: int,
        classes: int,
        rng: torch.Generator,
        strength: float | None = None,
        safe: bool = False,
    ) -> None:
        adversarial = strength is not None
        # Normalising each domain by itself would already force their class shares together.
        domains = 2 if adversarial and not safe else 1

        def hidden_layers(inputs: int) -> list[Layer]:
            dropout = [Dropout(DROPOUT, members * WIDTH * 2 * BATCH, rng)] if adversarial else []
            return [
                BatchNorm(members, inputs, domains),
                *(Dense(members, inputs, WIDTH, rng), ELU(), BatchNorm(members, WIDTH, domains)),
                *dropout,
                *(Dense(members, WIDTH, WIDTH, rng), ELU(), BatchNorm(members, WIDTH, domains)),
            ]

        self.strength, self.safe = strength, safe
        self.encoder = Stack(*hidden_layers(inputs))
        self.head = Dense(members, WIDTH, classes, rng)
        self.parameters = self.encoder.parameters + self.head.parameters
        if adversarial:
            self.discriminator = Stack(*hidden_layers(WIDTH), Dense(members, WIDTH, 1, rng))
            self.parameters += self.discriminator.parameters

    def backpropagate(self, x: Tensor, truth: Tensor, weight: Tensor | None = None) -> None:
        """Set the parameters' gradients from one batch.

        Parameters
        ----------
        x : Tensor
            ``(members, inputs, rows)``: `BATCH` source rows, then as many target rows for a DANN.
        truth : Tensor
            The source rows' classes, one-hot, ``(members, classes, BATCH)``.
        weight : Tensor, optional
            The source rows' weights in the discriminator's loss, ``(members, 1, BATCH)``.
        """
        embedding = self.encoder.forward(x)
        probabilities = self.head.forward(embedding[..., :BATCH]).softmax(1)
        gradient = self.head.backward(probabilities.sub_(truth).div_(BATCH))
        if self.strength is not None:
            error = self.discriminator.forward(embedding).sigmoid_()  # the chance of "source"
            error[..., :BATCH] -= 1
            if weight is not None:
                error[..., :BATCH] *= weight
            reversed_gradient = self.discriminator.backward(error.div_(BATCH)).mul_(-self.strength)
            reversed_gradient[..., :BATCH] += gradient
            gradient = reversed_gradient
        self.encoder.backward(gradient)

    def freeze(self) -> Ensemble:
        """Return the classifiers as they stand, ready for use."""
        layers = (*self.encoder.layers, self.head)
        norms = [layer.frozen() for layer in layers if isinstance(layer, BatchNorm)]
        denses = [layer for layer in layers if isinstance(layer, Dense)]
        folded = []
        for (factor, offset), dense in zip(norms, denses, strict=True):
            folded += [dense.weight * factor.mT, dense.bias + dense.weight @ offset]
        unknown_loss = torch.full((len(self.head.bias),), torch.inf)
        return Ensemble(*[*folded, *norms[-1], unknown_loss])
