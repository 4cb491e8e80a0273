"""The ``nn`` backend."""

import numpy as np

from astro_nebula.classification.ensembles.ensemble import Ensemble
from astro_nebula.classification.ensembles.ratios import REQUIRED_LINES, log_ratios
from astro_nebula.classification.protocol import Prediction, Spectra
from astro_nebula.files import PathLike
from astro_nebula.weights import SHIPPED, load_weights


class NNClassifier:
    """The network of Belfiore et al. (2025): 20 members, trained on noisy models.

    Parameters
    ----------
    weights : path, optional
        A file from ``astro-nebula train classifier --backend nn``, in place of the shipped one.
    """

    required_lines: tuple[str, ...] = REQUIRED_LINES
    independent_rows = True

    def __init__(self, weights: PathLike | None = None) -> None:
        stored = load_weights(weights or SHIPPED / "nn.safetensors", "nn")
        self.ensemble = Ensemble(**stored.tensors)
        self.classes = tuple(stored.settings["classes"])
        self.noise = stored.settings["noise"]
        self.weights_digest = stored.digest

    def predict(self, spectra: Spectra) -> Prediction:
        """Average the members' probabilities."""
        ratios, flags = log_ratios(spectra)
        if self.noise:  # The networks have seen no line fainter than their training noise.
            np.maximum(ratios, np.log10(self.noise), out=ratios)
        return Prediction(self.ensemble.predict(ratios), flags)
