"""Find a catalogue's positions, sizes, names and statuses, whatever its columns are called."""

import re

import astropy.units as u
import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from astropy.table import Table
from numpy.typing import NDArray

from astro_nebula.exceptions import InputError

# Names are in lower case without punctuation, best first. HASH's DRAJ2000 is RAJ2000 in degrees.
_RA = "coordra draj2000 radeg raj2000 raicrs ra ra2000 alphaj2000 rightascension cenra objra rahms"
_DEC = (
    "coorddec ddecj2000 dedeg decdeg dej2000 decj2000 deicrs decicrs dec de decl dec2000 de2000 "
    "deltaj2000 declination cendec objdec decdms dedms"
)
_AXES = {"icrs": (_RA, _DEC), "galactic": ("glon glondeg l", "glat glatdeg b")}
_PN_STATUS = {"t": "true PN", "l": "likely PN", "p": "possible PN"}
_CLASSES = {
    **dict.fromkeys(("hii", "h2", "hiiregion"), "HII"),
    **dict.fromkeys(("pn", "pne", "planetarynebula"), "PN"),
    **dict.fromkeys(("snr", "shock", "supernovaremnant"), "SNR"),
}
_SEXAGESIMAL = (
    r"^([+-]?)\s*(\d+)\s*([hd°: ])\s*(\d+(?:\.\d*)?)\s*(?:[m'′: ]\s*(\d+(?:\.\d*)?)?\s*[s\"″]?)?$"
)
_NO_DIAMETER = 99999 * u.arcsec  # HASH writes 99999.9.


def find_column(table: Table, names: str) -> str | None:
    """Return the first of the space-separated `names` in `table`, ignoring case and punctuation."""
    plain = {re.sub(r"[^a-z0-9]", "", name.lower()): name for name in reversed(table.colnames)}
    return next((plain[name] for name in names.split() if name in plain), None)


def as_text(table: Table, name: str | None) -> NDArray[np.str_]:
    """Return a column as stripped text, which is empty where it is masked or absent."""
    if name is None:
        return np.full(len(table), "")
    column = table[name]
    text = np.strings.strip(np.asarray(getattr(column, "unmasked", column)).astype(str))
    return np.where(getattr(column, "mask", False) | np.isin(text, ["nan", "None"]), "", text)


def sky_positions(table: Table) -> SkyCoord:
    """Return the position of each row.

    Parameters
    ----------
    table : astropy.table.Table
        It has a SkyCoord column, or right ascension and declination, or Galactic coordinates,
        under their usual names. Numbers are degrees unless the column has a unit. Text may be
        sexagesimal, with right ascension in hours.

    Returns
    -------
    astropy.coordinates.SkyCoord
        In ICRS, and NaN where a row has no position.
    """
    for name in sorted(table.colnames, key=lambda name: name != "coord"):
        if isinstance(table[name], SkyCoord):
            return table[name].icrs
    if {"RAh", "RAm", "RAs", "DE-", "DEd", "DEm", "DEs"} <= set(table.colnames):
        table = _join_sexagesimal_fields(table)
    for frame, (longitudes, latitudes) in _AXES.items():
        longitude, latitude = find_column(table, longitudes), find_column(table, latitudes)
        if longitude and latitude:
            lon = _degrees(table, longitude, limit=360, hours=frame == "icrs")
            lat = _degrees(table, latitude, limit=90, hours=False)
            return SkyCoord(lon * u.deg, lat * u.deg, frame=frame).icrs
    raise InputError(
        f"The table has no sky positions among its columns ({', '.join(table.colnames)}). "
        "Name them ra and dec. Detections have them only if the frames have a WCS."
    )


def diameters(table: Table) -> u.Quantity:
    """Return each row's major diameter, or NaN. Numbers with no unit are arcseconds."""
    name = find_column(table, "diameter majdiam majdiamarcsec diameterarcsec diam")
    if name is None:
        return np.full(len(table), np.nan) * u.arcsec
    values = _numbers(table, name) * (_unit(table, name) or u.arcsec)
    if not values.unit.is_equivalent(u.arcsec):
        raise InputError(f"The column {name} is in {values.unit}. Give diameters as angles.")
    values[(values <= 0) | (values >= _NO_DIAMETER)] = np.nan
    return values.to(u.arcsec)


def object_names(table: Table) -> NDArray[np.str_]:
    """Return each row's name, or else its PN G designation, its identifier or its row number."""
    names = np.strings.add("row ", np.arange(1, len(table) + 1).astype(str))
    for prefix, columns in (
        ("", "id objid sourceid"),
        ("HASH ", "hash idpnmain"),
        ("PN G", "png"),
        ("", "name mainid object objectname designation target"),
    ):
        text = as_text(table, find_column(table, columns))
        names = np.where(text == "", names, np.strings.add(prefix, text))
    return names


def hash_types(table: Table) -> NDArray[np.str_]:
    """Return HASH's ``PNstat`` code for each row, such as ``T`` or ``HII``, or empty text."""
    return as_text(table, find_column(table, "pnstat pnstatus"))


def match_status(table: Table) -> NDArray[np.str_]:
    """Return ``true PN``, ``likely PN``, ``possible PN`` or ``known object`` for each row.

    HASH also lists mimics, so only its ``PNstat`` column makes a row a planetary nebula.
    """
    codes = np.strings.lower(hash_types(table))
    status = np.full(len(table), "known object")
    for code, meaning in _PN_STATUS.items():
        status[np.isin(codes, [code, meaning.lower(), meaning.split()[0]])] = meaning
    return status


def class_names(table: Table, name: str) -> NDArray[np.str_]:
    """Return a column of classes, with each synonym of ``HII``, ``PN`` or ``SNR`` spelled so."""
    words, rows = np.unique(as_text(table, name), return_inverse=True)
    plain = (re.sub(r"[^a-z0-9]|s$", "", word.lower()) for word in words)
    return np.array(list(map(_CLASSES.get, plain, words)), str)[rows]


def _unit(table: Table, name: str) -> u.UnitBase | None:
    unit = getattr(table[name], "unit", None)
    return None if isinstance(unit, u.UnrecognizedUnit) or unit == u.one else unit


def _numbers(table: Table, name: str) -> NDArray[np.float64]:
    column = table[name]
    if column.dtype.kind not in "fiu":
        return np.array(pd.to_numeric(as_text(table, name), errors="coerce"), float)
    values = np.asarray(getattr(column, "unmasked", column), float)
    return np.where(getattr(column, "mask", False), np.nan, values)


def _degrees(table: Table, name: str, *, limit: float, hours: bool) -> NDArray[np.float64]:
    unit = _unit(table, name) or u.deg
    unit = u.hourangle if unit == u.hour else unit
    values = _numbers(table, name) * (unit.to(u.deg) if unit.is_equivalent(u.deg) else 1)
    unread = np.zeros(len(table), bool)
    if table[name].dtype.kind not in "fiu":
        text = as_text(table, name)
        rest = np.isnan(values) & (text != "")
        values[rest] = _parse_sexagesimal(text[rest], hours=hours)
        unread = rest & np.isnan(values)
    values[values == -999] = np.nan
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
        return np.sum([_numbers(table, name) / 60**i for i, name in enumerate(names)], axis=0)

    sign = np.where(as_text(table, "DE-") == "-", -1, 1)
    return Table({"ra": 15 * join("RAh", "RAm", "RAs"), "dec": sign * join("DEd", "DEm", "DEs")})
