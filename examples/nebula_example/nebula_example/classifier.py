"""A classifier backend."""

import numpy as np
from scipy.special import expit

from astro_nebula.classification.lines import CASE_B
from astro_nebula.classification.protocol import Prediction, Spectra


class SoftCuts:
    """Two cuts with soft edges: strong [S II] is an SNR, and else strong [O III] is a PN.

    Parameters
    ----------
    width : float
        How soft the edges are, in dex.
    """

    classes = ("HII", "PN", "SNR")
    required_lines = ("oiii5007", "sii_sum")
    independent_rows = True
    weights_digest = ""

    def __init__(self, width: float = 0.08) -> None:
        self.width = width

    def predict(self, spectra: Spectra) -> Prediction:
        """Return each row's probabilities. Fluxes come dereddened, in units of Hβ."""
        # Noise can make a flux negative, so none counts as less than its error.
        oiii, sii = (np.maximum(spectra.flux[n], spectra.error[n]) for n in self.required_lines)
        shocked = expit(np.log10(sii / CASE_B / 0.4) / self.width)
        excited = expit(np.log10(oiii / 4) / self.width)
        columns = (1 - shocked) * (1 - excited), (1 - shocked) * excited, shocked
        return Prediction(np.stack(columns, axis=1), settings={"width": self.width})
