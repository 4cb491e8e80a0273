"""Join the labels of follow-up spectra to the catalogue that their targets came from."""

import warnings
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import QTable

from astro_nebula.catalogues.matching import DEFAULT_RADIUS, as_radius, nearest
from astro_nebula.catalogues.positions import find_positions
from astro_nebula.classification.results import classes_of, probability_column
from astro_nebula.exceptions import NebulaWarning
from astro_nebula.tables import read_table
from astro_nebula.tables.columns import add_results, as_text, find_column, list_names


def join_labels(
    catalogue: Any, classified: Any, *, radius: u.Quantity | str = DEFAULT_RADIUS
) -> QTable:
    """Give a catalogue's objects the labels of their spectra.

    Parameters
    ----------
    catalogue : table, result or path
        The candidates, such as a survey's ``catalogue.ecsv``. It is left unchanged.
    classified : table, result or path
        What `~astro_nebula.classify` made of the spectra. A spectrum belongs to the object whose
        ``id`` or ``name`` is its own ``name``, less any file ending, or else to the nearest one.
    radius : astropy.units.Quantity or str
        The farthest that a spectrum may lie from its object.

    Returns
    -------
    astropy.table.QTable
        Every row of `catalogue`, with ``spectrum_name``, ``spectrum_label``, ``spectrum_flags`` and
        probabilities such as ``spectrum_p_pn``. An object with no spectrum has empty text, 0 and
        NaN. Of several spectra, the one with the surest label counts.

    Examples
    --------
    >>> from astro_nebula import classify
    >>> lines = {"name": ["b.fits"], "hb": [100], "oiii5007": [1150], "nii6584": [95]}
    >>> join_labels({"id": ["a", "b"]}, classify(lines))["spectrum_label"].tolist()
    ['', 'PN']
    """
    table, spectra, radius = read_table(catalogue).copy(), read_table(classified), as_radius(radius)
    chances = {probability_column(c): spectra[probability_column(c)] for c in classes_of(spectra)}
    names = as_text(spectra, find_column(spectra, "name place id"))
    rows = np.full(len(spectra), -1)
    here, there = find_positions(spectra), find_positions(table)
    if here is not None and there is not None:
        rows = nearest(here, there, radius)[0]
    # Two tables that each count their own rows share ids by chance.
    for column in filter(None, (find_column(table, key) for key in ("name", "id"))):
        known = {name.lower(): row for row, name in enumerate(as_text(table, column)) if name}
        for index, name in enumerate(names if find_column(spectra, "name place") else ()):
            words = name.lower().split(".")
            stems = (".".join(words[:count]) for count in range(len(words), 0, -1))
            rows[index] = next((known[stem] for stem in stems if stem in known), rows[index])
    if (lost := rows < 0).any():
        warnings.warn(
            f"{lost.sum()} spectra belong to no object, by name or within {radius}: "
            f"{list_names(names[lost].tolist(), 5)}. Name each file after its object's id.",
            NebulaWarning,
            stacklevel=2,
        )

    order = np.argsort(
        np.nan_to_num(np.max([np.ma.filled(p, np.nan) for p in chances.values()], 0))
    )
    own = np.full(len(table) + 1, -1)
    own[rows[order]] = order
    columns: dict[str, Any] = {"name": (names, ""), "label": (as_text(spectra, "label"), "")}
    columns |= {name: (np.ma.filled(values, np.nan), np.nan) for name, values in chances.items()}
    columns["flags"] = np.asarray(spectra["flags"]), 0
    padded = {name: np.append(values, [blank]) for name, (values, blank) in columns.items()}
    add_results(table, {f"spectrum_{name}": values[own[:-1]] for name, values in padded.items()})
    return table
