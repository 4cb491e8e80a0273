"""What a person made of each object, and the CSV file that records it."""

import re
from functools import partial
from pathlib import Path
from time import time
from typing import Any

import numpy as np
import pandas as pd
from astropy.table import Table
from numpy.typing import NDArray

from astro_nebula.exceptions import InputError
from astro_nebula.survey.folder import SurveyFolder
from astro_nebula.tables import read_table, write_table
from astro_nebula.tables.columns import as_floats, as_text, find_column, list_names

FORMAT_VERSION = 1
CATEGORIES = ("candidate", "spike", "CCD issue", "star", "diffuse", "moving", "very faint")
"""The seven verdicts, in the order of their keys on the review page."""


def read_verdicts(source: Any) -> pd.DataFrame:
    """Return ``verdict`` and ``time`` by ``id``. An empty verdict withdraws an earlier one."""
    table = read_table(source)
    id_column, verdict_column = find_column(table, "id"), find_column(table, "verdict")
    if not (id_column and verdict_column):
        raise InputError(
            f"Verdicts need the columns id and verdict, but there are only "
            f"{list_names(table.colnames)}. Give a file that the review page exported."
        )
    version = find_column(table, "format")
    if version and (as_floats(table, version, strict=False) > FORMAT_VERSION).any():
        raise InputError("The verdicts were written by a newer astro_nebula. Upgrade to read them.")

    spellings = {_spelling(category): category for category in (*CATEGORIES, "")}
    ids, written = as_text(table, id_column), as_text(table, verdict_column)
    verdicts = [spellings.get(_spelling(text)) for text in written]
    if None in verdicts:
        row = verdicts.index(None)
        raise InputError(
            f"The verdict on {ids[row]} is '{written[row]}'. Choose from: {', '.join(CATEGORIES)}."
        )
    # A row with no time was added by hand: it is as new as its file.
    saved = Path(source).expanduser().stat().st_mtime if isinstance(source, str | Path) else time()
    times = _read_times(as_text(table, find_column(table, "time")), ids)
    times = times.as_unit("ms").fillna(pd.Timestamp(int(saved * 1000), unit="ms", tz="UTC"))
    rows = pd.DataFrame({"verdict": pd.array(verdicts, "str"), "time": times}, index=ids)
    return latest(rows[ids != ""])


def latest(*verdicts: pd.DataFrame) -> pd.DataFrame:
    """Keep each object's newest verdict and, of two that are equally new, the later given."""
    rows = pd.concat(verdicts).sort_values("time", kind="stable")
    return rows[~rows.index.duplicated(keep="last")].sort_index()


def stored_verdicts(folder: SurveyFolder) -> pd.DataFrame:
    """Return the verdicts that have been merged into a survey."""
    nothing = Table(names=["id", "verdict"], dtype=[str, str])
    try:
        return read_verdicts(folder.verdicts if folder.verdicts.exists() else nothing)
    except InputError as error:
        raise InputError(f"Cannot use {folder.verdicts}. {error}") from error


def store_verdicts(folder: SurveyFolder, verdicts: pd.DataFrame) -> None:
    """Replace a survey's verdicts."""
    columns = {
        "id": verdicts.index.to_numpy(str),
        "verdict": verdicts["verdict"].to_numpy(str),
        "time": np.array(iso_times(verdicts), str),
        "format": np.full(len(verdicts), FORMAT_VERSION),
    }
    write_table(Table(columns), folder.verdicts, overwrite=True)


def iso_times(verdicts: pd.DataFrame) -> list[str]:
    """Return the verdicts' times as a browser writes them, so that they compare as text."""
    return [f"{t:%Y-%m-%dT%H:%M:%S}.{t.microsecond // 1000:03}Z" for t in verdicts["time"]]


def verdict_column(verdicts: pd.DataFrame, ids: Any) -> np.ndarray:
    """Return the verdict on each of `ids`, or empty text."""
    return verdicts["verdict"].reindex(np.asarray(ids, str), fill_value="").to_numpy(str)


def _spelling(verdict: str) -> str:
    """Drop case and word separators, but no other marks: "candidate?" is not "candidate"."""
    return re.sub(r"[\s_-]", "", verdict).lower()


def _read_times(text: NDArray[np.str_], ids: NDArray[np.str_]) -> pd.DatetimeIndex:
    """Return times in ISO 8601 or as a spreadsheet respells them, in UTC if they give no zone."""
    parts = pd.Series(text, dtype=str).str.extract(r"^(\d\d?)([-/.])(\d\d?)\2\d\d")
    first, second = (parts[index].astype(float) for index in (0, 2))
    day_first, month_first = ((first > 12) | (parts[1] == ".")).any(), (second > 12).any()
    parse = partial(pd.to_datetime, text, format="mixed", utc=True, errors="coerce")
    times = parse()
    if day_first:
        # pandas would put the day first even after a year, so only these rows are told to.
        times = times.where(first.isna(), parse(dayfirst=True))
    unclear = first.notna() & (first != second) & (day_first == month_first)
    if (wrong := np.flatnonzero(unclear | (times.isna() & (text != "")))).size:
        row = wrong[0]
        cause = "could have its day or its month first" if unclear[row] else "is no time"
        raise InputError(
            f"The time of the verdict on {ids[row]}, '{text[row]}', {cause}. Write times as in "
            "2027-01-31 14:30, or remove the column to count the verdicts as new."
        )
    return times
