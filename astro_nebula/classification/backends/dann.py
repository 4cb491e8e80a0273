"""The ``dann`` backend."""

import numpy as np

from astro_nebula.classification.grids import load_grids
from astro_nebula.classification.protocol import Prediction, Spectra
from astro_nebula.classification.ratios import REQUIRED_LINES, log_ratios
from astro_nebula.classification.training import paper_sets, train_ensemble


class DANNClassifier:
    """The domain-adversarial network of Belfiore et al. (2025), adapted to the table in hand."""

    required_lines: tuple[str, ...] = REQUIRED_LINES
    independent_rows = False
    weights_digest = ""

    def __init__(self, safe: bool = True, seed: int = 0, progress: bool = True) -> None:
        self.grids = load_grids()
        self.classes = self.grids.classes
        self.safe, self.seed, self.progress = safe, seed, progress

    def predict(self, spectra: Spectra) -> Prediction:
        """Train on the models and the table together, then classify the table."""
        ratios, flags = log_ratios(spectra)
        train, validation, _ = paper_sets(self.grids, seed=self.seed)
        target = np.unique(ratios, axis=0)
        ensemble = train_ensemble(
            train,
            validation,
            target,
            safe=self.safe,
            learning_rate=1e-3,
            max_epochs=30,
            seed=self.seed,
            progress=self.progress,
        )
        return Prediction(ensemble.predict(ratios), flags)
