"""Read and write tables of separated text, as spreadsheets and scripts save them."""

import re
import warnings
from functools import reduce
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table
from pyarrow import csv

from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.tables.arrow import from_arrow, to_arrow
from astro_nebula.tables.cells import protect_formulas, restore_formulas, type_columns
from astro_nebula.tables.layout import SPACES, Layout, find_layout
from astro_nebula.tables.limits import check_size

_HEAD_BYTES = 2**21
_ROWS_A_WRITE = 200_000


def read_delimited(path: Path) -> Table:
    """Read a text table, whatever its separator and decimal mark."""
    data = path.read_bytes()
    check_size(path, rows=data.count(b"\n") - 1)
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)
    if len(data) > _HEAD_BYTES:
        lines.pop()  # It is cut short.
    layout = find_layout([line.decode("utf-8-sig") for line in lines])
    check_size(path, columns=len(layout.names))
    cells = _read_cells(data, sum(map(len, lines[: layout.skip])), layout)
    del data

    names = restore_formulas(pa.array(layout.names)).to_pylist()
    columns, units = {}, {}
    for index, (name, unit) in enumerate(zip(names, layout.units, strict=True)):
        if name or not pc.all(_is_blank(cells[index]), min_count=0).as_py():
            name = _unused(name or f"col{index}", columns)
            columns[name], units[name] = cells[index], unit
    del cells
    _warn_of_totals(path, next(iter(columns.values())))
    type_columns(columns, layout.separator)

    table = Table({name: from_arrow(columns.pop(name)) for name in list(columns)}, copy=False)
    pa.default_memory_pool().release_unused()
    for name, unit in units.items():
        if table[name].dtype.kind in "if":
            table[name].unit = unit
    return table


def _read_cells(data: bytes, start: int, layout: Layout) -> list[pa.ChunkedArray]:
    """Return the columns beneath the header as text, without comments and empty rows."""
    body = _squeeze_spaces(data[start:]) if layout.separator == SPACES else memoryview(data)[start:]
    names = [str(index) for index in range(len(layout.names))]
    if not len(body):
        return [pa.chunked_array([], pa.string()) for _ in names]
    quoted = data.find(b'"', start) >= 0
    ragged = []

    def judge(row: csv.InvalidRow) -> str:
        if re.fullmatch(r"\s*(#.*|```|[-=\s,;|\x1a]*)", row.text, re.DOTALL):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        table = csv.read_csv(
            pa.py_buffer(body),
            csv.ReadOptions(column_names=names, block_size=2**23),
            csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=quoted, invalid_row_handler=judge
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        data.decode("utf-8-sig")  # If the encoding is the cause, this names it.
        if not ragged:
            raise
        raise InputError(
            f"the row {ragged[0].text[:60]!r} has {ragged[0].actual_columns} fields, but there "
            f"are {len(names)} columns. Complete or remove the row, and quote any text or "
            "decimal comma that holds the separator."
        ) from None
    if quoted and len(table) and str(table[-1][-1]).endswith("\n") and data.count(b'"') % 2:
        raise InputError(f"the quote before {str(table[-1][-1])[:40]!r} never closes. Close it.")

    unwanted = _is_blank(table[0])
    if pc.any(unwanted).as_py():
        unwanted = reduce(pc.and_, map(_is_blank, table.columns))
    if layout.separator == SPACES:
        unwanted = pc.or_(unwanted, pc.starts_with(table[0], "#").fill_null(False))
    return (table.filter(pc.invert(unwanted)) if pc.any(unwanted).as_py() else table).columns


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_is_space(cells).fill_null(True)


def _squeeze_spaces(text: bytes) -> memoryview:
    """Leave one space between fields and none at a line's ends, which is all that Arrow reads."""
    codes = np.frombuffer(b"\n" + text.replace(b"\t", b" ") + b"\n", np.uint8)
    codes = codes[np.r_[True, (codes[1:] != ord(" ")) | (codes[:-1] > ord(" "))]]
    return codes[np.r_[(codes[:-1] != ord(" ")) | (codes[1:] > ord(" ")), True]].data


def _unused(name: str, taken: dict) -> str:
    candidate, count = name, 0
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate


def _warn_of_totals(path: Path, first_column: pa.ChunkedArray) -> None:
    # It is kept, since the total of a galaxy's regions is a spectrum too.
    if len(first_column) and re.fullmatch(r"totals?:?|sum", str(first_column[-1]).strip().lower()):
        warnings.warn(
            f"The last row of {path.name} looks like a row of totals, and is read like any other.",
            NebulaWarning,
            stacklevel=2,
        )


def write_delimited(table: Table, path: Path, separator: str) -> None:
    """Write plain columns so that a spreadsheet runs none of their text as a formula."""
    names = protect_formulas(pa.array(table.colnames, pa.string())).to_pylist()
    with path.open("wb") as file:
        file.write((separator.join(map(_quote, names)) + "\n").encode())
        write_rows(table, file, separator, protect=True)


def _quote(name: str) -> str:
    return name if re.fullmatch(r"[\w.]+", name) else '"{}"'.format(name.replace('"', '""'))


def write_rows(table: Table, file: BinaryIO, separator: str, *, protect: bool = False) -> None:
    """Append the rows of a table of plain columns to a file, a block at a time."""
    options = csv.WriteOptions(include_header=False, delimiter=separator, batch_size=8192)
    for start in range(0, len(table), _ROWS_A_WRITE):
        columns = [to_arrow(column[start : start + _ROWS_A_WRITE]) for column in table.itercols()]
        for index, cells in enumerate(columns):
            if cells.type == pa.bool_():
                columns[index] = pc.if_else(cells, "True", "False")
            elif protect and cells.type == pa.string():
                columns[index] = protect_formulas(cells)
        csv.write_csv(pa.table(columns, names=table.colnames), file, options)
