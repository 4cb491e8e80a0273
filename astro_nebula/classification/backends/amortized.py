"""The ``amortized`` backend."""

from dataclasses import replace

import numpy as np

from astro_nebula.classes import DIFFUSE_SHARE
from astro_nebula.classification.amortized.network import describe, run_network
from astro_nebula.classification.flags import ClassifyFlag
from astro_nebula.classification.priors import PriorChoice, Priors, fit_priors, sample_rows
from astro_nebula.classification.protocol import Prediction, Spectra
from astro_nebula.files import PathLike
from astro_nebula.spectroscopy.lines import Floats, Mask
from astro_nebula.threads import in_threads
from astro_nebula.weights import SHIPPED, load_weights


class AmortizedClassifier:
    """One network that reads errors, upper limits and gaps, with calibrated probabilities.

    Parameters
    ----------
    priors : "auto", "broad", dict or sequence
        By default, the priors are fitted to the table, and a few rows get the broad ones that are
        stored with the weights. ``"broad"`` gives those to every row, whatever its table. Or give
        the classes' shares. ``"estimate"`` is another name for ``"auto"``.
    weights : path, optional
        A file from ``astro-nebula train classifier``, in place of the shipped one.
    diffuse : bool
        Whether to offer the label ``DIG`` too, if the weights keep one for pixels. Stated `priors`
        are then the shares of all but the diffuse gas.
    """

    required_lines: tuple[str, ...] = ()

    def __init__(
        self, priors: PriorChoice = "auto", weights: PathLike | None = None, diffuse: bool = False
    ) -> None:
        stored = load_weights(weights or SHIPPED / "amortized.safetensors", "amortized", "numpy")
        settings, known = stored.settings, tuple(stored.settings["classes"])
        self.tensors, self.weights_digest = stored.tensors, stored.digest
        self.lines, self.threshold = tuple(settings["lines"]), settings["strangeness_threshold"]
        # A last class that has no stored prior is the diffuse gas.
        self.priors = Priors.chosen(priors, known[: len(settings["priors"])], settings["priors"])
        if diffuse and self.priors.classes != known:
            shares = np.append(self.priors.overall * (1 - DIFFUSE_SHARE), DIFFUSE_SHARE)
            self.priors = replace(self.priors, classes=known, overall=shares)
        self.classes, self.independent_rows = self.priors.classes, not self.priors.fitted
        # Version 1 of the format has one kind a class.
        owner = np.array(settings.get("kind_classes", range(len(known))))
        self.owner = owner[owner < len(self.classes)]
        self.mix = np.array(settings.get("kind_shares", np.ones(len(known))))[: len(self.owner)]

    def predict(self, spectra: Spectra) -> Prediction:
        """Fit the priors if need be, then weigh the network's answers by them."""
        priors = self.priors
        boost: Floats = np.ones(len(self.owner))
        if priors.fitted:
            sample = spectra[sample_rows(spectra)]
            odds, flags = self._odds(sample)
            trusted = flags == 0
            priors, boost = fit_priors(
                priors, sample[trusted], odds[:, trusted], self.owner, self.mix
            )
        to_classes = (boost * (self.owner == np.c_[: len(self.classes)])).astype(np.float32)

        def weigh(chunk: Spectra) -> tuple[np.ndarray, ...]:
            (odds, flags), shares = self._odds(chunk), priors.at(chunk)
            weighed = to_classes @ odds * shares
            total = np.where(flags == int(ClassifyFlag.MISSING_LINE), np.nan, weighed.sum(0))
            return weighed / total, flags, shares

        parts = in_threads(weigh, list(spectra.chunks()))
        probabilities, flags, shares = map(np.hstack, zip(*parts, strict=True))
        return Prediction(probabilities.T, flags, priors.settings(), shares.T)

    def _odds(self, spectra: Spectra) -> tuple[Floats, np.ndarray]:
        """Return the odds of the kinds on offer, ``(kinds, rows)``, and each row's flags."""
        odds, strangeness = run_network(self.tensors, describe(spectra, self.lines))
        # Hα and Hβ alone would only give the priors back.
        blank: Mask = np.ones(len(spectra), bool)
        for line in set(self.lines) - {"ha", "hb"}:
            blank &= np.isnan(spectra.flux[line])
        flags = ClassifyFlag.UNLIKE_MODELS.where((strangeness > self.threshold) & ~blank)
        return odds[: len(self.owner)], flags | ClassifyFlag.MISSING_LINE.where(blank)
