"""Find a catalogue's sizes, names, statuses and classes, whatever its columns are called."""

import astropy.units as u
import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from astro_nebula.catalogues.positions import find_diameter
from astro_nebula.exceptions import InputError
from astro_nebula.tables.columns import as_text, find_column, plain_name
from astro_nebula.tables.values import as_numbers

_PN_STATUS = {"t": "true PN", "l": "likely PN", "p": "possible PN"}
_CLASSES = {
    **dict.fromkeys(("hii", "h2", "hiiregion"), "HII"),
    **dict.fromkeys(("pn", "pne", "planetarynebula"), "PN"),
    **dict.fromkeys(("snr", "shock", "supernovaremnant"), "SNR"),
}
_NO_DIAMETER = 99999 * u.arcsec  # HASH writes 99999.9.


def diameters(table: Table) -> u.Quantity:
    """Return each row's major diameter, or NaN. Numbers with no unit are arcseconds."""
    if (found := find_diameter(table)) is None:
        return np.full(len(table), np.nan) * u.arcsec
    name, unit = found
    values = as_numbers(table, name).value * (unit or u.arcsec)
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
    plain = (plain_name(word).removesuffix("s") for word in words)
    return np.array(list(map(_CLASSES.get, plain, words, strict=True)), str)[rows]


def verdict_labels(verdicts: NDArray[np.str_]) -> NDArray[np.str_]:
    """Return what each verdict teaches a detector: ``positive``, ``negative`` or ``ignored``."""
    words, rows = np.unique(verdicts, return_inverse=True)
    # A very faint or disputed object may well be real, so it is evidence for neither side.
    labels = {"candidate": "positive", **dict.fromkeys(("veryfaint", "disputed", ""), "ignored")}
    return np.array([labels.get(plain_name(word), "negative") for word in words], str)[rows]
