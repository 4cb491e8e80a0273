"""Write the review page: one HTML file, and a picture of each object beside it."""

import re
from collections.abc import Iterator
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
from astro_nebula.review.pictures import is_faint
from astro_nebula.review.sightings import Sighting, band_labels, picture_of, sightings_of
from astro_nebula.survey import verdicts
from astro_nebula.survey.folder import SurveyFolder
from astro_nebula.survey.pairing import digest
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
    with SurveyFolder.finished(survey) as folder:
        catalogue = read_table(folder.catalogue)
        catalogue = catalogue[catalogue["score"] >= min_score]
        if len(catalogue) > MAX_OBJECTS:
            raise InputError(
                f"The survey has {len(catalogue):,} objects, and a page holds {MAX_OBJECTS:,}. "
                "Leave out the least likely with min_score (--min-score)."
            )
        merged = verdicts.stored_verdicts(folder)
        frames, views = _write_pictures(folder, catalogue, progress)
        data = {
            "uuid": folder.record["uuid"],
            "format": verdicts.FORMAT_VERSION,
            "categories": verdicts.CATEGORIES,
            "verdicts": [row[:4] for row in merged.values()],
            "frames": frames,
            "columns": _listed(catalogue) | {"frame": [view.pop("frame") for view in views]},
        }
        more = (facts | view for facts, view in zip(_facts(catalogue), views, strict=True))
        page = folder.review / "index.html"
        title, bands = folder.path.resolve().name, band_labels(catalogue)
        render_page(page, title=title, bands=bands, data=data, more=more)
        shown = {view["picture"] for view in views}
        for path in (folder.review / "cutouts").glob("*.png"):
            if path.stem not in shown and re.fullmatch(r"[\da-f]{24}(_\d+)?", path.stem):
                path.unlink()
    return page


def render_page(path: Path, **contents: Any) -> None:
    """Fill in the page's template, and write it."""
    templates = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    with atomic_output(path, overwrite=True) as scratch:
        templates.get_template("index.html").stream(**contents).dump(str(scratch), "utf-8")


def _listed(catalogue: QTable) -> dict[str, list[Any]]:
    """Return the columns that the list shows, filters and sorts by."""
    numbers = {n: as_floats(catalogue, n).round(d) for n, d in (("score", 9), ("diameter", 1))}
    numbers |= {axis: getattr(catalogue["coord"], axis).deg.round(6) for axis in ("ra", "dec")}
    texts = "id", "kind", "match_status", "match_name"
    return {
        **{name: as_text(catalogue, name).tolist() for name in texts},
        **{name: np.nan_to_num(values).tolist() for name, values in numbers.items()},
    }


def _facts(catalogue: QTable) -> Iterator[dict[str, Any]]:
    """Yield what else the page says of each object."""
    columns = {
        "match_type": as_text(catalogue, "match_type").tolist(),
        "match_separation": np.nan_to_num(as_floats(catalogue, "match_separation")).round(1),
        **{name: catalogue[name].tolist() for name in ("n_covered", "n_detected")},
        **{name: _with_error(catalogue, name) for name in ("flux", "surface_brightness")},
        "flags": [", ".join(flag_words(flags, DetectFlag)) for flags in catalogue["flags"]],
    }
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _with_error(catalogue: QTable, name: str) -> list[str]:
    values, errors = as_floats(catalogue, name), as_floats(catalogue, f"{name}_err")
    if f"{name}_unit" in catalogue.colnames:
        units = as_text(catalogue, f"{name}_unit")
    else:
        units = np.full(len(catalogue), f"{catalogue[name].unit or u.one:unicode}")
    return list(map(_measurement, values, errors, units, strict=True))


def _measurement(value: float, error: float, unit: str) -> str:
    if not np.isfinite(value):
        return ""
    power = int(np.floor(np.log10(abs(value)))) if value else 0
    if 0 <= power <= 3:
        return f"{value:.{3 - power}f} ± {error:.{3 - power}f} {unit}"
    exponent = str(power).translate(_SUPERSCRIPTS)
    return f"({value / 10.0**power:.3f} ± {error / 10.0**power:.3f}) × 10{exponent} {unit}"


def _view(sightings: list[Sighting], frames: dict[tuple[str, str], int]) -> dict[str, Any]:
    """Return an object's visits and its outline. `frames` numbers each new name and date."""
    visits, view = [], {}
    for row, frame, score, (stamp, _, _) in sightings:
        number = frames.setdefault((frame, row.date), len(frames))
        visits.append([number, round(score, 9) if row.detected else None, round(row.weight, 2)])
        if row.best:
            # In thousandths of a panel, from its top left corner.
            outline = np.rint(500 - 1000 * np.ravel(stamp.outline) / stamp.side()).astype(int)
            view = {"frame": number, "side": round(stamp.side(), 1), "outline": outline.tolist()}
            view["smoothed"] = is_faint(stamp)
    return view | {"visits": visits}


def _write_pictures(
    folder: SurveyFolder, catalogue: QTable, progress: bool
) -> tuple[list[tuple[str, str]], list[dict[str, Any]]]:
    """Draw each object. Return the frames' names and dates, and what the page needs of each."""
    (folder.review / "cutouts").mkdir(parents=True, exist_ok=True)
    frames: dict[tuple[str, str], int] = {}
    views, ids = {}, catalogue["id"].tolist()
    objects = sightings_of(folder, ids)
    bar = progress_bar(objects, "Cut-outs", "object", shown=progress, total=len(ids), delay=1)
    for name, sightings in bar:
        key = digest([(one.row.result, one.row.row, one.row.best) for one in sightings])
        views[name] = {"picture": key, **_view(sightings, frames)}
        # Its name changes with all that it shows, so one that is there is right.
        if not (path := folder.review / "cutouts" / f"{key}.png").exists():
            with atomic_output(path) as scratch:
                picture_of(sightings).image().save(scratch, compress_level=1)
    return list(frames), [views[name] for name in ids]
