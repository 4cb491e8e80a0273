"""Read what a table holds beside its fluxes: sizes, luminosities, line widths and continuum."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np
from astropy.table import Table

from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.spectroscopy.lines import DETECTION_SIGMA, Floats
from astro_nebula.spectroscopy.reading import LineData
from astro_nebula.tables.columns import named_column, plain_name, require_column
from astro_nebula.tables.units import parse_unit
from astro_nebula.tables.values import as_numbers, stated_unit, unit_of

_CGS = u.erg / u.s / u.cm**2
_HA, _OIII = r"h(?:a|alpha)(?:656\d)?", r"o(?:iii|3)(?:500\d)?"


def _either_order(one: str, other: str) -> str:
    return rf"(?:{one})(?:{other})|(?:{other})(?:{one})"


# The names that leave no doubt, in plain letters, and the units that each may be in. A `radius`
# may be galactocentric, and a bare `sigma` may include the instrument's, so those must be named.
_MEASURES: dict[str, tuple[str, tuple[u.UnitBase, ...]]] = {
    "size": ("size|(?:maj|ang)?diam(?:eter)?", (u.pc, u.arcsec)),
    "radius": ("", (u.pc, u.arcsec)),
    "seeing": ("", (u.pc, u.arcsec)),
    "sigma": (
        rf"(?:{_HA})?(?:{_either_order('sigma|dispersion', 'int|intr|intrinsic')})(?:{_HA})?",
        (u.km / u.s,),
    ),
    "ha_luminosity": (_either_order(_HA, "l|lum|luminosity"), (u.erg / u.s,)),
    "oiii_luminosity": (_either_order(_OIII, "l|lum|luminosity"), (u.erg / u.s,)),
    "ew": (_either_order(_HA, "ew|eqw"), (u.AA,)),
    "oiii_ew": (_either_order(_OIII, "ew|eqw"), (u.AA,)),
    "continuum": (rf"(?:{_HA})?cont(?:inuum)?(?:{_HA})?", (_CGS / u.AA,)),
    "contrast": ("", (u.one,)),
}
_WITH_ERRORS = ("size", "radius", "sigma", "continuum")
_KEYS = (*_MEASURES, *(f"{key}_err" for key in _WITH_ERRORS))
_UNIT_ENDINGS = {
    "k?pc|arcsec|arcmin": None,
    "km_?s|km/s": "km/s",
    "erg_?s|erg/s": "erg/s",
    "aa?|angstroms?": "Angstrom",
}


class Measured(NamedTuple):
    """A measure and its 1σ error, which is 0 where none is given, in one of its units."""

    value: Floats
    error: Floats
    unit: u.UnitBase


@dataclass
class Measures:
    """What is known of each row beside its ratios. An array is NaN where its row is not known.

    Attributes
    ----------
    size : Measured or None
        The diameter, as a length or as an angle.
    parsecs : numpy.ndarray or float
        The length of the size's unit.
    seeing : numpy.ndarray or None
        The blur that the size includes, in its unit.
    sigma : Measured or None
        The lines' intrinsic dispersion, in km/s.
    luminosity, ew : dict of numpy.ndarray
        By line: the least that the luminosity can be, in erg/s, and the equivalent width, in Å.
    contrast : numpy.ndarray or None
        The share of a pixel's light that stands above its surroundings.
    used : dict of str
        The column that each was read from.
    """

    size: Measured | None = None
    parsecs: Any = 1.0
    seeing: Floats | None = None
    sigma: Measured | None = None
    luminosity: dict[str, Floats] = field(default_factory=dict)
    ew: dict[str, Floats] = field(default_factory=dict)
    contrast: Floats | None = None
    used: dict[str, str] = field(default_factory=dict)


def line_columns(columns: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the part of a user's ``columns`` that names lines."""
    return {key: source for key, source in (columns or {}).items() if key not in _KEYS}


def read_measures(
    table: Table, lines: LineData, columns: Mapping[str, Any], distance: Any, flux_unit: Any
) -> Measures:
    """Return the measures that `columns` names, and those whose name and unit leave no doubt."""
    found = Measures()
    read = {key: _read(table, key, columns, found.used) for key in _MEASURES}
    if radius := read["radius"]:
        read["size"] = Measured(2 * radius.value, 2 * radius.error, radius.unit)
    parsecs = None if distance is None else _parsecs(table, distance)
    _add_size(found, read["size"], read["seeing"], parsecs, columns)
    found.sigma = read["sigma"]
    found.contrast = read["contrast"].value if read["contrast"] else None

    to_cgs = _to_cgs(lines.unit if flux_unit is None else flux_unit)
    if to_cgs is None and (flux_unit is not None or (parsecs is not None and not found.size)):
        raise InputError(
            f"`distance` needs calibrated fluxes, but their unit is {flux_unit or lines.unit}. "
            "State it, as in flux_unit='1e-20 erg/(s cm2)' (--flux-unit), or leave `distance` out."
        )
    for line, luminosity, ew in (
        ("ha", read["ha_luminosity"], read["ew"]),
        ("oiii5007", read["oiii_luminosity"], read["oiii_ew"]),
    ):
        if line in lines.flux and to_cgs and parsecs is not None:
            least = lines.flux[line] - DETECTION_SIGMA * np.nan_to_num(lines.error[line])
            sphere = 4 * np.pi * (parsecs * u.pc.to(u.cm)) ** 2
            found.luminosity[line] = np.where(lines.limit[line], 0, least) * (to_cgs * sphere)
        if luminosity:
            others = found.luminosity.get(line, np.nan)
            found.luminosity[line] = np.where(np.isnan(luminosity.value), others, luminosity.value)
        if ew:
            found.ew[line] = np.abs(ew.value)  # Surveys differ on the sign of emission.
        elif (continuum := read["continuum"]) and line in lines.flux:
            scale = 1 if continuum.unit == u.one else to_cgs or np.nan
            level = continuum.value - DETECTION_SIGMA * continuum.error
            found.ew[line] = scale * lines.flux[line] / np.where(level > 0, level, np.nan)
    return found


def _add_size(
    found: Measures, size: Measured | None, seeing: Measured | None, parsecs: Any, named: Mapping
) -> None:
    def length(unit: u.UnitBase) -> Any:
        return parsecs * u.arcsec.to(u.rad) if unit == u.arcsec else 1.0

    if size is None:
        return
    if parsecs is None and u.arcsec in (size.unit, seeing and seeing.unit):
        if named.keys() & {"size", "radius", "seeing"}:
            raise InputError("A size that is an angle needs a `distance` (--distance). Give one.")
        del found.used["size"]
        return
    found.size, found.parsecs = size, length(size.unit)
    found.seeing = None if seeing is None else seeing.value * length(seeing.unit) / found.parsecs


def _read(
    table: Table, key: str, columns: Mapping[str, Any], used: dict[str, str]
) -> Measured | None:
    """Return one measure, if the table has it, and note its source in `used`."""
    source = columns[key] if key in columns else _recognise(table, key)
    if source is None:
        return None
    values, unit, name = _values(table, key, source)
    units = _MEASURES[key][1]
    if unit is None:  # The user named it.
        unit = u.one if key == "continuum" else units[0]
        if u.arcsec in units:
            warnings.warn(
                f"The {key} {name} has no unit, and is taken to be in parsecs. To state its unit, "
                f"write columns={{{key!r}: '{name} [arcsec]'}} or '{name} [pc]'.",
                NebulaWarning,
                stacklevel=5,
            )
        wanted = unit
    elif (wanted := next(filter(unit.is_equivalent, units), None)) is None:
        raise InputError(
            f"Cannot use {name} as {key}: it is in {unit}, which cannot be converted to "
            f"{' or '.join(map(str, units))}. Correct its unit, or choose another column."
        )
    used[key], error = name, np.zeros(len(table))
    linear = key in _WITH_ERRORS and not plain_name(name).startswith("log")
    beside = named_column(table, f"{name}_err") if linear else None
    if (given := columns.get(f"{key}_err", beside)) is not None:
        sigmas, own_unit, _ = _values(table, key, given)
        error = np.fmax(sigmas, 0) * _factor(own_unit or unit, wanted, f"{key}_err")
    return Measured(unit.to(wanted, values), error, wanted)


def _factor(unit: u.UnitBase, wanted: u.UnitBase, name: str) -> float:
    if not unit.is_equivalent(wanted):
        raise InputError(f"{name} is in {unit}, which cannot be converted to {wanted}. Correct it.")
    return unit.to(wanted)


def _recognise(table: Table, key: str) -> str | None:
    pattern, units = _MEASURES[key]
    names = []
    for name in table.colnames if pattern else ():
        stem, unit = _split_heading(name)
        if re.fullmatch(rf"(?:log(?:10)?)?(?:{pattern})", plain_name(stem)):
            unit = unit_of(table, name) or unit
            names += [name] if unit is not None and unit.is_equivalent(units) else []
    if len(names) > 1:
        warnings.warn(
            f"Several columns could be {key}, so none is used: {', '.join(names)}. Choose one "
            f"with columns={{{key!r}: {names[0]!r}}} (--column '{key}={names[0]}').",
            NebulaWarning,
            stacklevel=6,
        )
    return names[0] if len(names) == 1 else None


def _values(table: Table, key: str, source: Any) -> tuple[Floats, u.UnitBase | None, str]:
    """Return the linear values, the unit and the name of a column, a Quantity or a number."""
    if isinstance(source, str):
        stem, stated = _split_heading(source)
        if name := named_column(table, source) or named_column(table, stem):
            numbers, own = as_numbers(table, name), stated_unit(table, name)
            values = np.where(numbers.limit, np.nan, numbers.value)  # "<30" is no size of 30.
            if plain_name(name).startswith("log") and not isinstance(own, u.FunctionUnitBase):
                values = 10.0 ** np.minimum(values, 300)
            return values, unit_of(table, name) or stated or _split_heading(name)[1], name
        if not re.match(r"[\d.]", source):
            require_column(table, source)
    try:
        given = u.Quantity(source, dtype=float)
        values = np.broadcast_to(given.value, len(table))
    except TypeError, ValueError:
        raise InputError(
            f"Cannot use {source!r} as {key}. Give a column's name, one value, or one a row."
        ) from None
    return values, unit_of(table, given), str(given) if given.isscalar else "one a row"


def _split_heading(name: str) -> tuple[str, u.UnitBase | None]:
    """Split ``size [pc]`` or ``size_pc`` into a name and a unit."""
    if bracketed := re.fullmatch(r"(.*\S)\s*[\[(](.+)[\])]", name.strip()):
        unit = parse_unit(bracketed[2].replace("Å", "Angstrom"))
        if not isinstance(unit, u.UnrecognizedUnit):
            return bracketed[1], unit
    for ending, unit in _UNIT_ENDINGS.items():
        if match := re.fullmatch(rf"(.+)[_ ]({ending})", name.strip(), re.IGNORECASE):
            return match[1], u.Unit(unit or match[2].lower())
    return name, None


def _to_cgs(unit: Any) -> float | None:
    try:
        return float(u.Unit(unit).to(_CGS))
    except TypeError, ValueError:
        return None


def _parsecs(table: Table, distance: Any) -> Any:
    column = named_column(table, distance) if isinstance(distance, str) else None
    values = table[column] if column else distance
    try:
        parsecs = u.Quantity(values).to_value(u.pc)
        parsecs = np.where(getattr(values, "mask", False), np.nan, np.asarray(parsecs, float))
        parsecs = np.broadcast_to(parsecs, len(table))
    except TypeError, ValueError:
        parsecs = -1
    if np.any(parsecs <= 0):
        raise InputError(
            "`distance` must be positive and have a unit of length. Give one value, such as "
            "'9.8 Mpc', or one a row, or the name of a column that has a unit."
        )
    return parsecs
