"""Where a survey keeps each thing, and the record of the searches that it holds."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from astro_nebula.exceptions import InputError, OutputExistsError
from astro_nebula.files import PathLike, atomic_output
from astro_nebula.survey.settings import Settings

FORMAT_VERSION = 2


class DamagedStateError(InputError):
    """One of the survey's own tables cannot be read."""


class SurveyFolder:
    """The output folder of a survey. Making this object writes nothing.

    A search is known by the `Settings` that it began with, which name its results.

    Attributes
    ----------
    record : dict
        The contents of ``survey.json``, or empty if no survey has been started here. ``search`` is
        the catalogue's, ``overwriting`` is one that will replace it once it is finished, and
        ``earlier`` lists those that may still have results.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.catalogue = self.path / "catalogue.ecsv"
        self.rejected = self.path / "rejected.ecsv"
        self.visits = self.path / "visits.ecsv"
        self.regions = self.path / "catalogue.reg"
        self.coverage = self.path / "coverage.fits"
        self.picture = self.path / "coverage.png"
        self.frames = self.path / "frames.ecsv"
        self.verdicts = self.path / "state" / "verdicts.csv"
        self.review = self.path / "review"
        self.pairs = self.path / "pairs"
        self.revisits = self.path / "revisits"
        self._record_file = self.path / "survey.json"
        self.record = self._read_record()

    @classmethod
    @contextmanager
    def running(cls, path: PathLike) -> Iterator[SurveyFolder]:
        """Yield a folder that no other run may use meanwhile."""
        path = Path(path).expanduser()
        is_new, lock = not path.exists(), path / ".run.lock"
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(lock, blocking=False))
            except Timeout:
                raise InputError(
                    f"Another survey is running in {path}. Wait for it to finish, or stop it."
                ) from None
            try:
                yield cls(path)
            finally:
                if is_new and list(path.iterdir()) == [lock]:  # The run was refused.
                    with suppress(OSError):
                        lock.unlink()
                        path.rmdir()

    @classmethod
    @contextmanager
    def finished(cls, path: PathLike) -> Iterator[SurveyFolder]:
        """Yield a folder in which a survey has run to its end, holding `products_lock`."""
        folder = cls(path)
        with ExitStack() as stack:
            if folder.record and os.access(folder.path, os.W_OK):
                stack.enter_context(folder.products_lock())
                folder = cls(path)
            if not (folder.record.get("catalogued") and folder.catalogue.exists()):
                raise InputError(
                    f"{path} holds no finished survey. Run `astro-nebula survey FRAMES -o {path}`."
                )
            yield folder

    def products_lock(self) -> FileLock:
        """Return the lock for which all who use the catalogue and the verdicts take turns."""
        return FileLock(self.path / ".products.lock")

    def choose_search(self, settings: Settings, *, overwrite: bool) -> Settings:
        """Return the search that a run with `settings` goes on with, or begins."""
        overwriting, search = (self._search(name) for name in ("overwriting", "search"))
        if overwriting and not overwriting.changes_in(settings):
            return overwriting
        if overwrite:  # Its results get names of their own, so the old ones stand until it ends.
            return Settings(settings.values | {"overwrite": uuid.uuid4().hex[:12]}, settings.chosen)
        if not self.record:
            self._refuse_strangers()
        elif any(self.pairs.glob("*/*.npz")) and (held := search or overwriting):
            if changes := held.changes_in(settings):
                raise OutputExistsError(
                    f"{self.path} holds results from other settings: {', '.join(changes)}. Choose "
                    "another folder, or search every frame again with overwrite=True (--overwrite)."
                )
            return held
        return settings

    def other_searches(self, search: Settings) -> list[Settings]:
        """Return the other searches that may have results here, newest first."""
        held = self._search("overwriting"), self._search("search")
        earlier = (Settings(**entry) for entry in self.record.get("earlier", []))
        return [other for other in (*held, *earlier) if other and other != search]

    def begin(self, root: Path, search: Settings) -> None:
        """Start or resume a search. This removes no result."""
        if search not in (self._search("search"), self._search("overwriting")):
            role = "overwriting" if "overwrite" in search.values else "search"
            self.record["earlier"] = [asdict(other) for other in self.other_searches(search)]
            self.record[role] = asdict(search)
        self.update(uuid=self.record.get("uuid", uuid.uuid4().hex[:12]), frames=str(root))
        for results in (self.pairs, self.revisits):
            for scratch in results.glob("*/.writing-*"):  # Left by a run that was killed.
                shutil.rmtree(scratch, ignore_errors=True)

    def finish(self, search: Settings, replaced: Iterable[Path]) -> None:
        """Record that the products are those of `search`, and only then remove what it replaced."""
        if search == self._search("overwriting"):
            del self.record["overwriting"]
        self.update(search=asdict(search), catalogued=True)
        for path in replaced:
            path.unlink(missing_ok=True)

    def update(self, **entries: Any) -> None:
        """Change entries of ``survey.json``."""
        self.record |= {"format_version": FORMAT_VERSION, **entries}
        with atomic_output(self._record_file, overwrite=True) as scratch:
            scratch.write_text(json.dumps(self.record, indent=2) + "\n", encoding="utf-8")

    def result(self, key: str, *, revisit: bool = False) -> Path:
        """Return the path of the result of searching a pair, or of revisiting it."""
        return (self.revisits if revisit else self.pairs) / key[:2] / f"{key}.npz"

    def load(self, name: str, columns: Sequence[str]) -> pd.DataFrame:
        """Read one of the survey's own tables, which is empty until it is first saved."""
        path = self.path / "state" / f"{name}.parquet"
        if not path.exists():
            return pd.DataFrame(columns=list(columns))
        try:
            return pd.read_parquet(path)
        except (ValueError, OSError) as error:
            raise DamagedStateError(
                f"{path} is damaged. Run the survey again to rebuild it: nothing is searched twice."
            ) from error

    def save(self, name: str, table: pd.DataFrame) -> None:
        """Write one of the survey's own tables."""
        with atomic_output(self.path / "state" / f"{name}.parquet", overwrite=True) as scratch:
            table.to_parquet(scratch, index=False)

    def _search(self, role: str) -> Settings | None:
        return Settings(**self.record[role]) if role in self.record else None

    def _refuse_strangers(self) -> None:
        tables = self.catalogue, self.rejected, self.visits, self.frames
        for path in (*tables, self.regions, self.coverage, self.picture):
            if path.exists():
                raise OutputExistsError(
                    f"{path} exists, and is not from a survey. Choose another folder, "
                    "or replace it with overwrite=True (--overwrite)."
                )

    def _read_record(self) -> dict[str, Any]:
        if not self._record_file.exists():
            return {}
        try:
            record = json.loads(self._record_file.read_text(encoding="utf-8"))
            if record["format_version"] == 1:
                record["search"] = asdict(Settings.from_version_1(record.pop("settings")))
            is_newer = record["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self._record_file} is damaged, or is not a survey's record ({error!r}). Restore "
                "it, choose another folder, or delete it and search every frame again with "
                "overwrite=True (--overwrite), which keeps the ids and the verdicts."
            ) from error
        if is_newer:
            raise InputError(f"{self.path} was written by a newer astro_nebula. Upgrade to use it.")
        return record
