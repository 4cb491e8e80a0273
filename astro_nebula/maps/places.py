"""Turn the places that a user names into the nebulae to measure."""

import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.nddata import NDData
from astropy.table import vstack
from astropy.wcs import WCS
from scipy import ndimage
from scipy.spatial import KDTree

from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.images.region_files import REGION_SUFFIXES, read_regions
from astro_nebula.images.region_table import RegionTable
from astro_nebula.maps.field import Field
from astro_nebula.maps.located import Located, as_rows, pixels_of
from astro_nebula.maps.locating import describe_regions, locate
from astro_nebula.tables import read_table
from astro_nebula.tables.columns import as_floats, find_column


class _Places(NamedTuple):
    """Each place's name and (x, y), and an image of those that have pixels, counted from 1."""

    names: Any
    centres: np.ndarray
    image: np.ndarray


def locate_places(field: Field, places: Any, threshold: float) -> Located:
    """Return a row for each place in the data, with its name as ``place`` and its ``order``.

    A position takes the shape of the nebula at whose middle it lies, and is otherwise a point.
    The field's other compact objects follow with an order of -1, so that their light is fitted too.
    """
    names, centres, image = _read_places(places, field.maps.shape, field.maps.wcs)
    valid, (known, found, giant) = np.isfinite(field.summed[1]), locate(field, threshold)
    centres, image = np.nan_to_num(centres, nan=-1e6).clip(-1e6, 1e6), image * valid
    points = as_rows(centres[:, 0], centres[:, 1], np.nan, 0.0, field.seeing.blue, np.nan, -1)
    points["kind"][:], points["order"] = "point", np.arange(len(points))
    is_inside = (np.abs(centres - np.transpose(pixels_of(points, valid.shape)[::-1])) < 1).all(1)
    is_point = (
        is_inside & valid[pixels_of(points, valid.shape)] & ~np.isin(points["order"] + 1, image)
    )

    apart, nearest = KDTree(np.c_[known["x"], known["y"]]).query(centres)
    taken = is_point & (apart < np.append(known["fwhm_pix"] / 2, [0])[nearest])
    for place, row in zip(np.flatnonzero(taken), known[nearest[taken]], strict=True):
        if row["region"]:
            image[(found.segmentation == row["region"]) & (image == 0)] = place + 1
        else:
            points[place] = *row, place
    has_pixels = np.isin(points["order"] + 1, image)
    if lost := np.sum(~(has_pixels | is_point)):
        message = f"{lost} of the {len(names)} places lie outside the data, and get no row."
        warnings.warn(message, NebulaWarning, stacklevel=3)

    is_giant = giant is not None and has_pixels.any() and image[giant.outline].any()
    found = found._replace(segmentation=np.append(0, np.cumsum(has_pixels)).astype("i4")[image])
    outlines, others = describe_regions(field, found), known[known["region"] == 0]
    outlines["order"], others["order"] = np.flatnonzero(has_pixels), np.full(len(others), -1)
    table = vstack([outlines, points[is_point & ~has_pixels], others])
    table["host"] = found.segmentation[pixels_of(table, valid.shape)] * (table["region"] == 0)
    table["place"] = np.asarray(names)[table["order"]] if len(names) else table["order"]
    return Located(table, found, giant if is_giant and len(outlines) == 1 else None)


def _read_places(places: Any, shape: tuple[int, ...], wcs: WCS | None) -> _Places:
    from regions import Region, Regions  # Slow to import.

    if isinstance(places, str | os.PathLike) and Path(places).suffix.lower() in REGION_SUFFIXES:
        places = read_regions(places)
    if isinstance(places, RegionTable):  # Its points are measured as points.
        _, centres, image = _from_regions(list(places.regions), shape, wcs)
        image[np.isin(image, 1 + np.flatnonzero(places["kind"] == "point"))] = 0
        return _Places(places["id"], centres, image)
    if isinstance(places, Region | Regions | list):
        return _from_regions([places] if isinstance(places, Region) else list(places), shape, wcs)
    marks = places.data if isinstance(places, NDData) or hasattr(places, "labels") else places
    if isinstance(marks, np.ndarray) and not marks.dtype.names:
        return _from_image(marks, shape)
    return _Places(*_from_table(places, wcs), np.zeros(shape, int))


def _from_image(marks: np.ndarray, shape: tuple[int, ...]) -> _Places:
    if marks.shape != shape or marks.dtype.kind not in "biu":
        raise InputError(
            f"An image of places must hold booleans or whole numbers, in the shape {shape}. Give "
            "positions as a SkyCoord, or as a table with x and y."
        )
    marks = ndimage.label(marks)[0] if marks.dtype.kind == "b" else marks.clip(0)
    names = np.unique(marks[marks > 0])
    return _Places(names, np.full((len(names), 2), np.nan), np.searchsorted(names, marks, "right"))


def _from_regions(regions: list[Any], shape: tuple[int, ...], wcs: WCS | None) -> _Places:
    image, centres = np.zeros(shape, int), np.full((len(regions), 2), np.nan)
    if not all(hasattr(region, "visual") for region in regions):
        raise InputError("A list of places must hold regions. Give positions as one SkyCoord.")
    regions = [r if hasattr(r, "to_mask") else r.to_pixel(_required(wcs)) for r in regions]
    for row in np.argsort([-region.area for region in regions]):  # The smaller is on top.
        region = regions[row]
        centres[row] = region.center.xy if hasattr(region, "center") else np.nan
        if 0 < region.area < np.inf:
            mask = region.to_mask("center")
            window, part = mask.get_overlap_slices(shape)
            if window is not None:
                image[window][mask.data[part] > 0] = row + 1
    return _Places(np.arange(1, len(regions) + 1), centres, image)


def _from_table(places: Any, wcs: WCS | None) -> tuple[Any, np.ndarray]:
    from astro_nebula.catalogues.positions import find_positions  # It loads pandas.

    table = read_table({"coord": places.reshape(-1)} if isinstance(places, SkyCoord) else places)
    coords, axes = find_positions(table), [find_column(table, axis) for axis in "xy"]
    if coords is not None and (wcs is not None or None in axes):
        centres = _required(wcs).world_to_pixel(coords)
    elif None not in axes:
        centres = [as_floats(table, str(axis)) for axis in axes]
    else:
        raise InputError("The table of places has no positions. Name them ra and dec, or x and y.")
    name = find_column(table, "id name")
    names = table[name] if name else np.arange(1, len(table) + 1)
    return names, np.transpose(centres).reshape(-1, 2)


def _required(wcs: WCS | None) -> WCS:
    if wcs is None:
        raise InputError("The places are on the sky, but the data have no WCS. Give x and y.")
    return wcs
