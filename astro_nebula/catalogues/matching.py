"""Match objects against a catalogue, by position."""

import warnings
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import QTable
from numpy.typing import NDArray
from scipy.spatial import KDTree

from astro_nebula.catalogues import columns
from astro_nebula.catalogues.positions import has_position, sky_positions
from astro_nebula.catalogues.sources import as_table, describe, read_catalogue
from astro_nebula.catalogues.sphere import chord, neighbours, ra_dec, unit_vectors
from astro_nebula.exceptions import InputError, NebulaWarning, ServiceError
from astro_nebula.tables.columns import add_results

DEFAULT_RADIUS = 20 * u.arcsec
NO_MATCH = "no match"
NOT_CHECKED = "not checked"


def crossmatch(
    found: Any,
    catalogue: Any,
    *,
    radius: u.Quantity | str = DEFAULT_RADIUS,
    within_diameter: bool = False,
) -> QTable:
    """Say which objects a catalogue already lists.

    Parameters
    ----------
    found : the result of `~astro_nebula.detect`, Table, DataFrame, SkyCoord or path
        The objects to look up.
    catalogue : str, path, Table, DataFrame or SkyCoord
        ``"hash"`` downloads HASH from VizieR, and ``"vizier:ID"`` any other catalogue there.
        Your positions are not sent. A file or a table, such as a HASH export, needs no network.
    radius : astropy.units.Quantity or str
        The farthest that a match may lie. The nearest entry is taken.
    within_diameter : bool
        Also match an object that lies inside a listed nebula, such as a knot of a large one.

    Returns
    -------
    astropy.table.QTable
        Every row of `found`, in order, with these columns added:

        ``match_status``
            ``true PN``, ``likely PN``, ``possible PN``, ``known object``, ``no match``, or
            ``not checked`` if VizieR did not answer or the row has no position.
        ``match_name``, ``match_type``
            The entry's name and HASH's ``PNstat`` code, or empty text.
        ``match_separation``
            In arcseconds, or NaN.

        An input column that has one of these names is kept as ``<name>_input``.

    Warns
    -----
    NebulaWarning
        If VizieR did not answer.

    Examples
    --------
    >>> found = {"ra": [318.5835, 10.0], "dec": [43.6933, 20.0]}
    >>> known = {"name": ["Ou 5"], "RAJ2000": ["21:14:20.0"], "DEJ2000": ["+43:41:36"]}
    >>> crossmatch(found, known)["match_status"].tolist()
    ['known object', 'no match']
    """
    radius = as_radius(radius)
    table = as_table(found)
    coords = sky_positions(table)
    try:
        known = read_catalogue(catalogue)
        checked = has_position(coords)
    except ServiceError as error:
        warnings.warn(f"{error} Every row is marked 'not checked'.", NebulaWarning, stacklevel=2)
        known, checked = QTable({"coord": coords[:0]}), np.zeros(len(table), bool)

    index, separation = nearest(coords, known["coord"], radius)
    if within_diameter:
        _match_inside(coords, known, index, separation)
    # Index -1 picks the value that is appended for rows with no match.
    status = np.append(columns.match_status(known), NO_MATCH)[index]
    added = {
        "match_status": np.where(checked, status, NOT_CHECKED),
        "match_name": np.append(columns.object_names(known), "")[index],
        "match_type": np.append(columns.hash_types(known), "")[index],
        "match_separation": separation,
    }
    add_results(table, added)
    table.meta = {**table.meta, "match": describe(catalogue), "radius": str(radius)}
    return table


def nearest(
    coords: SkyCoord, others: SkyCoord, radius: u.Quantity
) -> tuple[NDArray[np.intp], u.Quantity]:
    """Find the nearest of `others` to each of `coords`. Either may hold NaN, or be empty.

    Returns
    -------
    index : numpy.ndarray of int
        Into `others`, or -1 where none lies within `radius`.
    separation : astropy.units.Quantity
        In arcseconds, or NaN.
    """
    points, rows = _placed(coords)
    other_points, other_rows = _placed(others)
    first, _ = _distinct(other_points)
    other_points, other_rows = other_points[first], other_rows[first]
    reach = np.nextafter(chord(as_radius(radius).to_value(u.deg)), np.inf)
    distance, neighbour = KDTree(other_points).query(points, distance_upper_bound=reach)
    matched = np.isfinite(distance)
    index, separation = np.full(len(coords), -1), np.full(len(coords), np.nan) * u.arcsec
    index[rows[matched]] = other_rows[neighbour[matched]]
    separation[rows[matched]] = 2 * np.arcsin(distance[matched] / 2) * u.rad
    return index, separation


def as_radius(radius: u.Quantity | str) -> u.Quantity:
    """Return `radius` in arcseconds. A bare number is refused, since it might be degrees."""
    try:
        angle = u.Quantity(radius).to(u.arcsec)
    except TypeError, ValueError:
        angle = np.nan * u.arcsec
    if not (angle.isscalar and 0 < angle <= 180 * u.deg):
        raise InputError(f"The radius must be a positive angle, such as 20 arcsec, not {radius}.")
    return angle


def _placed(coords: SkyCoord) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return unit vectors for the rows that have a position, and the numbers of those rows."""
    icrs = coords.icrs
    points = unit_vectors(icrs.ra.deg, icrs.dec.deg)
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    return points[rows], rows


def _distinct(points: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first row at each place and each row's place: a tree cannot split twins."""
    ra, dec = ra_dec(points)
    return np.unique(ra + 1j * dec, return_index=True, return_inverse=True)[1:]


def _match_inside(
    coords: SkyCoord, known: QTable, index: NDArray[np.intp], separation: u.Quantity
) -> None:
    """Give each unmatched row the smallest listed nebula that it lies in."""
    unmatched = np.flatnonzero(index < 0)
    points, rows = _placed(coords[unmatched])
    first, place_of = _distinct(points)
    centres, entries = _placed(known["coord"])
    reach = np.nan_to_num(chord(columns.diameters(known)[entries].to_value(u.deg) / 2))
    # By rising size, and each circle once.
    _, circles = np.unique(np.column_stack([reach, centres]), axis=0, return_index=True)
    circle, place = neighbours(KDTree(points[first]), centres[circles], reach[circles])
    smallest = np.full(len(first), len(circles))
    np.minimum.at(smallest, place, circle)
    index[unmatched[rows]] = np.append(entries[circles], -1)[smallest[place_of]]
    new = unmatched[index[unmatched] >= 0]
    separation[new] = coords[new].separation(known["coord"][index[new]])
