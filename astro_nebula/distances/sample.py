"""Choose the PNe of a table, and the magnitude down to which they are all there."""

import warnings
from typing import Any

import numpy as np
from astropy.table import QTable

from astro_nebula.catalogues.columns import class_names
from astro_nebula.classes import UNKNOWN
from astro_nebula.classification.flags import ClassifyFlag
from astro_nebula.distances.function import LEAST_ERROR
from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.spectroscopy.evidence import add_m5007
from astro_nebula.spectroscopy.lines import Floats
from astro_nebula.tables.columns import as_text, find_column, list_names
from astro_nebula.tables.values import stored_numbers

_MAGNITUDE = "m5007 mag5007 m5007mag moiii moiii5007 magoiii oiiimag"
_POSSIBLE = 5, 40  # Anything else stands for a blank, or is an absolute magnitude.
_COMPLETE = 0.8  # of the share that is recovered at the bright end
_KERNEL = 0.25  # magnitudes


def planetary_nebulae(table: QTable) -> tuple[np.ndarray, Floats, Floats]:
    """Return the rows that are PNe with a magnitude, those magnitudes, and their errors."""
    if find_column(table, _MAGNITUDE) is None:
        add_m5007(table)
    if (name := find_column(table, _MAGNITUDE)) is None:
        raise InputError(
            f"Found no m5007 among the columns: {list_names(table.colnames)}. Name the magnitudes "
            "so, or measure [O III] in calibrated data."
        )
    magnitudes, errors, is_limit = stored_numbers(table, name)
    spellings = "{0}err {0}error {0}errmag e{0} d{0} err{0} {0}sig sig{0} err error"
    if beside := find_column(table, spellings.format(name.split()[0].replace("(", ""))):
        errors = stored_numbers(table, beside).value
    known = errors[errors > 0]
    errors = np.where(errors > 0, errors, np.median(known) if known.size else 0)

    chosen = np.isfinite(magnitudes) & ~is_limit
    label = find_column(table, "label class")
    if label and (as_text(table, label) != UNKNOWN).any():
        chosen &= class_names(table, label) == "PN"
        if "flags" in table.colnames and "p_pn" in table.colnames:
            chosen &= np.asarray(table["flags"]) & int(ClassifyFlag.LIKELY_GALAXY) == 0
    if "kind" in table.colnames:  # At a galaxy's distance, what is resolved is no PN, or a blend.
        chosen &= ~np.isin(as_text(table, "kind"), ["resolved", "field", "nebula"])
    if (odd := chosen & ~((magnitudes > _POSSIBLE[0]) & (magnitudes < _POSSIBLE[1]))).any():
        message = f"{odd.sum()} values of {name}, such as {magnitudes[odd][0]:g}, are left out."
        warnings.warn(f"{message} They are no apparent magnitudes.", NebulaWarning, stacklevel=3)
    rows = np.flatnonzero(chosen & ~odd)
    return rows, magnitudes[rows], np.maximum(errors[rows], LEAST_ERROR)


def completeness_limit(source: Any, magnitudes: Floats, seed: int) -> tuple[float, str, Any]:
    """Return a limit, how it was reached, and the share recovered at each magnitude if known."""
    trials = np.arange(magnitudes.min() - 0.5, magnitudes.max() + 2, 0.02)
    recover = getattr(source, "recovered_points", None)
    shares = recover(trials, seed=seed) if recover else None
    if (
        shares is not None
        and (complete := shares >= _COMPLETE * shares.max()).any()
        and shares.any()
    ):
        return float(trials[complete][-1]), "injection", QTable({"m5007": trials, "share": shares})
    # The function rises all the way, so the counts turn over where the search begins to fail.
    counts = np.histogram(magnitudes, np.append(trials, [np.inf]))[0]
    density = np.exp(-0.5 * (np.subtract.outer(trials, trials) / _KERNEL) ** 2) @ counts
    return float(max(trials[density.argmax()], np.median(magnitudes))), "turnover", None
