"""`measure_lines`: from spectra to the fluxes of their lines."""

import os
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import QTable, vstack

from astro_nebula import __version__
from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.spectroscopy.fitting.cubes import Cube, first_width, read_cube
from astro_nebula.spectroscopy.fitting.fit import Fit, fit_lines
from astro_nebula.spectroscopy.fitting.flags import LineFlag
from astro_nebula.spectroscopy.fitting.observed import Observed, Pixels
from astro_nebula.spectroscopy.fitting.redshift import find_redshifts
from astro_nebula.spectroscopy.fitting.results import MeasuredMaps, line_table, target_of
from astro_nebula.spectroscopy.fitting.sources import open_spectra
from astro_nebula.spectroscopy.fitting.windows import LIGHT, REST

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def measure_lines(
    spectra: Any,
    *,
    redshift: Any = None,
    medium: str | None = None,
    resolution: Any = None,
    progress: bool = True,
) -> Any:
    """Measure the emission lines of one spectrum, of many, or of a cube.

    Parameters
    ----------
    spectra : path, Spectrum, NDData, Table, tuple or list
        A FITS file, as from MUSE, MaNGA, SDSS or IRAF; a table or text with a wavelength, a flux
        and perhaps an error; a specutils object; ``(wavelength, flux)`` or ``(wavelength, flux,
        error)``; or a list of any of these but cubes. Wavelengths with no unit are in Å.
    redshift : float, astropy.units.Quantity or array_like, optional
        A redshift or a velocity, for all or for each. By default it is found, up to 1.
    medium : {"air", "vacuum"}, optional
        That of the wavelengths. By default what the file says, and otherwise air.
    resolution : float or astropy.units.Quantity, optional
        The resolving power, or the FWHM of an unresolved line. Those of MUSE and SDSS are known.
    progress : bool
        Show a progress bar for a cube or for many spectra.

    Returns
    -------
    astropy.table.QTable or MeasuredMaps
        One row a spectrum or, for a cube, a map of each column. The lines are named as
        `~astro_nebula.classify` names them (``hb``, ``hb_err``, ...), and are NaN if out of range.
        Then come ``redshift``, ``velocity``, the observed width ``sigma``, the gas's own
        ``sigma_int`` if the resolution is known, the ``continuum`` at Hα, and ``line_flags``, which
        holds `LineFlag` bits.

    Examples
    --------
    >>> import numpy as np
    >>> wavelength = np.arange(4700.0, 7000)
    >>> flux = np.random.default_rng(0).normal(5, 0.1, wavelength.size)
    >>> for rest, area in (4861.3, 100), (5006.8, 900), (4958.9, 302), (6562.8, 300):
    ...     flux += area / 5.013 * np.exp(-((wavelength - 1.01 * rest) ** 2) / 8)
    >>> row = measure_lines((wavelength, flux))[0]
    >>> print(f"{row['redshift']:.4f} {row['oiii5007']:.0f}")
    0.0100 900
    """
    with open_spectra(spectra, medium, resolution) as groups:
        is_cube = any(len(group.shape) == 2 for group in groups)
        cube = _only_cube(groups, redshift, progress) if is_cube else None
        read = [] if is_cube else [group.read() for group in groups]
    if cube is None:
        ends = np.cumsum([len(pixels) for pixels in read])
        given = as_redshifts(redshift, ends[-1])
        parts = [None] * len(read) if given is None else np.split(given, ends[:-1])
        return _joined([_measure(*job, progress) for job in zip(groups, read, parts, strict=True)])
    starts = cube.trials[cube.best_layer.ravel()]
    columns = fit_lines(cube.pixels, starts, np.full(len(starts), cube.width), progress)
    table = line_table(columns, cube.unit, cube.scale)
    table.meta = {"version": __version__, "cube": cube.name, "redshift": f"{cube.redshift:.6f}"}
    return MeasuredMaps(table, cube)


def load_cube(source: Any, redshift: Any, progress: bool) -> Cube:
    """Read the planes of a cube that lie near its lines."""
    with open_spectra(source, None, None) as groups:
        return _only_cube(groups, redshift, progress)


def _only_cube(groups: list[Observed], redshift: Any, progress: bool) -> Cube:
    if len(groups) > 1 or len(groups[0].shape) != 2:
        raise InputError("Give one cube at a time. Single spectra go to classify or measure_lines.")
    given = as_redshifts(redshift, 1)
    return read_cube(groups[0], None if given is None else float(given[0]), progress)


def as_redshifts(redshift: Any, count: int) -> np.ndarray | None:
    """Return one redshift a spectrum, from redshifts or velocities."""
    if redshift is None:
        return None
    try:
        given = u.Quantity(redshift)
        is_speed = given.unit.is_equivalent(u.km / u.s)
        values = given.to_value(u.km / u.s) / LIGHT if is_speed else given.to_value(u.one)
        values = np.broadcast_to(np.asarray(values, float), count)
    except TypeError, ValueError:
        values = np.array([np.nan])
    if not ((values > -0.01) & (values < 4)).all():
        raise InputError(
            f"redshift is {redshift}. Give one from -0.01 to 4, or a velocity such as '650 km/s', "
            "for all the spectra or for each."
        )
    return values


def _measure(spectra: Observed, pixels: Pixels, given: np.ndarray | None, progress: bool) -> QTable:
    guess = find_redshifts(pixels, given)
    widths = first_width(pixels, guess.redshift, guess.width)
    columns = fit_lines(pixels, guess.redshift, widths, progress)
    columns["line_flags"] |= np.int32(LineFlag.NO_LINES) * (guess.lines == 0)
    if given is None:
        columns["line_flags"] |= np.int32(LineFlag.ONE_LINE_REDSHIFT) * (guess.lines == 1)
    table = line_table(columns, spectra.line_unit, spectra.scale)
    table.add_column(spectra.name, name="name", index=0)
    table["_place"] = [(np.nan, np.nan) if spectra.shape else target_of(spectra.header)]
    return table


def _joined(tables: list[QTable]) -> QTable:
    units = {table["ha"].unit for table in tables}
    fluxes = [n for n in tables[0].colnames if n.removesuffix("_err") in (*REST, "continuum")]
    if len(units) > 1 and not all(
        unit and unit.is_equivalent(tables[0]["ha"].unit) for unit in units
    ):
        message = "The fluxes of these spectra cannot be put in one unit, so each keeps its own."
        warnings.warn(message, NebulaWarning, stacklevel=3)
        for table in tables:
            table.update({name: table[name].value for name in fluxes})
    if any("sigma_int" in table.colnames for table in tables):
        for table in (table for table in tables if "sigma_int" not in table.colnames):
            table["sigma_int"] = table["sigma_int_err"] = np.nan * table["sigma"]
    table = vstack(tables) if len(tables) > 1 else tables[0]
    places = table.columns.pop("_place").data
    if np.isfinite(places).any():
        table.add_column(SkyCoord(*places.T, unit="deg"), name="coord", index=1)
    table.meta = {"version": __version__}
    return table


def plot_lines(
    spectra: Any,
    index: Any = 0,
    *,
    redshift: Any = None,
    medium: str | None = None,
    resolution: Any = None,
) -> Figure:
    """Draw a spectrum around each group of lines, with the fit that `measure_lines` makes.

    Parameters
    ----------
    spectra, redshift, medium, resolution
        As for `measure_lines`.
    index : int or pair of int
        Which of several spectra to draw, or the (x, y) of a cube's spaxel.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from astro_nebula.plotting.spectra import plot_fit  # It loads matplotlib.

    with open_spectra(spectra, medium, resolution) as groups:
        try:
            one = _pick(groups, index)
        except IndexError, TypeError, ValueError:
            raise InputError(
                f"There is no spectrum {index}. A cube's is given as (x, y)."
            ) from None
    pixels = one.read()
    guess = find_redshifts(pixels, as_redshifts(redshift, 1))
    fit = Fit(pixels, guess.redshift, first_width(pixels, guess.redshift, guess.width))
    name = f"{one.name}, " if isinstance(spectra, str | os.PathLike) else ""
    return plot_fit(fit.panels(one.scale), one.line_unit, f"{name}z = {fit.motion.redshift[0]:.5f}")


def _pick(groups: list[Observed], index: Any) -> Observed:
    if len(groups[0].shape) == 2:
        x, y = index or np.array(groups[0].shape[::-1]) // 2
        return groups[0].spectrum(int(y), int(x))
    group, place = [(group, n) for group in groups for n in np.ndindex(group.shape)][index]
    return group.spectrum(*place)
