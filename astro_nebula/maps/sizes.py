"""Weigh a nebula's size: in another galaxy a PN is a point, and other nebulae often are not."""

import numpy as np
from astropy import units as u
from astropy.table import QTable
from scipy import stats

from astro_nebula.classification.results import labels_of, probability_column

# H II regions and SNRs share one broad law, so size never decides between those two.
_FWHM_PC = {"PN": (0.3, 0.4), "HII": (30, 0.4), "SNR": (30, 0.4)}  # Median, and scatter in dex.
_SEEING_ERROR = 0.1
_BLENDS = 0.02  # The chance that a neighbour or a wrong seeing spoils a width.
_QUANTILES = stats.norm.ppf((np.arange(200) + 0.5) / 200)


def weigh_sizes(table: QTable, classes: tuple[str, ...], seeing: float, pixel: u.Quantity) -> bool:
    """Update a classified table's probabilities and labels by its ``fwhm_pix``, in place.

    `seeing` is in pixels, and `pixel` is the length that one spans at the galaxy. Returns False,
    and changes nothing, if the backend has a class whose size is not known.
    """
    if not _FWHM_PC.keys() >= set(classes):
        return False
    width = np.log(np.asarray(table["fwhm_pix"]))[:, None]
    error = np.hypot(_SEEING_ERROR, 1.5 / np.asarray(table["peak_snr"]))[:, None]
    weighed = []
    for name in classes:
        median, scatter = _FWHM_PC[name]
        sizes = median * 10 ** (scatter * _QUANTILES) / pixel.to_value(u.pc)
        likelihood = stats.norm.pdf(width, np.log(np.hypot(seeing, sizes)), error).mean(axis=1)
        weighed.append(np.asarray(table[probability_column(name)]) * (likelihood + _BLENDS))
    probabilities = weighed / np.sum(weighed, axis=0)
    for name, values in zip(classes, probabilities, strict=True):
        table[probability_column(name)][:] = values
    table["label"][:] = labels_of(probabilities.T, classes)
    return True
