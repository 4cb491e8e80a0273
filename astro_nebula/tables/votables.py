"""Read and write VOTables, with a table's ``meta`` in INFO elements."""

import re
import warnings
from pathlib import Path

from astropy.io import votable
from astropy.io.votable.exceptions import VOWarning
from astropy.io.votable.tree import Info
from astropy.table import MaskedColumn, Table

from astro_nebula.exceptions import InputError
from astro_nebula.tables.flatten import flatten, restore_coordinates
from astro_nebula.tables.limits import check_size

# The types that VOTable lacks, and one that holds each.
_WIDER = {"H": "i4", "I": "i8", "L": "U20", "Q": "U20", "e": "f4"}


def read_votable(path: Path, choice: str | None, head: bytes) -> Table:
    """Read the table that `choice` names or numbers from 1, or else the file's only table."""
    if rows := re.search(rb"<TABLE [^>]*nrows=.(\d+)", head):
        check_size("the table", rows=int(rows[1]))
    tables = list(votable.parse(str(path), verify="ignore").iter_tables())
    if not tables:
        raise InputError("it holds no table. If a query made it, that query failed or was empty.")
    chosen = [t for index, t in enumerate(tables, 1) if choice in (None, str(index), t.name)]
    if len(chosen) != 1:
        listing = ", ".join(f"{index} {t.name}" for index, t in enumerate(tables, 1))
        raise InputError(f"its tables are {listing}. Name one, as in '{path.name}[1]'.")
    table = chosen[0].to_table(use_names_over_ids=True)
    table.meta.update({info.name: info.value for info in chosen[0].infos})
    for name, column in list(table.columns.items()):
        if column.dtype == object and all(isinstance(cell, str) for cell in column.data.data):
            table[name] = column = column.astype(str)
        if isinstance(column, MaskedColumn) and not column.mask.any():
            table[name] = column.filled()
    return restore_coordinates(table)


def write_votable(table: Table, path: Path) -> None:
    """Write a VOTable that any VO tool reads."""
    table = flatten(table)
    meta, table.meta = table.meta, {}
    for name, column in list(table.columns.items()):
        if column.dtype.char in _WIDER:
            table[name] = column.astype(_WIDER[column.dtype.char])
    # These warn that a name is no XML identifier, or that a unit such as erg is out of favour.
    with warnings.catch_warnings(action="ignore", category=VOWarning):
        warnings.filterwarnings("ignore", ".*deprecated in the VOUnit standard")
        document = votable.from_table(table)
        document.get_first_table().infos.extend(
            Info(ID=f"meta{index}", name=str(key), value=str(value))
            for index, (key, value) in enumerate(meta.items())
        )
        document.to_xml(str(path))
