"""Put verdicts to use: in the catalogue, and as training labels."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import QTable

from astro_nebula.catalogues.columns import verdict_labels
from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.files import PathLike
from astro_nebula.survey import verdicts
from astro_nebula.survey.folder import SurveyFolder
from astro_nebula.survey.results import read_result
from astro_nebula.tables import read_table, write_table


@dataclass(frozen=True)
class ReviewedFrame:
    """One searched pair, with what was decided about its detections.

    Attributes
    ----------
    halpha : str
        The Hα frame, as `~astro_nebula.detect` takes it.
    r : list of str
        The r frames over it.
    objects : astropy.table.QTable
        Every detection in the frame: ``id``, ``coord``, ``x``, ``y``, ``diameter``,
        ``diameter_pix``, ``kind``, ``verdict`` and ``label``. The label is ``positive`` for a
        candidate, ``ignored`` for a very faint or unreviewed object, and otherwise ``negative``.
    """

    halpha: str
    r: list[str]
    objects: QTable


def merge_verdicts(survey: PathLike, source: Any) -> QTable:
    """Merge verdicts into a survey's catalogue. On each object, the newest stands.

    Parameters
    ----------
    survey : path
        The output folder of `~astro_nebula.run_survey`.
    source : path, Table or DataFrame
        What the review page exported, or any table with ``id`` and ``verdict``.

    Returns
    -------
    astropy.table.QTable
        The catalogue, as it is now written.
    """
    folder = SurveyFolder.finished(survey)
    given = verdicts.read_verdicts(source)
    ours = given.index.isin(folder.load("register", ["id"])["id"])
    if len(given) and not ours.any():
        raise InputError(
            f"No id among the verdicts, such as {given.index[0]}, is in {survey}. "
            "Give the verdicts from this survey's review page."
        )
    merged = verdicts.latest(verdicts.stored_verdicts(folder), given[ours])
    outdated = merged["verdict"][given.index[ours]] != given["verdict"][ours]
    for ids, reason in (
        (given.index[~ours], "their ids are not in this survey"),
        (outdated.index[outdated], "the survey holds newer ones"),
    ):
        if len(ids):
            message = f"{len(ids)} verdicts, such as that on {ids[0]}, were left out: {reason}."
            warnings.warn(message, NebulaWarning, stacklevel=2)
    catalogue = read_table(folder.catalogue)
    catalogue["verdict"] = verdicts.verdict_column(merged, catalogue["id"])
    verdicts.store_verdicts(folder, merged)
    write_table(catalogue, folder.catalogue, overwrite=True)
    return catalogue


def reviewed_frames(survey: PathLike) -> list[ReviewedFrame]:
    """Return each pair of a survey that shows a positive or a negative, for training a detector.

    Parameters
    ----------
    survey : path
        The output folder of `~astro_nebula.run_survey`, with verdicts merged into it.
    """
    folder = SurveyFolder.finished(survey)
    measured = ["x", "y", "diameter", "diameter_pix"]
    found = folder.load("detections", ["id", "result", "ra", "dec", "kind", *measured])
    found["verdict"] = verdicts.verdict_column(verdicts.stored_verdicts(folder), found["id"])
    found["label"] = verdict_labels(found["verdict"].to_numpy(str))
    found = found[found["result"].isin(found["result"][found["label"] != "ignored"])]
    if found.empty:
        raise InputError(
            f"{survey} has no verdicts to learn from. Export them from its review page, and merge "
            f"them with `astro-nebula review {survey} --verdicts FILE`."
        )
    root, frames = Path(folder.record["frames"]), []
    for key, rows in found.groupby("result", observed=True):
        info = read_result(folder.result(key)).info
        objects = QTable({"id": rows["id"].to_numpy(str)})
        objects["coord"] = SkyCoord(rows["ra"].to_numpy(), rows["dec"].to_numpy(), unit="deg")
        for name in (*measured, "kind", "verdict", "label"):
            objects[name] = np.array(rows[name], float if name in measured else str)
        objects["diameter"] = np.asarray(objects["diameter"]) * u.arcsec
        r = [str(root / frame) for frame in info["r"]]
        frames.append(ReviewedFrame(str(root / info["halpha"]), r, objects))
    return frames
