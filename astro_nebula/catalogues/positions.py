"""Find a table's angles on the sky, whatever they are called and however they are written."""

import re

import astropy.units as u
import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from astropy.table import Table
from numpy.typing import NDArray

from astro_nebula.exceptions import InputError
from astro_nebula.tables.columns import as_floats, as_text, find_column, list_names, plain_name

# Best first. HASH's DRAJ2000 is RAJ2000 in degrees.
_RA = "coordra draj2000 radeg raj2000 raicrs ra ra2000 alphaj2000 rightascension cenra objra rahms"
_DEC = (
    "coorddec ddecj2000 dedeg decdeg dej2000 decj2000 deicrs decicrs dec de decl dec2000 de2000 "
    "deltaj2000 declination cendec objdec decdms dedms"
)
_AXES = {"icrs": (_RA, _DEC), "galactic": ("glon glondeg l", "glat glatdeg b")}
_SEXAGESIMAL = (
    r"^([+-]?)\s*(\d+)\s*([hd°: ])\s*(\d+(?:\.\d*)?)\s*(?:[m'′: ]\s*(\d+(?:\.\d*)?)?\s*[s\"″]?)?$"
)
# How a heading, as in "Diameter (arcmin)" or "ra_hours", may give a unit. An "ra_arcsec" is an
# offset, and an "ra_h" has its minutes in another column, so neither is a position.
_POSITION_UNITS = {
    r"deg(rees?)?|°|dd?:mm?:ss?(\.s+)?|dms": u.deg,
    r"hours|(?<!_)(h|hr|hour)|hh?:mm?:ss?(\.s+)?|hms": u.hourangle,
    r"rad(ians?)?": u.rad,
}
_SIZE_UNITS = {
    r"deg(rees?)?|°": u.deg,
    r"arcmin(utes?)?|['′]": u.arcmin,
    r"arcsec(onds?)?|[\"″]": u.arcsec,
}
_DIAMETER = "diameter majdiam majdiamarcsec diameterarcsec diam"

Angle = tuple[str, u.UnitBase | None]  # A column's name, and its unit if it has one.


def sky_positions(table: Table) -> SkyCoord:
    """Return the position of each row.

    Parameters
    ----------
    table : astropy.table.Table
        It has a SkyCoord column, or right ascension and declination, or Galactic coordinates,
        under their usual names. Numbers are degrees unless the column or its heading has a unit.
        Text may be sexagesimal, with right ascension in hours.

    Returns
    -------
    astropy.coordinates.SkyCoord
        In ICRS, and NaN where a row has no position.
    """
    if (coords := find_positions(table)) is None:
        raise InputError(
            f"The table has no sky positions among its columns ({list_names(table.colnames)}). "
            "Name them ra and dec. Detections have them only if the frames have a WCS."
        )
    return coords


def find_positions(table: Table) -> SkyCoord | None:
    """Return what `sky_positions` does, or None if no columns hold positions."""
    for name in sorted(table.colnames, key=lambda name: name != "coord"):
        if isinstance(table[name], SkyCoord):
            return table[name].icrs
    if {"RAh", "RAm", "RAs", "DE-", "DEd", "DEm", "DEs"} <= set(table.colnames):
        table = _join_sexagesimal_fields(table)
    for frame, axes in _AXES.items():
        longitude, latitude = (_find_angle(table, names, _POSITION_UNITS) for names in axes)
        if longitude and latitude:
            lon = _degrees(table, *longitude, limit=360, hours=frame == "icrs")
            lat = _degrees(table, *latitude, limit=90, hours=False)
            return SkyCoord(lon * u.deg, lat * u.deg, frame=frame).icrs
    return None


def has_position(coords: SkyCoord) -> NDArray[np.bool_]:
    """Return which of some ICRS coordinates are not NaN."""
    return np.isfinite(coords.ra.deg + coords.dec.deg)


def find_diameter(table: Table) -> Angle | None:
    """Return the column of diameters and its unit, or None if there is none."""
    return _find_angle(table, _DIAMETER, _SIZE_UNITS)


def _find_angle(table: Table, names: str, units: dict[str, u.UnitBase]) -> Angle | None:
    """Return the column that has one of `names`, perhaps followed by a unit, and its unit."""
    headings = {name: _split_heading(name, units) for name in table.colnames}
    with_units = (n for w in names.split() for n, (stem, _) in headings.items() if stem == w)
    if (name := find_column(table, names) or next(with_units, None)) is None:
        return None
    unit = getattr(table[name], "unit", None)
    if unit in (None, u.one) or isinstance(unit, u.UnrecognizedUnit):
        unit = headings[name][1]
    return name, u.hourangle if unit == u.hour else unit


def _split_heading(heading: str, units: dict[str, u.UnitBase]) -> Angle:
    for pattern, unit in units.items():
        if match := re.search(rf"[\s_/(\[](?:{pattern})[)\]]?$", heading.strip(), re.IGNORECASE):
            return plain_name(match.string[: match.start()]), unit
    return plain_name(heading), None


def _degrees(
    table: Table, name: str, unit: u.UnitBase | None, *, limit: float, hours: bool
) -> NDArray[np.float64]:
    numbers = as_floats(table, name, strict=False)
    values = np.where(numbers == -999, np.nan, numbers)
    if unit is not None and unit.is_equivalent(u.deg):
        values *= unit.to(u.deg)
    unread = np.zeros(len(table), bool)
    if table[name].dtype.kind not in "fiu":
        text = as_text(table, name)
        rest = np.isnan(numbers) & (text != "")
        values[rest] = _parse_sexagesimal(text[rest], hours=hours)
        unread = rest & np.isnan(values)
    if (wrong := np.flatnonzero(unread | (np.abs(values) > limit))).size:
        raise InputError(
            f"Row {wrong[0] + 1} has {name} = '{table[name][wrong[0]]}', which is no position. "
            "Write degrees or hh:mm:ss and dd:mm:ss, or leave the cell empty."
        )
    return values


def _parse_sexagesimal(text: NDArray[np.str_], *, hours: bool) -> NDArray[np.float64]:
    # Astropy's parser takes a row at a time, a hundred times slower, and names no row on failure.
    series = pd.Series(text, dtype=str).str.replace("−", "-").str.replace(",", ".")
    fields = series.str.extract(_SEXAGESIMAL)
    whole, minutes, seconds = (fields[index].astype(float).to_numpy() for index in (1, 3, 4))
    seconds = np.nan_to_num(seconds)
    values = np.where(fields[0] == "-", -1, 1) * (whole + minutes / 60 + seconds / 3600)
    values[(minutes > 60) | (seconds > 60)] = np.nan
    return np.where(hours & ~fields[2].isin(["d", "°"]), 15 * values, values)


def _join_sexagesimal_fields(table: Table) -> Table:
    """Return the position that CDS's own format spreads over seven columns."""

    def join(*names: str) -> NDArray[np.float64]:
        return np.sum([as_floats(table, name) / 60**i for i, name in enumerate(names)], axis=0)

    sign = np.where(as_text(table, "DE-") == "-", -1, 1)
    return Table({"ra": 15 * join("RAh", "RAm", "RAs"), "dec": sign * join("DEd", "DEm", "DEs")})
