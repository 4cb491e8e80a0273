"""Leave out the row of sums that a spreadsheet may have beneath its data."""

import re
import warnings

import numpy as np
import pyarrow as pa

from astro_nebula.exceptions import NebulaWarning
from astro_nebula.tables.cells import type_columns

_ROUNDING = 0.002  # Of a column's sum, since the cells were saved with fewer digits than it used.


def ends_in_total(columns: dict[str, pa.ChunkedArray]) -> bool:
    """Tell whether the last of several rows starts with a word such as "Total"."""
    first = next(iter(columns.values()))
    label = str(first[-1]).strip().lower() if len(first) > 1 else ""
    return bool(re.fullmatch(r"(grand )?totals?:?|sum:?", label))


def type_without_totals(columns: dict[str, pa.ChunkedArray], separator: str, name: str) -> None:
    """Do what `type_columns` does, and remove the last row if its numbers are the others' sums.

    Otherwise it is kept, since the light of a whole galaxy is a spectrum too.
    """
    first, labels = next(iter(columns.items()))
    type_columns(columns, separator)
    numeric = (cells for cells in columns.values() if cells.type in (pa.int64(), pa.float64()))
    totals = [_ends_in_sum(cells) for cells in numeric if cells[-1].is_valid]
    if is_sum := bool(totals) and all(totals):
        columns[first] = labels  # Without the word, they may be numbers.
        columns.update({column: cells[:-1] for column, cells in columns.items()})
        retyped = {first: columns[first]}
        type_columns(retyped, separator)
        columns.update(retyped)
    fate = "is the others' sum, and is left out" if is_sum else "is no plain sum, and is kept"
    warnings.warn(f"The row of totals in {name} {fate}.", NebulaWarning, stacklevel=2)


def _ends_in_sum(cells: pa.ChunkedArray) -> bool:
    values = np.nan_to_num(cells.to_numpy().astype(float))
    return bool(abs(values[-1] - values[:-1].sum()) <= _ROUNDING * abs(values[:-1]).sum())
