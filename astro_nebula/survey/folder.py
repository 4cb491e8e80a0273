"""Where a survey keeps each thing, and the record that keeps different settings apart."""

import json
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from astro_nebula.exceptions import InputError, OutputExistsError
from astro_nebula.files import PathLike, atomic_output

FORMAT_VERSION = 1


class SurveyFolder:
    """The output folder of a survey. Making this object writes nothing.

    Attributes
    ----------
    record : dict
        The contents of ``survey.json``, or empty if no survey has been started here.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.catalogue = self.path / "catalogue.ecsv"
        self.regions = self.path / "catalogue.reg"
        self.coverage = self.path / "coverage.fits"
        self.picture = self.path / "coverage.png"
        self.frames = self.path / "frames.ecsv"
        self.verdicts = self.path / "state" / "verdicts.csv"
        self.review = self.path / "review"
        self.pairs = self.path / "pairs"
        self._record_file = self.path / "survey.json"
        self.record = self._read_record()

    @classmethod
    def finished(cls, path: PathLike) -> "SurveyFolder":
        """Return a folder in which a survey has run to its end."""
        folder = cls(path)
        if not (folder.record and folder.record["catalogued"] and folder.catalogue.exists()):
            raise InputError(
                f"{path} holds no finished survey. Run `astro-nebula survey FRAMES -o {path}`."
            )
        return folder

    def check(self, settings: dict[str, str]) -> None:
        """Refuse to add to results that were made otherwise, or to replace a stranger's files."""
        if not self.record:
            products = self.catalogue, self.regions, self.coverage, self.picture, self.frames
            if existing := [path for path in products if path.exists()]:
                raise OutputExistsError(
                    f"{existing[0]} exists, and is not from a survey. Choose another folder, "
                    "or replace it with overwrite=True (--overwrite)."
                )
        elif (old := self.record["settings"]) != settings and any(self.pairs.glob("*/*.npz")):
            changes = ", ".join(
                f"{name} was {old.get(name, 'unset')} and is now {settings.get(name, 'unset')}"
                for name in sorted(old | settings)
                if old.get(name) != settings.get(name)
            )
            raise OutputExistsError(
                f"{self.path} holds results from other settings: {changes}. Choose another "
                "folder, or search every frame again with overwrite=True (--overwrite)."
            )

    def begin(self, root: Path, settings: dict[str, str], *, overwrite: bool) -> None:
        """Start or resume a run. Even with `overwrite`, ids and verdicts are kept."""
        self.update(
            format_version=FORMAT_VERSION,
            uuid=self.record.get("uuid", uuid.uuid4().hex[:12]),
            frames=str(root),
            settings=settings,
            catalogued=self.record.get("catalogued", False) and not overwrite,
        )
        for scratch in self.pairs.glob("*/.writing-*"):  # Left by a run that was killed.
            shutil.rmtree(scratch, ignore_errors=True)
        if overwrite:
            for result in self.pairs.glob(f"??/{'?' * 24}.npz"):
                result.unlink()

    def update(self, **entries: Any) -> None:
        """Change entries of ``survey.json``."""
        self.record |= entries
        with atomic_output(self._record_file, overwrite=True) as scratch:
            scratch.write_text(json.dumps(self.record, indent=2) + "\n", encoding="utf-8")

    def result(self, key: str) -> Path:
        """Return the path of one pair's result."""
        return self.pairs / key[:2] / f"{key}.npz"

    def load(self, name: str, columns: Sequence[str]) -> pd.DataFrame:
        """Read one of the survey's own tables, which is empty until it is first saved."""
        path = self.path / "state" / f"{name}.parquet"
        if not path.exists():
            return pd.DataFrame(columns=list(columns))
        return pd.read_parquet(path, columns=list(columns))

    def save(self, name: str, table: pd.DataFrame) -> None:
        """Write one of the survey's own tables."""
        with atomic_output(self.path / "state" / f"{name}.parquet", overwrite=True) as scratch:
            table.to_parquet(scratch, index=False)

    def _read_record(self) -> dict[str, Any]:
        if not self._record_file.exists():
            return {}
        try:
            record = json.loads(self._record_file.read_text(encoding="utf-8"))
            is_newer = record["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self._record_file} is not a survey's record ({error!r}). Choose another folder."
            ) from error
        if is_newer:
            raise InputError(f"{self.path} was written by a newer astro_nebula. Upgrade to use it.")
        return record
