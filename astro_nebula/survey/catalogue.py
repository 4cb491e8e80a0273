"""Turn the results of every pair into one catalogue."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import astropy.units as u
import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from astropy.table import QTable
from numpy.typing import NDArray

from astro_nebula.catalogues.sphere import unit_vectors
from astro_nebula.detection.flags import DetectFlag
from astro_nebula.survey.folder import SurveyFolder
from astro_nebula.survey.footprints import Vectors, covering
from astro_nebula.survey.merging import merge_detections
from astro_nebula.survey.naming import name_objects
from astro_nebula.survey.results import PairResult

_REGISTER = {"id": "str", "ra": float, "dec": float, "radius": float}
_BOOKKEEPING = ["ra", "dec", "pair", "row", "units"]


@dataclass(frozen=True)
class Collected:
    """The results of all pairs.

    Attributes
    ----------
    detections : pandas.DataFrame
        One row each, with the number of its ``pair``, its ``row`` there, and an index into `units`.
    units : list of dict
        Each set of columns' units that occurs: frames need not all be calibrated alike.
    cells : numpy.ndarray
        Where each pair has data.
    frames : list of str
        Each pair's Hα frame.
    warnings : dict
        What the search of a frame warned of.
    """

    detections: pd.DataFrame
    units: list[dict[str, str]]
    cells: NDArray[np.uint8]
    frames: list[str]
    warnings: dict[str, str]


def collect(results: Iterable[PairResult]) -> Collected:
    """Gather results, of which there must be at least one."""
    groups, cells, frames, warnings = defaultdict(list), [], [], {}
    for number, result in enumerate(results):
        # As bytes, since each array read from a file has a bulky dtype of its own.
        layout = result.rows.dtype, tuple(result.info["units"].items())
        groups[layout].append((number, len(result.rows), result.rows.tobytes()))
        cells.append(result.cells)
        frames.append(result.info["halpha"])
        if result.info["warnings"]:
            warnings[frames[-1]] = " ".join(result.info["warnings"])
    parts = []
    for index, ((dtype, _), members) in enumerate(groups.items()):
        numbers, counts, rows = zip(*members, strict=True)
        part = pd.DataFrame(np.frombuffer(b"".join(rows), dtype))
        part["pair"], part["units"] = np.repeat(numbers, counts), index
        parts.append(part.assign(row=part.groupby("pair").cumcount()))
    detections = pd.concat(parts).sort_values(["pair", "row"], ignore_index=True)
    units = [dict(units) for _, units in groups]
    return Collected(detections, units, np.array(cells), frames, warnings)


def build_catalogue(
    found: Collected, footprints: Vectors, keys: Sequence[str], folder: SurveyFolder
) -> QTable:
    """Return one row for each object, best first, and record its id and its detections."""
    detections = found.detections
    points = unit_vectors(detections["ra"], detections["dec"])
    radii = np.radians(detections["semimajor"].to_numpy(float) / 3600)
    pairs = detections["pair"].to_numpy()
    clipped = detections["flags"].to_numpy() & int(DetectFlag.EDGE | DetectFlag.MASKED) != 0
    best = merge_detections(points, radii, detections["score"].to_numpy(), clipped, pairs)
    chosen, owner = np.unique(best, return_inverse=True)
    objects = detections.iloc[chosen]

    register = folder.load("register", list(_REGISTER)).astype(_REGISTER)
    ids, register = name_objects(objects[["ra", "dec"]].assign(radius=radii[chosen]), register)
    folder.save("register", register)
    sightings = detections[["row", "ra", "dec", "x", "y", "diameter", "diameter_pix", "kind"]]
    folder.save(
        "detections",
        sightings.assign(
            id=pd.Categorical.from_codes(owner, ids),
            result=pd.Categorical.from_codes(pairs, keys),
            best=best == np.arange(len(best)),
        ),
    )

    table = QTable({"id": np.array(ids, str)})
    table["coord"] = SkyCoord(objects["ra"].to_numpy(), objects["dec"].to_numpy(), unit="deg")
    _add_measurements(table, objects, found.units)
    # A frame that shows a piece of an object counts as covering it, wherever the centre lies.
    showed = np.unique(owner * len(keys) + pairs)
    covered = [o * len(keys) + p for p, o in covering(footprints, found.cells, points[chosen])]
    for name, codes in (("n_covered", [showed, *covered]), ("n_detected", [showed])):
        table[name] = np.bincount(np.unique(np.hstack(codes)) // len(keys), minlength=len(table))
    table["frame"] = np.array(found.frames)[pairs[chosen]]
    return table[np.lexsort((table["id"], -table["score"]))]


def _add_measurements(table: QTable, objects: pd.DataFrame, units: list[dict[str, str]]) -> None:
    for name in objects.columns.drop(_BOOKKEEPING):
        numeric = pd.api.types.is_numeric_dtype(objects[name])
        values = objects[name].to_numpy(None if numeric else str)
        used = {unit[name] for unit in units if name in unit}
        table[name] = values * u.Unit(*used) if len(used) == 1 and any(used) else values
        if len(used) > 1:  # No one unit is true of the column.
            spelled = np.array([unit.get(name, "") for unit in units])
            table[f"{name}_unit"] = spelled[objects["units"].to_numpy()]
