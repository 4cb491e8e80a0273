"""Find a table's angles on the sky, whatever they are called and however they are written."""

import re
from functools import partial
from typing import Any

import astropy.units as u
import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from astropy.table import Table
from numpy.typing import NDArray

from astro_nebula.exceptions import InputError
from astro_nebula.images.systems import equatorial_frame, equatorial_system
from astro_nebula.tables.columns import as_floats, as_text, find_column, list_names, plain_name

# A name is an axis between optional words, with its letters and digits run together.
_BEFORE = "coord|cen|obj|object|target|source|src|fiber|plug|mean"
_AFTER = r"deg|degrees|icrs|fk[45]|[jb]?(?:18|19|20)\d\d\d?|hms|dms|sex|win|peak|sky|cen|mean|obj"
_AXIS = rf"({_BEFORE})?(?:{{0}})(?:{_AFTER})*|(?:{{1}})(?:{_AFTER})+|{{2}}"
_EQUATORIAL = (  # HASH's DRAJ2000 is RAJ2000 in degrees, and a bare alpha may be anything.
    _AXIS.format("ra|rightascension", "alpha|α", "draj2000"),
    _AXIS.format("de|dec|decl|declination", "delta|δ", "ddecj2000"),
)
_GALACTIC = (
    r"(glon|gall|galacticlongitude)(deg)?|l|lii",
    r"(glat|galb|galacticlatitude)(deg)?|b|bii",
)
_BEST_FIRST = ("^coord", "^dra|^ddec", "deg", "2000", "icrs", "^(ra|de|dec|decl|glon|glat)$")
_LOOKALIKE = re.compile(
    r"(?<![a-z])(r\.?a\.?[hms]?|de[dms]|decl?|right.?asc\w*|declination|alpha|α|world)(?![a-z])"
    r"|(ra|de)j\d|^(sky.?)?coord|^position$",
    re.IGNORECASE,
)
_NO_POSITION = re.compile(
    r"err|^e_|pm|off|sig|arcsec|^d_|delta.|sep|h.?(alpha|α)|[ab]_world", re.IGNORECASE
)
_SYSTEM = re.compile(r"icrs|fk[45]|[jb]?(?:18|19|20)\d\d(?:\.\d+)?", re.IGNORECASE)
_SEXAGESIMAL = (
    r"^([+-]?)\s*(\d+)\s*([hd°: ])\s*(\d+(?:\.\d*)?)\s*(?:[m'′: ]\s*(\d+(?:\.\d*)?)?\s*[s\"″]?)?$"
)
# How a heading, as in "Diameter (arcmin)" or "ra_hours", may give a unit. An "ra_arcsec" is an
# offset, and an "ra_h" has its minutes in another column, so neither is a position.
_POSITION_UNITS = {
    r"(decimal.)?deg(rees?)?|°|dd?:mm?:ss?(\.s+)?|dms": u.deg,
    r"hours|(?<!_)(h|hr|hour)|hh?:mm?:ss?(\.s+)?|hms": u.hourangle,
    r"rad(ians?)?": u.rad,
}
_SIZE_UNITS = {
    r"deg(rees?)?|°": u.deg,
    r"arcmin(utes?)?|['′]": u.arcmin,
    r"arcsec(onds?)?|[\"″]": u.arcsec,
}
_DIAMETER = "diameter majdiam majdiamarcsec diameterarcsec diam"

_ICRS, _J2000 = ("ICRS", None), ("FK5", 2000.0)  # They agree to 0.03 arcseconds.

type Degrees = NDArray[np.float64]
type System = tuple[str, float | None]
type Angle = tuple[str, u.UnitBase | None]  # A column's name, and its unit if it has one.


def sky_positions(table: Table) -> SkyCoord:
    """Return the position of each row.

    Parameters
    ----------
    table : astropy.table.Table
        It has a SkyCoord column, or right ascension and declination, or Galactic coordinates,
        under their usual names. Numbers are degrees unless the column or its heading has a unit.
        Text may be sexagesimal, with right ascension in hours. A frame or an equinox that the
        table declares is honoured.

    Returns
    -------
    astropy.coordinates.SkyCoord
        In ICRS, and NaN where a row has no position.

    Examples
    --------
    >>> from astropy.table import Table
    >>> table = Table({"RA (B1950)": ["18:51:43.7"], "Dec (B1950)": ["+32:57:56"]})
    >>> sky_positions(table).to_string("hmsdms", precision=0)
    ['18h53m35s +33d01m44s']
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
    if axes := _find_axes(table, _EQUATORIAL, "pos.eq.ra", "pos.eq.dec"):
        ra, dec = _read_axes(table, *axes, hours=True)
        return _to_icrs(table, ra, dec, axes[0][0], axes[1][0])
    if {"RAh", "RAm", "DE-", "DEd", "DEm"} <= set(table.colnames):
        return _to_icrs(table, *_join_sexagesimal_fields(table), "RAh", "DEd")
    if axes := _find_axes(table, _GALACTIC, "pos.galactic.lon", "pos.galactic.lat"):
        return SkyCoord(*_read_axes(table, *axes, hours=False), unit="deg", frame="galactic").icrs
    return None


def _find_axes(table: Table, patterns: tuple[str, str], *ucds: str) -> tuple[Angle, Angle] | None:
    longitude, latitude = map(partial(_find_axis, table), patterns, ucds, strict=True)
    return (longitude, latitude) if longitude and latitude else None


def _read_axes(table: Table, longitude: Angle, latitude: Angle, *, hours: bool) -> list[Degrees]:
    """Return both angles, unless they are rounded and a finer position may go unrecognised."""
    angles = [
        _degrees(table, *longitude, limit=360, hours=hours),
        _degrees(table, *latitude, limit=90, hours=False),
    ]
    others = [name for name in table.colnames if name not in (longitude[0], latitude[0])]
    others = [name for name in others if _LOOKALIKE.search(name) and not _NO_POSITION.search(name)]
    if hours:  # Those that are recognised have been passed over on purpose.
        others = [n for n in others if not re.fullmatch("|".join(_EQUATORIAL), _stem(n))]
        others = [n for n in others if table[n].ndim == 1 and hasattr(table[n], "dtype")]
        others = [n for n in others if not _is_rounded(as_floats(table, n, strict=False))]
    if others and _is_rounded(angles[1]):
        raise InputError(
            f"{longitude[0]} and {latitude[0]} are rounded, and the table seems to have finer "
            f"positions ({list_names(others)}) that are not recognised. Name those ra and dec, or "
            "remove them."
        )
    return angles


def _is_rounded(angles: Degrees) -> bool:
    """Tell whether all are whole thousandths of a degree, or whole tenths of an arcminute."""
    angles = angles[np.isfinite(angles)]
    steps = (angles * 1000, angles * 600)
    return bool(angles.size) and any(np.abs(s - s.round()).max() < 0.01 for s in steps)


def _stem(name: str) -> str:
    return _split_heading(name, _POSITION_UNITS)[0]


def _find_axis(table: Table, pattern: str, ucd: str) -> Angle | None:
    """Return the best column whose name fits `pattern`, or else that has the `ucd`."""
    stems = {name: _stem(name) for name in table.colnames if table[name].ndim == 1}
    names = [name for name, stem in stems.items() if re.fullmatch(pattern, stem)]
    for tail in (";meta.main", ""):
        names = names or [n for n in stems if _meta(table, n).get("ucd") == ucd + tail]

    def rank(name: str) -> list[bool]:
        is_old = bool(re.search(r"1[89]\d\d|fk4", stems[name]))
        is_text = table[name].dtype.kind not in "fiu"  # Sexagesimal, and often cut short.
        return [is_old, is_text, *(not re.search(mark, plain_name(name)) for mark in _BEST_FIRST)]

    return _with_unit(table, min(names, key=rank), _POSITION_UNITS) if names else None


def _meta(table: Table, name: str) -> dict[str, Any]:
    return getattr(table[name].info, "meta", None) or {}


def _to_icrs(table: Table, ra: Degrees, dec: Degrees, *names: str) -> SkyCoord:
    """Return equatorial positions, from the system that their columns or their table declare."""
    try:
        declared = {equatorial_system(*found) for n in names if (found := _declared(table, n))}
        if len(declared := {_ICRS if one == _J2000 else one for one in declared}) > 1:
            raise InputError("they are in two systems")
        if declared:
            systems, rows = list(declared), np.zeros(len(ra), int)
        else:
            systems, rows = _system_of_each_row(table)
    except InputError as error:
        raise InputError(
            f"Cannot place {' and '.join(names)}: {error}. Give positions in ICRS."
        ) from None
    for index, system in enumerate(systems):
        if system not in (_ICRS, _J2000):
            own = rows == index
            icrs = SkyCoord(ra[own], dec[own], unit="deg", frame=equatorial_frame(*system)).icrs
            ra[own], dec[own] = icrs.ra.deg, icrs.dec.deg
    return SkyCoord(ra * u.deg, dec * u.deg)


def _declared(table: Table, name: str) -> tuple[Any, Any] | None:
    """Return the system and the equinox that one column's name or attributes state."""
    number = table.index_column(name) + 1
    own = _meta(table, name).get("coosys") or table.meta.get(f"RADE{number}")
    if own or f"EQUI{number}" in table.meta:
        return own, table.meta.get(f"EQUI{number}")
    if words := " ".join(_SYSTEM.findall(name)):
        if re.search(r"20(?!00)\d\d", words) and not re.search("icrs|fk5", words, re.IGNORECASE):
            raise InputError(f"the year in {name} could be an equinox or an epoch")
        return words, None
    # In a description, any other year is the epoch of a moving star.
    pattern = (
        r"ICRS|FK[45]|\b[JB]?(?:1875|1900|1950|2000)\b|(?<=[Ee]quinox[= ])[JB]?\d{4}(?:\.\d+)?"
    )
    description = re.sub(r"\bEp(och)?\s*=\s*\S+", "", table[name].info.description or "")
    words = " ".join(re.findall(pattern, description))
    return (words, None) if words else None


def _system_of_each_row(table: Table) -> tuple[list[System], NDArray[np.intp]]:
    """Return the systems in the table's ``meta`` or its column of equinoxes, and each row's."""
    cards = {str(key).upper(): value for key, value in table.meta.items()}
    for key, entry in (table.meta.get("keywords") or {}).items():  # IPAC's.
        cards[key.upper()] = entry.get("value")
    system = next((cards[key] for key in ("COOSYS", "RADESYS", "RADECSYS") if key in cards), None)
    if "galactic" in str(system).lower():  # It is about other columns.
        system = None
    if (column := find_column(table, "equinox epoch")) is None:
        return [equatorial_system(system, cards.get("EQUINOX"))], np.zeros(len(table), int)
    years, rows = np.unique(as_text(table, column), return_inverse=True)
    # Observing lists call the equinox an epoch, but Gaia's epoch is only a date.
    if plain_name(column) == "epoch":
        years = np.array([y if re.fullmatch(r"[BJ]?(1950|2000)\.?0*", y) else "" for y in years])
    given = [(None, year) if year else (system, cards.get("EQUINOX")) for year in years]
    return [equatorial_system(*one) for one in given], rows


def has_position(coords: SkyCoord) -> NDArray[np.bool_]:
    """Return which of some ICRS coordinates are not NaN."""
    return np.isfinite(coords.ra.deg + coords.dec.deg)


def find_diameter(table: Table) -> Angle | None:
    """Return the column of diameters and its unit, or None if there is none."""
    stems = {name: _split_heading(name, _SIZE_UNITS)[0] for name in table.colnames}
    with_units = (name for word in _DIAMETER.split() for name in stems if stems[name] == word)
    name = find_column(table, _DIAMETER) or next(with_units, None)
    return None if name is None else _with_unit(table, name, _SIZE_UNITS)


def _with_unit(table: Table, name: str, spellings: dict[str, u.UnitBase]) -> Angle:
    """Return a column's name with its own unit, or else with that of its heading."""
    unit = getattr(table[name], "unit", None)
    if isinstance(unit, u.UnrecognizedUnit):
        spelt = _split_heading("in " + unit.name.strip('"'), spellings)[1]
        if spelt is None and table[name].dtype.kind in "fiu":
            raise InputError(f"The unit of {name}, {unit.name!r}, is no known angle. Correct it.")
        unit = spelt
    if unit in (None, u.one):
        unit = _split_heading(name, spellings)[1]
    return name, u.hourangle if unit == u.hour else unit


def _split_heading(heading: str, units: dict[str, u.UnitBase]) -> Angle:
    for pattern, unit in units.items():
        if match := re.search(rf"[\s_/(\[](?:{pattern})[)\]]?$", heading.strip(), re.IGNORECASE):
            return plain_name(match.string[: match.start()]), unit
    return plain_name(heading), None


def _degrees(
    table: Table, name: str, unit: u.UnitBase | None, *, limit: float, hours: bool
) -> Degrees:
    numbers = as_floats(table, name, strict=False)
    values = np.where(numbers == -999, np.nan, numbers)
    if unit is not None:
        if not unit.is_equivalent(u.deg):
            raise InputError(f"{name} is in {unit}, which is no angle. Correct its unit.")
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


def _parse_sexagesimal(text: NDArray[np.str_], *, hours: bool) -> Degrees:
    # Astropy's parser takes a row at a time, a hundred times slower, and names no row on failure.
    series = pd.Series(text, dtype=str).str.replace("−", "-").str.replace(",", ".")
    fields = series.str.extract(_SEXAGESIMAL)
    whole, minutes, seconds = (fields[index].astype(float).to_numpy() for index in (1, 3, 4))
    seconds = np.nan_to_num(seconds)
    values = np.where(fields[0] == "-", -1, 1) * (whole + minutes / 60 + seconds / 3600)
    values[(minutes > 60) | (seconds > 60)] = np.nan
    return np.where(hours & ~fields[2].isin(["d", "°"]), 15 * values, values)


def _join_sexagesimal_fields(table: Table) -> tuple[Degrees, Degrees]:
    """Return the position that CDS's own format spreads over five to seven columns."""

    def join(*names: str) -> Degrees:
        whole, *parts = (as_floats(table, name) for name in names if name in table.colnames)
        return whole + sum(np.nan_to_num(part) / 60**i for i, part in enumerate(parts, 1))

    sign = np.where(as_text(table, "DE-") == "-", -1, 1)
    return 15 * join("RAh", "RAm", "RAs"), sign * join("DEd", "DEm", "DEs")
