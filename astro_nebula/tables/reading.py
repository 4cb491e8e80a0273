"""Turn a path, a DataFrame or a table into a QTable."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.table import Column, QTable, Row, Table
from astropy.utils.data import get_readable_fileobj

from astro_nebula.exceptions import InputError
from astro_nebula.files import split_extension
from astro_nebula.tables import grids
from astro_nebula.tables.arrow import read_parquet
from astro_nebula.tables.fits_tables import fits_tables
from astro_nebula.tables.flatten import restore_coordinates
from astro_nebula.tables.limits import check_size
from astro_nebula.tables.units import parse_unit
from astro_nebula.tables.votables import votable_tables

type Tables = dict[str, Callable[[], Table]]  # How to read each of a file's, by number and name.
_PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_ASTROPY_FORMATS = {
    rb"\A# %ECSV": "ascii.ecsv",
    rb"(?m)^Byte-by-byte Description": "ascii.cds",
    rb"\A(?:\\.*+\n|\s*\n)*+\|.*+\n(?i:(\|[ -]*[cdfilr][a-z]*[ -]*)+\|\s*\n| +\S)": "ascii.ipac",
    rb"\A# +1 +\w.*\n# +\d+ +\w.*\n(#.*\n)*+( *[-+\d][^,;\n]*+(\n|\Z)|\Z)": "ascii.sextractor",
}


def read_table(source: Any) -> QTable:
    """Read a table, whatever its format and however a spreadsheet has saved it.

    Parameters
    ----------
    source : path, Table, DataFrame, FITS HDU, structured array, dict of columns or result
        A file's format is told from its contents, and it may be compressed. ``"file.fits[2]"``
        or ``"file.xlsx[NAME]"`` chooses one of several tables.

    Returns
    -------
    astropy.table.QTable
        A new table, which may share its data with `source`.

    Raises
    ------
    InputError
        If the table is unreadable, ambiguous or past the limits on size.

    Examples
    --------
    >>> read_table({"hb": [100, 100], "ha": [290, 340]}).colnames
    ['hb', 'ha']
    """
    return read_combined(source, lambda several: None)


def read_combined(source: Any, combine: Callable[[Iterator[QTable]], QTable | None]) -> QTable:
    """Do what `read_table` does, but let `combine` make one table of several, or return None."""
    name = str(source) if isinstance(source, str | os.PathLike) else f"the {type(source).__name__}"
    try:
        with ExitStack() as files, warnings.catch_warnings():
            warnings.simplefilter("ignore", u.UnitsWarning)
            path, choice = split_extension(name)
            tables = _open(path, files) if name == str(source) else _convert(source)
            if not tables:
                raise InputError("it holds no table. For maps of lines, use `astro-nebula maps`.")
            named = [k for k in tables if not choice or choice.upper() in k.upper().split(" ", 1)]
            loaded = (_with_quantities(tables[label]()) for label in named)
            if (table := next(loaded) if len(named) == 1 else combine(loaded)) is None:
                example = f"{path.name}[{next(iter(tables)).split()[0]}]"
                raise InputError(f"its tables are {', '.join(tables)}. Name one: '{example}'.")
            return table
    except UnicodeDecodeError as error:
        raise InputError(
            f"Cannot read {name}: its encoding is not UTF-8 ({error.reason}). "
            "Save it again as UTF-8, which spreadsheets call 'CSV UTF-8'."
        ) from None
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    except MemoryError, Warning:
        raise
    except Exception as error:  # Each format's parser has its own.
        raise InputError(
            f"Cannot read {name} as a table ({error}). Check that it is whole, and that it is "
            "FITS, ECSV, CSV, VOTable, CDS, Parquet or .xlsx. A .zip, .xls or .ods is not read."
        ) from error


def _with_quantities(table: Table) -> QTable:
    check_size("it", rows=len(table), columns=len(table.columns))
    table = table.copy(copy_data=False)
    for name, column in list(table.columns.items()):
        if not isinstance(column, Column) or column.unit is None:
            continue
        column = column.copy(copy_data=False)
        if isinstance(column.unit, u.UnrecognizedUnit):
            column.unit = parse_unit(str(column.unit), cds=True)
        # A Quantity is floating point, which would spoil text and long identifiers.
        if column.unit is not None and (not str(column.unit) or column.dtype.kind not in "iuf"):
            column.meta, column.unit = {**column.meta, "unit": str(column.unit)}, None
        table.replace_column(name, column, copy=False)
    return QTable(table, copy=False)


def _convert(source: Any) -> Tables:
    if isinstance(source, fits.HDUList | fits.BinTableHDU | fits.TableHDU):
        return fits_tables(source if isinstance(source, fits.HDUList) else [source])
    if isinstance(table := getattr(source, "table", source), Table):  # A result holds one.
        return {"1": lambda: table}
    if hasattr(source, "iloc"):
        return {"1": partial(_from_pandas, source)}
    if isinstance(source, Mapping):
        source = {k: np.atleast_1d(v) if np.shape(v) == () else v for k, v in source.items()}
    elif not (isinstance(source, Row) or (isinstance(source, np.ndarray) and source.dtype.names)):
        raise InputError("it is not a table. Give a Table, a DataFrame or the path of a file.")
    return {"1": partial(QTable, source, copy=not isinstance(source, dict))}


def _from_pandas(frame: Any) -> Table:
    if frame.ndim == 1:
        frame = frame.to_frame().T.infer_objects()
    # An index is kept unless it merely counts the rows. LiMe's holds the lines.
    labelled = any(frame.index.names) or frame.index.dtype.kind != "i"
    keep = labelled and not set(frame.index.names) & set(frame.columns)
    frame = frame.reset_index(drop=not keep).rename(columns=str)
    if (twice := frame.columns[frame.columns.duplicated()]).size:
        raise InputError(f"it has two columns named {twice[0]}. Rename one.")
    return Table.from_pandas(frame)


def _open(path: Path, files: ExitStack) -> Tables:
    if not path.is_file():
        problem = "it is a folder" if path.is_dir() else "there is no such file"
        raise InputError(f"{problem}. Check its name and folder.")
    check_size("it", size=path.stat().st_size)
    readme = path.with_name("ReadMe")
    if _head(path).startswith(_PACKED):
        packed = files.enter_context(get_readable_fileobj(path, encoding="binary"))
        path = Path(files.enter_context(TemporaryDirectory()), path.stem)
        with path.open("wb") as file:
            while block := packed.read(2**24):
                check_size("it", size=file.tell() + len(block))
                file.write(block)
    if not (head := _head(path)).strip():
        raise InputError("the file is empty. Export or download it again.")
    if head.startswith(b"SIMPLE  ="):
        # Untidy cards do no harm, and a truncated table fails with a message of its own.
        warnings.filterwarnings("ignore", module="astropy")
        hdus = fits.open(path, memmap=False, character_as_bytes=True)
        return fits_tables(files.enter_context(hdus))
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return grids.workbook_tables(path)
    if head.lstrip().startswith(b"<") and b"<VOTABLE" in head:
        return votable_tables(path, head)
    if re.search(rb"\\begin\{(tabular|longtable|deluxetable)", head) or path.suffix == ".tex":
        return grids.latex_tables(path)
    return {"1": partial(_read_single, path, head, readme)}


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16).removeprefix(b"\xef\xbb\xbf")


def _read_single(path: Path, head: bytes, readme: Path) -> Table:
    if head.startswith(b"PAR1"):
        return read_parquet(path)
    if head.startswith(b"# %ECSV"):
        # Arrow is quick, but only Astropy's own parser takes no rows, or a file edited by hand.
        with suppress(ValueError, TypeError):
            return Table.read(path, format="ecsv", engine="pyarrow")
    for pattern, astropy_format in _ASTROPY_FORMATS.items():
        if re.search(pattern, head):
            lines = path.read_text(encoding="utf-8-sig").rstrip().split("\n")
            return Table.read(lines, format=astropy_format, guess=False)
    described = rb"Byte-by-byte Description of file:.*\b" + re.escape(os.fsencode(path.name))
    if readme.is_file() and re.search(described, readme.read_bytes()):
        return Table.read(str(path), format="ascii.cds", readme=str(readme))
    return restore_coordinates(grids.read_text(path))
