"""What each reviewer made of each object, and the CSV file that records it.

The review page follows the same rules, in ``review/assets/sheet.js`` and ``ledger.js``.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from time import time_ns
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table

from astro_nebula.exceptions import InputError
from astro_nebula.survey.folder import SurveyFolder
from astro_nebula.survey.times import iso_time, read_times
from astro_nebula.tables import read_table, write_table
from astro_nebula.tables.columns import as_floats, as_text, find_column, list_names

FORMAT_VERSION = 2
CATEGORIES = ("candidate", "spike", "CCD issue", "star", "diffuse", "moving", "very faint")
"""The seven verdicts, in the order of their keys on the review page."""

WITHDRAWN = "withdrawn"
DISPUTED = "disputed"


class Verdict(NamedTuple):
    """One reviewer's word on one object. `time` is in milliseconds since 1970."""

    id: str
    reviewer: str
    verdict: str
    time: int
    from_unsigned_export: bool = False


type Ledger = dict[tuple[str, str], Verdict]
"""The newest verdict, or withdrawal, for each object's id and reviewer."""


def read_verdicts(source: Any, reviewer: str | None = None) -> Ledger:
    """Read a table of verdicts. Rows with an empty verdict say nothing, and are left out.

    Rows that name no reviewer are given to `reviewer`, or else signed with the file's name.
    """
    table = read_table(source)
    if not (find_column(table, "id") and find_column(table, "verdict")):
        raise InputError(
            f"Verdicts need the columns id and verdict, but there are only "
            f"{list_names(table.colnames)}. Give a file that the review page exported."
        )
    version = find_column(table, "format")
    if version and (as_floats(table, version, strict=False) > FORMAT_VERSION).any():
        raise InputError("The verdicts were written by a newer astro_nebula. Upgrade to read them.")
    cells = np.array(
        [as_text(table, find_column(table, n)) for n in ("id", "verdict", "reviewer", "time")]
    )
    ids, written, names, times = cells[:, (cells[0] != "") & (cells[1] != "")]

    is_file = isinstance(source, str | Path)
    signature = reviewer or signature_of(source)
    # A row with no time was added by hand: it is as new as its file.
    saved = Path(source).expanduser().stat().st_mtime_ns if is_file else time_ns()
    rows = (
        Verdict(
            name,
            unicodedata.normalize("NFC", " ".join((who or signature).split())),
            _category(text, name),
            saved // 10**6 if moment is None else moment,
            is_file and moment is not None and not (who or reviewer),
        )
        for name, text, who, moment in zip(
            ids.tolist(), written.tolist(), names.tolist(), read_times(times, ids), strict=True
        )
    )
    return {(row.id, row.reviewer): row for row in sorted(rows, key=lambda row: row.time)}


def signature_of(source: Any) -> str:
    """Return the reviewer to whom a table's verdicts are given if it names none."""
    return Path(source).name if isinstance(source, str | Path) else "unsigned"


def merge(ledger: Ledger, given: Iterable[Verdict]) -> list[Verdict]:
    """Enter verdicts into a ledger, and return those that their reviewer has since changed."""
    outdated = []
    for row in given:
        held = ledger.get((row.id, row.reviewer))
        differs = held and held.verdict != row.verdict and held.time != row.time
        if differs and row.from_unsigned_export:
            # Two people's files may have one name, so neither replaces the other.
            row = row._replace(reviewer=f"{row.reviewer} {iso_time(row.time)}")
            held = ledger.get((row.id, row.reviewer))
        if held is None or row.time >= held.time:  # An equal time is a row that was edited.
            ledger[row.id, row.reviewer] = row
        elif row.verdict != held.verdict:
            outdated.append(row)
    return outdated


def verdict_columns(ledger: Ledger, ids: Iterable[str]) -> dict[str, np.ndarray]:
    """Return each object's ``verdict``, which may be ``disputed``, and who said what."""
    standing = defaultdict(list)
    for _, row in sorted(ledger.items()):
        if row.verdict != WITHDRAWN:
            standing[row.id].append(row)
    outcomes, reviews = {}, {}
    for name, rows in standing.items():
        outcomes[name] = rows[0].verdict if len({row.verdict for row in rows}) == 1 else DISPUTED
        reviews[name] = "; ".join(f"{row.reviewer}: {row.verdict}" for row in rows)
    ids = list(ids)
    return {
        "verdict": np.array([outcomes.get(name, "") for name in ids], str),
        "n_reviewers": np.array([len(standing.get(name, ())) for name in ids], int),
        "reviews": np.array([reviews.get(name, "") for name in ids], str),
    }


def stored_verdicts(folder: SurveyFolder) -> Ledger:
    """Return the verdicts that have been merged into a survey."""
    try:
        return read_verdicts(folder.verdicts) if folder.verdicts.exists() else {}
    except InputError as error:
        raise InputError(
            f"The survey's merged verdicts are damaged. {error} Or delete {folder.verdicts}, "
            "and merge the reviewers' files again."
        ) from error


def store_verdicts(folder: SurveyFolder, ledger: Ledger) -> None:
    """Replace a survey's verdicts."""
    rows = [(*row[:3], iso_time(row.time), FORMAT_VERSION) for _, row in sorted(ledger.items())]
    names = "id", "reviewer", "verdict", "time", "format"
    write_table(Table(rows=rows or None, names=names), folder.verdicts, overwrite=True)


def _spelling(verdict: str) -> str:
    """Drop case and word separators, but no other marks: "candidate?" is not "candidate"."""
    return re.sub(r"[\s_-]", "", verdict).lower()


_SPELLINGS = {_spelling(category): category for category in (*CATEGORIES, WITHDRAWN)}


def _category(text: str, name: str) -> str:
    if (category := _SPELLINGS.get(_spelling(text))) is None:
        raise InputError(
            f"The verdict on {name} is '{text}'. Choose from: {', '.join(_SPELLINGS.values())}."
        )
    return category
