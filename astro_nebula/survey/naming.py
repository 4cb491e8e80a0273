"""Give each object an id, and the same one in every later run."""

from itertools import count

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from astro_nebula.catalogues.sphere import neighbours, unit_vectors
from astro_nebula.survey.merging import ASTROMETRY


def name_objects(objects: pd.DataFrame, register: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """Return the ids of `objects`, and the register brought up to date.

    An object inherits the id of the most similar registered one that it overlaps, and is otherwise
    named after its position. An id is never dropped from the register, so that a verdict on it
    cannot pass to an object elsewhere.

    Parameters
    ----------
    objects : pandas.DataFrame
        ``ra`` and ``dec`` in degrees, and ``radius`` in radians.
    register : pandas.DataFrame
        The same, with ``id``, for every object that has been named.
    """
    known = register["id"].tolist()
    inherited = _inherit(objects, register)
    taken = set(known)
    ids = []
    for row, name in enumerate(designations(objects["ra"].to_numpy(), objects["dec"].to_numpy())):
        if row in inherited:
            name = known[inherited[row]]
        elif name in taken:
            name = next(spare for n in count(2) if (spare := f"{name}_{n}") not in taken)
        taken.add(name)
        ids.append(name)
    retired = register.drop(index=register.index[list(inherited.values())])
    return ids, pd.concat([objects.assign(id=pd.array(ids, "str")), retired], ignore_index=True)


def designations(ra: NDArray[np.float64], dec: NDArray[np.float64]) -> list[str]:
    """Return names such as ``J211420.0+434136``, truncated as the IAU asks."""
    tenths, arcseconds = (ra % 360 * 2400).astype(int), (np.abs(dec) * 3600).astype(int)
    return [
        f"J{t // 36000:02}{t // 600 % 60:02}{t // 10 % 60:02}.{t % 10}"
        f"{'-' if south else '+'}{a // 3600:02}{a // 60 % 60:02}{a % 60:02}"
        for t, a, south in zip(tenths.tolist(), arcseconds.tolist(), dec < 0, strict=True)
    ]


def _inherit(new: pd.DataFrame, old: pd.DataFrame) -> dict[int, int]:
    """Return the row of `old` for each row of `new` that has one, using each once."""
    points, old_points = (unit_vectors(table["ra"], table["dec"]) for table in (new, old))
    radii, old_radii = new["radius"].to_numpy(), old["radius"].to_numpy()
    i, j = neighbours(KDTree(old_points), points, 1.2 * radii + ASTROMETRY)
    distance = np.linalg.norm(points[i] - old_points[j], axis=1)
    # A piece may grow into the whole nebula, but a star's id must not pass to a nebula around it.
    ratio = radii[i] / old_radii[j]
    links = np.argsort(distance + np.abs(radii[i] - old_radii[j]), kind="stable")
    links = links[((ratio > 1 / 4) & (ratio < 4))[links]]
    inherited: dict[int, int] = {}
    used = set()
    for row, old_row in zip(i[links].tolist(), j[links].tolist(), strict=True):
        if row not in inherited and old_row not in used:
            inherited[row] = old_row
            used.add(old_row)
    return inherited
