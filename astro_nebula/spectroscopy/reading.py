"""Turn a table's line columns, however they are named and coded, into plain arrays."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import QTable, Table

from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.spectroscopy.columns import ERROR_ROLES, choose_sources
from astro_nebula.spectroscopy.evidence import (
    check_linear,
    find_placeholders,
    flux_unit,
    mention_unused,
    pyneb_role,
    usable_columns,
)
from astro_nebula.spectroscopy.fitting import recognise
from astro_nebula.spectroscopy.joining import join_line_tables
from astro_nebula.spectroscopy.lines import LINES, STAND_INS, available_lines
from astro_nebula.spectroscopy.lists import pivot_line_list
from astro_nebula.tables.columns import list_names
from astro_nebula.tables.reading import read_combined, read_table
from astro_nebula.tables.values import as_booleans, stated_unit, stored_numbers

_FRACTIONS = {u.percent: 0.01, u.dex: np.log(10), u.mag: 0.4 * np.log(10)}
_LARGEST_LOG = 90  # A magnitude of 99 is a blank.
type Line = tuple[np.ndarray, np.ndarray, np.ndarray]  # flux, error and limit


@dataclass(frozen=True)
class LineData:
    """The emission lines of a table, one value a row.

    `flux`, `error` and `limit` have a key for each line that the table holds. Their arrays may
    be views of the table, so none may be written to.

    Attributes
    ----------
    flux : dict of ndarray
        NaN where missing. Zero or less is a non-detection.
    error : dict of ndarray
        The 1σ error, positive, or NaN where none is stated.
    limit : dict of ndarray
        True where the flux is an upper limit.
    unit : astropy.units.Unit or None
        The unit that all fluxes and errors share.
    columns : dict of str
        The column or constant that was used for each of ``hb``, ``hb_err`` and so on.
    corrected : bool
        Whether the columns' names say that they are corrected for dust.
    partners : dict of tuple
        The flux and the error of each line, such as ``oiii4959``, that may stand in for another.
    """

    flux: dict[str, np.ndarray]
    error: dict[str, np.ndarray]
    limit: dict[str, np.ndarray]
    unit: u.UnitBase | None
    columns: dict[str, str]
    corrected: bool = False
    partners: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


def read_spectra(source: Any) -> QTable:
    """Return a path, table or DataFrame as a new QTable with one row a spectrum.

    A list with one row a line is turned, and lines that a file keeps in several tables are joined
    by their id. Spectra themselves go through `~astro_nebula.measure_lines`.

    Parameters
    ----------
    source : path, Table, DataFrame or dict of columns
        Anything that `~astro_nebula.tables.read_table` reads.

    Returns
    -------
    astropy.table.QTable

    Examples
    --------
    >>> lines = {"line": ["H1_4861A", "O3_5007A", "H1_6563A"], "flux": [100, 1100, 290]}
    >>> read_spectra(lines).colnames
    ['hb', 'oiii5007', 'ha']
    """
    if not recognise.holds_spectra(source):
        table = read_combined(source, join_line_tables)
        if not recognise.is_sampled(table):
            return pivot_line_list(table)
    from astro_nebula.spectroscopy.fitting.api import measure_lines  # It loads SciPy.

    return read_table(measure_lines(source))


def extract_lines(table: Table, columns: Mapping[str, Any] | None = None) -> LineData:
    """Find the emission lines in a table.

    Parameters
    ----------
    table : astropy.table.Table
        One row a spectrum.
    columns : dict, optional
        Overrides what is recognised. A key is one of our line names, alone or ending in
        ``_err``, ``_relerr``, ``_ivar``, ``_var``, ``_limit`` or ``_mask``. A value is a
        column's name, a number that holds for every row, or None to leave the line out.

    Returns
    -------
    LineData

    Raises
    ------
    InputError
        If a column is ambiguous or unreadable.

    Examples
    --------
    >>> from astropy.table import Table
    >>> lines = extract_lines(Table({"log F(Hb)": [-13.0], "log F(Ha)": [-12.5]}))
    >>> (lines.flux["ha"] / lines.flux["hb"]).round(2)
    array([3.16])
    """
    sources = choose_sources(usable_columns(table, columns or {}), columns)
    roles = {line: source.roles for line, source in sources.items()}
    unit = _common_unit(table, roles)
    _settle_pyneb_errors(table, roles)

    placeholders = find_placeholders(table, {line: found["flux"] for line, found in roles.items()})
    lines = {line: _read_line(table, found, unit, placeholders) for line, found in roles.items()}
    if lines.keys() >= {"hb", "ha"}:
        check_linear(roles["hb"]["flux"], roles["ha"]["flux"], lines)
    blue = lines.get("oii3726", lines.get("oii3727"))  # In vacuum, the blue line is 3727.
    if blue and (red := lines.get("oii3729")):
        lines["oii3727"] = blue[0] + red[0], np.hypot(blue[1], red[1]), blue[2] | red[2]
    for strong, others in STAND_INS.items():
        for other in (other for other in others if other in lines):
            lines[strong] = _fill_gaps(lines.get(strong), lines[other], others[other])
    flux, error, limit = ({n: lines[n][i] for n in LINES if n in lines} for i in range(3))
    used = {
        line if role == "flux" else f"{line}_{role}": str(value)
        for line, found in roles.items()
        for role, value in found.items()
    }
    mention_unused(table, used, columns or {})
    partners = {n: lines[n][:2] for others in STAND_INS.values() for n in others if n in lines}
    corrected = any(source.corrected for source in sources.values())
    return LineData(flux, error, limit, unit, used, corrected, partners)


def check_lines(table: Table, lines: LineData, required: tuple[str, ...], user: str) -> None:
    """Refuse a table that lacks what its `user` requires, and point out a strong line's absence."""
    found = f"The table's columns: {list_names(table.colnames)}."
    if not lines.flux.keys() & {"hb", "ha"}:
        raise InputError(
            "Found neither Hβ (hb) nor Hα (ha). Name a column with columns={'hb': NAME} "
            "(--column hb=NAME) or, if the fluxes are relative to Hβ, state its value, as in "
            f"columns={{'hb': 100}} (--column hb=100). {found}"
        )
    available = available_lines(lines.flux)
    absent = [line for line in required if line not in available]
    strong = [line for line in ("oiii5007", "nii6584", "hb") if line not in available]
    if not absent and lines.flux.keys() <= {"hb", "ha"}:
        absent = strong
    if wanted := absent or strong:
        remedy = f"columns={{{wanted[0]!r}: NAME}} (--column {wanted[0]}=NAME). {found}"
        lacks = f"Found no column for {' or '.join(wanted)}"
        if absent:
            raise InputError(f"{lacks}, which {user} needs. Name it with {remedy}")
        message = f"{lacks}, so the labels are less sure. If there is one, name it with {remedy}"
        warnings.warn(message, NebulaWarning, stacklevel=3)


def _fill_gaps(line: Line | None, other: Line, factor: float) -> Line:
    """Return a line, with `factor` times another where it is absent or far less precise.

    The two are not averaged, since most fits tie them, and the error would shrink falsely.
    """
    scaled = other[0] * factor, other[1] * factor, other[2]
    if line is None:
        return scaled
    gaps = np.isnan(line[0]) | ((2 * scaled[1] < line[1]) & ~scaled[2])
    if not gaps.any():
        return line
    flux, error, limit = (np.where(gaps, *both) for both in zip(scaled, line, strict=True))
    return flux, error, limit


def _common_unit(table: Table, roles: dict[str, Any]) -> u.UnitBase | None:
    names = [found["flux"] for found in roles.values() if isinstance(found["flux"], str)]
    units = {name: _linear(flux_unit(table, name)) for name in names}
    stated = {name: unit for name, unit in units.items() if unit is not None}
    if stated and len(stated) < len(units):
        bare = ", ".join(name for name in units if name not in stated)
        name, unit = next(iter(stated.items()))
        raise InputError(
            f"{name} is in {unit}, but there is no unit on {bare}, so their ratios are unknown. "
            "Give every flux column a unit, or none."
        )
    return next(iter(stated.values()), None)


def _linear(unit: Any) -> u.UnitBase | None:
    unit = getattr(unit, "physical_unit", unit)
    return None if unit is None or str(unit) == "" else unit


def _settle_pyneb_errors(table: Table, roles: dict[str, Any]) -> None:
    lines = [found for found in roles.values() if "pyneb_err" in found]
    role = pyneb_role([stored_numbers(table, found["pyneb_err"]).value for found in lines])
    for found in lines:
        found[role] = found.pop("pyneb_err")


def _read_line(
    table: Table, roles: dict[str, Any], unit: u.UnitBase | None, placeholders: list[float]
) -> Line:
    """Return one line's flux, error and limits, in `unit`."""
    flux, error, limit = stored_numbers(table, roles["flux"])
    for code in placeholders if isinstance(roles["flux"], str) else ():
        flux = np.where(np.abs(flux - code) <= 1e-7 * code, np.nan, flux)
    stated = flux_unit(table, roles["flux"])
    own_unit, step = unit if _linear(stated) is None else _linear(stated), None
    if isinstance(stated, u.FunctionUnitBase):
        step = stated.function_unit  # dex or mag: an error with no unit is in this too.
        flux = stated.to(stated.physical_unit, np.where(flux < _LARGEST_LOG, flux, np.nan))
        error = error * flux * _FRACTIONS[step]
    if role := next((role for role in ERROR_ROLES if role in roles), None):
        error = _read_error(table, role, roles[role], flux, own_unit, step)
    if "limit" in roles:
        limit = limit | as_booleans(table, roles["limit"])

    useless = (error <= 0) | (error == np.inf)
    missing = useless & ~limit
    if missing.any() and missing.all() and flux[0] in (1, 100) and (flux == flux[0]).all():
        missing = np.zeros_like(missing)  # Hβ = 100 ± 0 is a normalisation, not a failed fit.
    if "mask" in roles:
        missing = missing | as_booleans(table, roles["mask"])
    if missing.any():
        flux = np.where(missing, np.nan, flux)
    if useless.any() or missing.any():
        error = np.where(useless | missing, np.nan, error)
    if limit.any():
        limit = limit & ~np.isnan(flux)
    if own_unit != unit:
        scale = _scale(roles["flux"], own_unit, unit)
        flux, error = flux * scale, error * scale
    return flux, error, limit


def _read_error(
    table: Table, role: str, source: Any, flux: np.ndarray, wanted: u.UnitBase | None, step: Any
) -> np.ndarray:
    """Return the 1σ error in the `wanted` unit. One that is zero or less marks a failed fit."""
    values, unit = stored_numbers(table, source, sentinel=-1).value, stated_unit(table, source)
    unit = getattr(unit, "function_unit", unit)
    power = {"var": 2, "ivar": -2}.get(role, 1)
    if power != 1:
        with np.errstate(divide="ignore"):
            values = np.maximum(values, 0) ** (1 / power)
    if unit is None and role != "relerr":
        unit = step
    if role == "relerr" or (unit in _FRACTIONS and unit != wanted):
        error = values * np.abs(flux) * _FRACTIONS.get(unit, 1)
        return np.where((flux == 0) & (values > 0), np.nan, error)
    if unit is None or wanted is None or unit == wanted:
        return values
    return values * _scale(source, unit, wanted, power)


def _scale(name: Any, unit: u.UnitBase, wanted: u.UnitBase, power: int = 1) -> float:
    try:
        return float((unit if power == 1 else unit ** (1 / power)).to(wanted))
    except ValueError:
        raise InputError(
            f"{name} is in {unit}, which cannot be converted to {wanted} like the other fluxes. "
            "Correct its unit, or choose another column with columns= (--column)."
        ) from None
