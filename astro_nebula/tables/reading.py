"""Turn a path, a DataFrame or a table into a QTable."""

from typing import Any

from astropy.table import QTable, Table


def read_table(source: Any) -> QTable:
    """Return `source`, which is a path, a Table or a DataFrame, as a new QTable."""
    if isinstance(source, Table):
        return QTable(source, copy=False)
    return QTable.from_pandas(source) if hasattr(source, "iloc") else QTable.read(source)
