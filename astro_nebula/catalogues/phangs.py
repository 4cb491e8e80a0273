"""The PHANGS-MUSE catalogues on which Belfiore et al. (2025) tested their classifiers.

The VizieR identifiers and class columns come from other people's scripts, and have not been
checked against the service. So every loader takes a mapping, and lists the columns on failure.
"""

from collections.abc import Callable, Mapping

import numpy as np
from astropy.table import QTable
from numpy.typing import NDArray

from astro_nebula.catalogues.columns import class_names
from astro_nebula.catalogues.sources import read_catalogue
from astro_nebula.exceptions import InputError
from astro_nebula.files import PathLike
from astro_nebula.tables.columns import as_floats, as_text, find_column, list_names, require_column

type Columns = Mapping[str, str] | None
_LI_OBJECTS, _LI_CANDIDATES = 2233, 1067


def load_congiu(path: PathLike | None = None, *, columns: Columns = None) -> QTable:
    """Load the ionised nebulae of Congiu et al. (2023, A&A 672, A148).

    Their classes come from a Bayesian comparison with models, and are no ground truth.

    Parameters
    ----------
    path : path, optional
        A local copy. By default the catalogue is downloaded from VizieR.
    columns : dict, optional
        Our name for each column that is not recognised, as in
        ``{"hb": "FHb", "hb_err": "e_FHb", "true_label": "c"}``.

    Returns
    -------
    astropy.table.QTable
        The catalogue's own columns, with ``coord`` and ``true_label`` (``HII``, ``PN``, ``SNR``
        or ``unknown``).
    """
    return _label(_load(path or "vizier:J/A+A/672/A148", columns), "c class classification")


def load_scheuermann(path: PathLike | None = None, *, columns: Columns = None) -> QTable:
    """Load the PNe, and the SNRs that mimic them, of Scheuermann et al. (2022, MNRAS 511, 6087).

    It holds no fluxes, so match it to a catalogue that does. The arguments and the result are
    those of `load_congiu`.
    """
    return _label(_load(path or "vizier:J/MNRAS/511/6087/table2", columns), "type")


def load_li(path: PathLike | None = None, *, columns: Columns = None) -> QTable:
    """Load the supernova remnants of Li et al. (2024, A&A 690, A161).

    Of its 2,233 objects, the 1,166 that pass at least two of five diagnostics are labelled
    ``SNR``. The paper calls the others candidates, and they are labelled ``unknown``. The
    arguments and the result are those of `load_congiu`.
    """
    table = _load(path or "vizier:J/A+A/690/A161", columns)
    if not find_column(table, "true_label") and (sure := _sure_remnants(table)) is not None:
        table["true_label"] = np.where(sure, "SNR", "unknown")
    return _label(table, "class classification type sample status")


def _sure_remnants(table: QTable) -> NDArray[np.bool_] | None:
    """Return the rows with two diagnostics, or those that a column sets apart as the paper does."""
    if count := find_column(table, "ndiag ndiagnostics ncrit ncriteria"):
        return as_floats(table, count) >= 2
    for name in table.colnames if len(table) == _LI_OBJECTS else ():
        if name != "coord" and table[name].ndim == 1:
            _, rows, counts = np.unique(
                as_text(table, name), return_inverse=True, return_counts=True
            )
            if _LI_CANDIDATES in counts:
                return counts[rows] != _LI_CANDIDATES
    return None


PUBLISHED: dict[str, Callable[..., QTable]] = {
    "congiu": load_congiu,
    "scheuermann": load_scheuermann,
    "li": load_li,
}


def _load(source: PathLike, columns: Columns) -> QTable:
    table = read_catalogue(source)
    named = {ours: require_column(table, theirs) for ours, theirs in (columns or {}).items()}
    table.update({ours: table[theirs] for ours, theirs in named.items()})
    return table


def _label(table: QTable, usual_names: str) -> QTable:
    name = find_column(table, f"true_label {usual_names}")
    if name is None:
        raise InputError(
            "The catalogue's class column is not recognised. Name it with "
            f"columns={{'true_label': ...}}, from: {list_names(table.colnames)}."
        )
    classes = class_names(table, name)
    table["true_label"] = np.where(np.isin(classes, ["HII", "PN", "SNR"]), classes, "unknown")
    return table
