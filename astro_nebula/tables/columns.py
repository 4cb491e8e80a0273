"""Find a table's columns by name, read their cells, and add to them."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from astro_nebula.exceptions import InputError


def find_column(table: Table, names: str) -> str | None:
    """Return the first of the space-separated `names` in `table`, ignoring case and punctuation."""
    spelt = {plain_name(name): name for name in reversed(table.colnames)}
    return next((spelt[name] for name in map(plain_name, names.split()) if name in spelt), None)


def named_column(table: Table, name: str) -> str | None:
    """Return the column that a user named, in whatever case and punctuation the table has it."""
    return name if name in table.colnames else find_column(table, plain_name(name))


def require_column(table: Table, name: str) -> str:
    """Return `named_column`, or refuse the name."""
    if (found := named_column(table, name)) is None:
        raise InputError(f"There is no column {name!r}. Choose from: {list_names(table.colnames)}.")
    return found


def plain_name(name: str) -> str:
    """Return a name's letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def list_names(names: list[str], most: int = 60) -> str:
    """Join names for a message, cutting a very long list short."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def split_mask(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the bare values and the mask of any kind of column."""
    values = np.asarray(getattr(column, "unmasked", column))
    return values, np.broadcast_to(getattr(column, "mask", False), values.shape)


def as_text(table: Table, name: str | None) -> NDArray[np.str_]:
    """Return a column as stripped text, which is empty where it is masked or absent."""
    if name is None:
        return np.full(len(table), "")
    values, mask = split_mask(table[name])
    text = np.strings.strip(values.astype(str))
    return np.where(mask | np.isin(text, ["nan", "None"]), "", text)


def as_floats(table: Table, name: str, *, strict: bool = True) -> NDArray[np.float64]:
    """Return a column as floats, NaN where it is empty. Words are refused if `strict`, or NaN."""
    values, mask = split_mask(table[name])
    if values.dtype.kind in "fiu":
        return np.where(mask, np.nan, values.astype(float))
    import pandas as pd  # Slow to import, and few tables hold their numbers as text.

    text = as_text(table, name)
    numbers = np.array(pd.to_numeric(text, errors="coerce"), float)
    if strict and (words := np.flatnonzero(np.isnan(numbers) & (text != ""))).size:
        raise not_a_number(name, words[0], text)
    return numbers


def not_a_number(name: str, row: int, text: NDArray[np.str_]) -> InputError:
    """Return the error for a cell, counted from 0, that should hold a number."""
    return InputError(
        f"Row {row + 1} of column {name} holds {str(text[row])!r}, which is not a number. "
        "Correct it, or leave the cell empty."
    )


def add_results(table: Table, columns: Mapping[str, Any]) -> None:
    """Append columns in place. One of the user's own with such a name is kept as ``name_input``."""
    for name, values in columns.items():
        # FITS does not tell upper case from lower.
        for own in [own for own in table.colnames if own.lower() == name]:
            kept = f"{own}_input"
            while kept.lower() in map(str.lower, table.colnames):
                kept += "_input"
            table.rename_column(own, kept)
        table.add_column(values, name=name, copy=False)
