"""Read exports of the Mexican Million Models database (Morisset et al. 2015)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.table import QTable

from astro_nebula.classification.columns import extract_lines
from astro_nebula.exceptions import InputError
from astro_nebula.tables import read_table
from astro_nebula.tables.line_columns import list_names


def read_3mdb(source: Any, *, group_by: str | Sequence[str] = ()) -> QTable:
    """Read the result of a query to 3MdB or to 3MdBs, its database of shocks, as a model grid.

    Parameters
    ----------
    source : path, astropy.table.Table or pandas.DataFrame
        The export, with the database's own column names, such as ``O__3_500684A`` or
        ``OIII_5007``.
    group_by : str or sequence of str, optional
        Columns that the near-duplicates of one model share, such as the inputs of a model that
        is stored at several depths. A split then keeps them together. By default each row is a
        model of its own.

    Returns
    -------
    astropy.table.QTable
        The export's other columns, ``group``, and the lines under our names as ratios to Hβ.
        Models that emit no Hβ are left out. `~astro_nebula.classification.grids.load_grids`
        takes it as a grid.
    """
    table = read_table(source)
    lines = extract_lines(table)
    keys = [group_by] if isinstance(group_by, str) else list(group_by)
    absent = [key for key in keys if key not in table.colnames]
    if absent := absent + ([] if "hb" in lines.flux else ["Hβ (H__1_486133A or HI_4861)"]):
        raise InputError(
            f"The export has no column {absent[0]}. Add it to the query. "
            f"It has: {list_names(table.colnames)}."
        )
    if keys:
        table["group"] = np.unique(np.asarray(table[keys].as_array()), return_inverse=True)[1]
    elif "group" not in table.colnames:
        table["group"] = np.arange(len(table))
    table.remove_columns(list(lines.columns.values()))
    emits = lines.flux["hb"] > 0
    table = table[emits]
    for line, flux in lines.flux.items():
        table[line] = flux[emits] / lines.flux["hb"][emits]
    return table
