"""Place a list of known nebulae on a frame."""

import math
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import QTable
from numpy.typing import NDArray

from astro_nebula.catalogues import read_catalogue
from astro_nebula.catalogues.columns import diameters, hash_types, match_status, verdict_labels
from astro_nebula.catalogues.positions import find_diameter, find_positions, has_position
from astro_nebula.catalogues.sources import as_table, is_remote
from astro_nebula.detection.pair import Pair
from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.images import read_regions
from astro_nebula.images.region_files import REGION_SUFFIXES
from astro_nebula.tables.columns import as_floats, as_text, find_column, list_names

type Columns = tuple[
    NDArray[np.float64], NDArray[np.float64], NDArray[np.float64], NDArray[np.str_]
]

_POINT_WIDTHS = 2.2  # A star's own 10% isophote is about this many seeing widths across.


def read_truth(source: Any, pair: Pair) -> QTable:
    """Return the known objects that lie on a pair's data.

    Parameters
    ----------
    source : path, regions.Regions, Table or DataFrame
        A DS9 or CRTF file, or regions, with a circle, ellipse, box or polygon around each object.
        Or a table, such as a HASH export, with sky positions and ``diameter`` or ``MajDiam``, or
        with ``x``, ``y`` and ``diameter_pix``. A ``kind`` or ``label`` column that holds the
        words below is kept, and so are the verdicts in a reviewed survey's catalogue.
    pair : Pair
        The frames.

    Returns
    -------
    astropy.table.QTable
        ``x``, ``y`` and ``diameter_pix`` in the Hα frame, and ``kind``. That is ``nebula``;
        ``point`` if the object is no wider than a star; ``negative`` if it is known to be no
        emitter; or ``ignored`` if it has no diameter, or HASH lists it as something else than a
        planetary nebula. Every row has a diameter: a star's, if none larger was given.
    """
    source = load_truth(source)
    x, y, size, kind = (_from_table if isinstance(source, QTable) else _from_regions)(source, pair)
    star = _POINT_WIDTHS * pair.levels.fwhm[0]
    by_size = np.where(np.isnan(size), "ignored", np.where(size <= star, "point", "nebula"))
    stated = np.isin(kind, ["point", "ignored", "negative"]) | (
        (kind == "nebula") & np.isfinite(size)
    )
    kind = np.where(stated, kind, by_size)
    size = np.where(kind == "nebula", size, np.fmax(size, star))

    height, width = pair.shape
    seen = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)
    seen[seen] = ~pair.mask[y[seen].round().astype(int), x[seen].round().astype(int)]
    return QTable({"x": x, "y": y, "diameter_pix": size, "kind": kind})[seen]


def load_truth(source: Any) -> QTable | list[Any]:
    """Read what `read_truth` takes into a table or a list of regions, to use on many frames."""
    if isinstance(source, str | os.PathLike):
        if Path(source).suffix.lower() in REGION_SUFFIXES:
            return read_regions(source)
        if is_remote(source):
            return read_catalogue(source)
    elif isinstance(source, list) or type(source).__name__ == "Regions":
        return list(source)
    return as_table(source)


def _from_table(table: QTable, pair: Pair) -> Columns:
    x_name, y_name = (find_column(table, f"{axis} {axis}_pix {axis}_centroid") for axis in "xy")
    coords = None if x_name and y_name and pair.wcs is None else find_positions(table)
    if coords is not None:
        _warn_of_unplaced(has_position(coords))
        x, y = _to_pixels(coords, pair)
        size = (diameters(table) / pair.pixel_scale).to_value(u.one)
        if np.isnan(size).all() and find_column(table, "diameter_pix"):
            size = _sizes_in_pixels(table, pair)
    elif x_name and y_name:
        x, y = as_floats(table, x_name), as_floats(table, y_name)
        _warn_of_unplaced(np.isfinite(x + y))
        size = _sizes_in_pixels(table, pair)
    else:
        raise _lacks("places", table)
    return x, y, size, _stated_kinds(table)


def _sizes_in_pixels(table: QTable, pair: Pair) -> NDArray[np.float64]:
    """Return the diameters in pixels, which a number without a unit is taken to be."""
    name = find_column(table, "diameter_pix")
    if (found := (name, None) if name else find_diameter(table)) is None:
        raise _lacks("diameters", table)
    size, unit = as_floats(table, found[0]), found[1]
    if unit not in (None, u.pix):
        _require_wcs(pair)
        size = (size * unit / pair.pixel_scale).to_value(u.one)
    return np.where(size > 0, size, np.nan)


def _lacks(what: str, table: QTable) -> InputError:
    return InputError(
        f"The known objects have no {what} among their columns ({list_names(table.colnames)}). "
        "Give ra, dec and diameter, or give x, y and diameter_pix in pixels."
    )


def _warn_of_unplaced(placed: NDArray[np.bool_]) -> None:
    if (rows := np.flatnonzero(~placed)).size:
        message = f"{rows.size} known objects, such as row {rows[0] + 1}, have no position."
        warnings.warn(f"{message} They are left out.", NebulaWarning, stacklevel=4)


def _stated_kinds(table: QTable) -> NDArray[np.str_]:
    """Return each row's ``kind``, unless its ``label``, ``verdict`` or HASH status overrules it."""
    kind, label, verdict = (
        np.strings.lower(as_text(table, find_column(table, name)))
        for name in ("kind", "label", "verdict")
    )
    if (verdict != "").any():
        label = verdict_labels(verdict)
    not_a_pn = (hash_types(table) != "") & (match_status(table) == "known object")
    kind = np.where(not_a_pn, "ignored", kind)
    return np.where(np.isin(label, ["negative", "ignored"]), label, kind)


def _from_regions(regions: list[Any], pair: Pair) -> Columns:
    rows = []
    for region in regions:
        if hasattr(region, "to_pixel"):
            place = region.vertices[0] if hasattr(region, "vertices") else _centre(region)
            if place is None or np.isnan(_to_pixels(place.reshape(1), pair)).any():
                continue
            region = region.to_pixel(pair.wcs)
        if (box := _box(region)) is not None:
            rows.append(box)
    x, y, size = np.reshape(rows, (-1, 3)).T
    return x, y, size, np.full(len(x), "")


def _centre(region: Any) -> Any:
    return None if hasattr(region, "text") else getattr(region, "center", None)


def _box(region: Any) -> tuple[float, float, float] | None:
    """Return the centre and the longer side of a pixel region's box; None for a line or a label."""
    if hasattr(region, "vertices"):
        vertices = np.array(region.vertices.xy)
        x, y = (vertices.min(1) + vertices.max(1)) / 2
        return x, y, np.ptp(vertices, axis=1).max()
    if (centre := _centre(region)) is None:
        return None
    if hasattr(region, "angle"):
        width = getattr(region, "outer_width", 0) or region.width
        height = getattr(region, "outer_height", 0) or region.height
        turn = np.array([abs(f(region.angle.to_value(u.rad))) for f in (math.cos, math.sin)])
        combine: Any = np.hypot if "Ellipse" in type(region).__name__ else np.add
        return centre.x, centre.y, combine(width * turn, height * turn[::-1]).max()
    # A point region has no radius, and marks an unresolved object.
    return centre.x, centre.y, 2 * getattr(region, "radius", getattr(region, "outer_radius", 0))


def _to_pixels(coords: SkyCoord, pair: Pair) -> NDArray[np.float64]:
    """Return x and y, NaN for places so far off that the WCS might fold them onto the frame."""
    wcs = _require_wcs(pair)
    middle = wcs.pixel_to_world(pair.shape[1] / 2, pair.shape[0] / 2)
    near = middle.separation(coords) / pair.pixel_scale < 0.6 * math.hypot(*pair.shape)
    pixels = np.full((2, len(coords)), np.nan)
    if near.any():
        pixels[:, near] = wcs.world_to_pixel(coords[near])
    return pixels


def _require_wcs(pair: Pair) -> Any:
    if pair.wcs is None:
        raise InputError(
            f"The known objects are given on the sky, but {pair.names[0]} has no WCS. "
            "Give pixel regions, or a table with x, y and diameter_pix."
        )
    return pair.wcs
