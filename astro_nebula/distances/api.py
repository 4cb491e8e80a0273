"""`fit_pnlf`: from the magnitudes of a galaxy's PNe to its distance."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import QTable

from astro_nebula.distances.function import CUTOFF, fit_cutoff
from astro_nebula.distances.results import PNLFFit
from astro_nebula.distances.sample import completeness_limit, planetary_nebulae
from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.tables import read_table

_EXTINCTION = 3.47  # A(5007) / E(B-V)
_FEWEST, _FEW = 3, 10
_OUTLIER_SIGMA, _OUTLIER_SHIFT = 2.5, 0.1  # It moves the modulus by more than both.


def fit_pnlf(
    nebulae: Any, *, limit: Any = None, ebv: Any = 0.0, m_star: Any = CUTOFF, seed: int = 0
) -> PNLFFit:
    """Find a galaxy's distance from the luminosity function of its PNe, by maximum likelihood.

    Parameters
    ----------
    nebulae : result, table, path or array_like
        The result of `~astro_nebula.classify_regions` or of an [O III] `~astro_nebula.detect`, a
        table with ``m5007`` and perhaps ``m5007_err``, or the magnitudes alone. Rows that are
        resolved, or labelled as anything but a PN, are left out.
    limit : float or astropy.units.Quantity, optional
        The magnitude down to which the sample is complete. By default it is where a result
        recovers 80% as many planted points as at the bright end, or where a table's counts turn
        over.
    ebv : float or astropy.units.Quantity
        The foreground E(B-V).
    m_star : float or astropy.units.Quantity
        The absolute magnitude of the cutoff.
    seed : int
        Chooses where points are planted.

    Returns
    -------
    PNLFFit

    Warns
    -----
    NebulaWarning
        If one over-luminous object moves the answer, or if fewer than ten PNe are fitted.

    Examples
    --------
    >>> import numpy as np
    >>> m5007 = 25.6 + 1.4 * np.linspace(0, 1, 60) ** 0.7
    >>> print(f"{fit_pnlf(m5007, limit=27, ebv=0.02).distance:.1f}")
    9.9 Mpc
    """
    ebv, m_star = _magnitude(ebv, "ebv", 0, 5), _magnitude(m_star, "m_star", -6, -3)
    is_array = np.ndim(nebulae) == 1 if isinstance(nebulae, list | tuple | np.ndarray) else False
    table = read_table(
        {"m5007": nebulae} if is_array and not np.asarray(nebulae).dtype.names else nebulae
    )
    rows, magnitudes, errors = planetary_nebulae(table)
    _check_count(len(rows), "have a magnitude")
    if limit is None:
        limit, source, shares = completeness_limit(nebulae, magnitudes, seed)
    else:
        limit, source, shares = _magnitude(limit, "limit", 5, 40), "given", None
    sample = QTable({"row": rows, "m5007": magnitudes * u.mag, "m5007_err": errors * u.mag})
    sample.meta = {"ebv": str(ebv), "m_star": str(m_star)}

    def fit(used: np.ndarray) -> PNLFFit:
        cutoff = fit_cutoff(magnitudes[used], errors[used], limit)
        moduli = (np.array(cutoff) - m_star - _EXTINCTION * ebv) * u.mag
        own = sample.copy()
        own["used"] = used
        return PNLFFit(
            moduli[0], moduli[1:], cutoff.best * u.mag, limit * u.mag, source, shares, own
        )

    used = magnitudes <= limit
    _check_count(used.sum(), f"are brighter than the limit of {limit:.2f}")
    if used.sum() < _FEW:
        message = f"Only {used.sum()} PNe are fitted. So few tend to give too great a distance."
        warnings.warn(message, NebulaWarning, stacklevel=2)
    whole, others = fit(used), used & (np.arange(len(rows)) != magnitudes.argmin())
    if others.sum() >= _FEW:
        rest = fit(others)
        shift = (rest.distance_modulus - whole.distance_modulus).value
        if shift > max(_OUTLIER_SHIFT, _OUTLIER_SIGMA * rest.distance_modulus_err.value):
            whole = replace(whole, outlier=int(rows[magnitudes.argmin()]), without_outlier=rest)
            warnings.warn(whole.doubt, NebulaWarning, stacklevel=2)
    return whole


def _magnitude(value: Any, name: str, low: float, high: float) -> float:
    try:
        number = float(u.Quantity(value, u.mag).value)
    except TypeError, ValueError:
        number = np.nan
    if not low <= number <= high:
        raise InputError(f"{name} is {value}. Give a number of magnitudes from {low} to {high}.")
    return number


def _check_count(count: int, which: str) -> None:
    if count < _FEWEST:
        raise InputError(
            f"{count} PNe {which}, and a fit needs {_FEWEST}. Check the labels and the limit."
        )
