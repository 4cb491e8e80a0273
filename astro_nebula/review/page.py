"""Write the review page: one HTML file, and a picture of each object beside it."""

import base64
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable
from jinja2 import Environment, PackageLoader

from astro_nebula.detection.flags import DetectFlag
from astro_nebula.exceptions import InputError
from astro_nebula.files import PathLike, atomic_output
from astro_nebula.flags import flag_words
from astro_nebula.progress import progress_bar
from astro_nebula.survey import verdicts
from astro_nebula.survey.folder import SurveyFolder
from astro_nebula.survey.results import read_result
from astro_nebula.tables import read_table
from astro_nebula.tables.columns import as_floats, as_text

MAX_OBJECTS = 200_000
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def write_review(survey: PathLike, *, min_score: float = 0, progress: bool = True) -> Path:
    """Write a page for vetting a survey's objects. It needs no server and no network.

    Parameters
    ----------
    survey : path
        The output folder of `~astro_nebula.run_survey`.
    min_score : float
        Leave out objects that score less. A page holds at most 200,000.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    pathlib.Path
        ``review/index.html`` in `survey`. Verdicts that a browser holds survive its rewriting.
    """
    folder = SurveyFolder.finished(survey)
    catalogue = read_table(folder.catalogue)
    catalogue = catalogue[catalogue["score"] >= min_score]
    if len(catalogue) > MAX_OBJECTS:
        raise InputError(
            f"The survey has {len(catalogue):,} objects, and a page holds {MAX_OBJECTS:,}. "
            "Leave out the least likely with min_score (--min-score)."
        )
    stored = verdicts.stored_verdicts(folder)
    data = {
        "uuid": folder.record["uuid"],
        "format": verdicts.FORMAT_VERSION,
        "categories": verdicts.CATEGORIES,
        "verdicts": list(
            zip(stored.index, stored["verdict"], verdicts.iso_times(stored), strict=True)
        ),
        "columns": _columns(catalogue) | {"view": _write_pictures(folder, catalogue, progress)},
    }
    templates = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    text = templates.get_template("index.html").render(title=folder.path.resolve().name, data=data)
    page = folder.review / "index.html"
    with atomic_output(page, overwrite=True) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return page


def _columns(catalogue: QTable) -> dict[str, list[Any]]:
    """Return what the page shows, as numbers where it sorts by them and otherwise as text."""
    texts = "id", "kind", "frame", "match_status", "match_name", "match_type"
    digits = {"score": 4, "diameter": 1, "match_separation": 1, "n_covered": 0, "n_detected": 0}
    numbers = {name: as_floats(catalogue, name).round(n) for name, n in digits.items()}
    numbers |= {axis: getattr(catalogue["coord"], axis).deg.round(6) for axis in ("ra", "dec")}
    return {
        **{name: as_text(catalogue, name).tolist() for name in texts},
        **{name: np.nan_to_num(values).tolist() for name, values in numbers.items()},
        **{name: _with_error(catalogue, name) for name in ("flux", "surface_brightness")},
        "flags": [", ".join(flag_words(flags, DetectFlag)) for flags in catalogue["flags"]],
    }


def _with_error(catalogue: QTable, name: str) -> list[str]:
    values, errors = as_floats(catalogue, name), as_floats(catalogue, f"{name}_err")
    if f"{name}_unit" in catalogue.colnames:
        units = as_text(catalogue, f"{name}_unit")
    else:
        units = np.full(len(catalogue), f"{catalogue[name].unit or u.one:unicode}")
    return list(map(_measurement, values, errors, units))


def _measurement(value: float, error: float, unit: str) -> str:
    if not np.isfinite(value):
        return ""
    power = int(np.floor(np.log10(abs(value)))) if value else 0
    if 0 <= power <= 3:
        return f"{value:.{3 - power}f} ± {error:.{3 - power}f} {unit}"
    exponent = str(power).translate(_SUPERSCRIPTS)
    return f"({value / 10.0**power:.3f} ± {error / 10.0**power:.3f}) × 10{exponent} {unit}"


def _write_pictures(folder: SurveyFolder, catalogue: QTable, progress: bool) -> list[Any]:
    """Unpack each object's picture from its best detection, and return the rest of each view."""
    found = folder.load("detections", ["id", "result", "row", "best"])
    found = found[found["best"] & found["id"].isin(catalogue["id"])]
    pictures = folder.review / "cutouts"
    pictures.mkdir(parents=True, exist_ok=True)
    views = {}
    groups = found.groupby("result", observed=True)
    for key, rows in progress_bar(groups, "Cut-outs", "pair", shown=progress, delay=1):
        drawn = read_result(folder.result(key), views=True).views
        for name, row in zip(rows["id"], rows["row"], strict=True):
            view = views[name] = drawn[row] | {"picture": f"cutouts/{key}_{row}.png"}
            (folder.review / view["picture"]).write_bytes(base64.b64decode(view.pop("png")))
    if strangers := set(catalogue["id"]) - set(views):
        raise InputError(
            f"{folder.catalogue} has an id that the survey did not give it, {min(strangers)}. "
            "Run the survey again to restore the catalogue."
        )
    return [views[name] for name in catalogue["id"]]
