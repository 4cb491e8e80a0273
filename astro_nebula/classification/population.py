"""How common each packaged model is in nature.

Grids sample their parameters evenly, which nebulae do not. These weights are broad, so that no
model is ruled out, and come from what is known of each class rather than from a fit.
"""

from collections.abc import Callable

import numpy as np
from astropy.table import Table

from astro_nebula.classification.lines import Floats


def _within(values: Floats, low: float | Floats, high: float | Floats, edge: float) -> Floats:
    """Return 1 between two bounds, falling outside them as a Gaussian of width `edge`."""
    values = np.asarray(values)
    return np.exp(-0.5 * ((values - np.clip(values, low, high)) / edge) ** 2)


def _hii_abundance_and_ionisation(grid: Table) -> Floats:
    # Metal-poor regions are more highly ionised (Pérez-Montero 2014).
    oxygen = np.asarray(grid["oxygen_12logOH"])
    typical_u = -2.6 - 0.6 * (oxygen - 8.0)
    ionisation = _within(grid["log_ionization_parameter"], typical_u - 0.3, typical_u + 0.3, 0.35)
    return ionisation * _within(oxygen, 7.7, 8.8, 0.2)


def _hii_cloudy(grid: Table) -> Floats:
    # Nearly all have densities of a few hundred cm⁻³ or less, and reach their ionisation front.
    depth = np.asarray(grid["hbeta_fraction"]) ** 8 * np.where(grid["matter_bounded"], 1, 4)
    density = 0.1 + _within(grid["log_density_cm3"], 1, 2.5, 0.4)
    return _hii_abundance_and_ionisation(grid) * depth * density


def _hii_mappings(grid: Table) -> Floats:
    pressure = _within(grid["log_pressure_over_k"], 4.2, 6.6, 0.5)
    return _hii_abundance_and_ionisation(grid) * pressure


def _pn_cloudy(grid: Table) -> Floats:
    # Clumps and dense waists give most an ionisation front. The grid's shallow cuts have none.
    front = np.where(grid["matter_bounded"], 0.25 * np.asarray(grid["mass_fraction"]) ** 2, 1)
    return front * (0.1 + _within(grid["log_N_over_O"], -1.0, 0.1, 0.2))


def _snr_allen(grid: Table) -> Floats:
    # The library has many more solar models than others, and remnants are optically bright
    # mostly once their shocks have slowed to a few hundred km/s.
    _, abundance, counts = np.unique(grid["abundance_set"], return_inverse=True, return_counts=True)
    return 1 / np.sqrt(counts[abundance]) / np.asarray(grid["shock_velocity_kms"])


#: The packaged grids of each class, with the function that weights each one's rows.
PACKAGED: dict[str, dict[str, Callable[[Table], Floats]]] = {
    "HII": {"hii_cloudy": _hii_cloudy, "hii_mappings5": _hii_mappings},
    "PN": {"pn_cloudy": _pn_cloudy},
    "SNR": {"snr_allen2008": _snr_allen},
}
