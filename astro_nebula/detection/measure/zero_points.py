"""Turn sums of Hα pixels into physical fluxes."""

import math
from dataclasses import dataclass
from typing import Any

from astropy import units as u
from astropy.io import fits

from astro_nebula.exceptions import InputError
from astro_nebula.images.headers import filter_name, header_number

LINE_FLUX = u.erg / u.s / u.cm**2
_HALPHA = 6563 * u.AA
_ZERO_MAGNITUDE = {
    "AB": 3631 * u.Jy,
    "Vega": 2659 * u.Jy,  # The SVO Filter Profile Service's, for the VPHAS+ Hα filter.
}
# In Å. That service's effective width for VPHAS+, and the FWHM of S-PLUS's own curve.
_FILTER_WIDTHS = {"nb659": 104, "j0660": 147, "f660": 147}
_IPHAS_WIDTH = 95


@dataclass(frozen=True)
class FluxScale:
    """What one unit of the Hα frame is worth.

    Attributes
    ----------
    per_count : astropy.units.Quantity
        The flux of a pixel whose value is 1.
    zero_point : float or None
        The magnitude of such a pixel, if it is known.
    system : str
        ``"AB"`` or ``"Vega"``, with a `zero_point`.
    """

    per_count: u.Quantity
    zero_point: float | None = None
    system: str = ""

    def describe(self) -> str:
        """Return the scale in words, for a result's ``meta``."""
        if self.zero_point is None:
            return str(self.per_count)
        return f"{self.zero_point:.4f} {self.system} mag, {self.per_count:.5g}"


def flux_scale(
    header: fits.Header,
    unit: u.UnitBase | None,
    pixel_scale: u.Quantity | None,
    zero_point: Any = None,
    filter_width: Any = None,
) -> FluxScale:
    """Return the most physical scale that the user's options and the frame allow.

    That is a line flux where the filter's width is known, else a flux density where there is a
    zero point, else the frame's own unit. The options are those of `astro_nebula.detect`.
    """
    width = _filter_width(header, filter_width)
    per_count = 1.0 * (u.ct if unit is None else unit)
    if zero_point is None:
        if pixel_scale is not None and _is_physical(per_count * pixel_scale**2):
            per_count = per_count * pixel_scale**2  # The pixels were surface brightnesses.
            per_count = per_count.to(_physical_unit(per_count), u.spectral_density(_HALPHA))
        if _is_physical(per_count):
            return FluxScale(_as_line_flux(per_count, width))
        zero_point, system = _header_zero_point(header)
        if zero_point is None:
            return FluxScale(per_count)
    else:
        zero_point, system = _given_zero_point(zero_point, header)
    if not system:
        return FluxScale(_as_line_flux(zero_point, width))
    density = _ZERO_MAGNITUDE[system] * 10 ** (-0.4 * zero_point)
    return FluxScale(_as_line_flux(density, width), zero_point, system)


def _physical_unit(value: u.Quantity) -> u.UnitBase | None:
    for unit in (LINE_FLUX, u.Jy, LINE_FLUX / u.AA):
        if value.unit.is_equivalent(unit):
            return unit
    photons = u.ph / u.s / u.cm**2  # What Rayleighs come to.
    return LINE_FLUX if value.unit.is_equivalent(photons) else None


def _is_physical(value: u.Quantity) -> bool:
    return _physical_unit(value) is not None or value.unit.is_equivalent(u.nanomaggy)


def _as_line_flux(value: u.Quantity, width: u.Quantity | None) -> u.Quantity:
    if value.unit.is_equivalent(u.nanomaggy):
        value = value.to(u.Jy, u.zero_point_flux(_ZERO_MAGNITUDE["AB"]))
    unit = _physical_unit(value)
    value = value.to(unit, u.spectral_density(_HALPHA))
    if unit == LINE_FLUX or width is None:
        return value
    return (value.to(LINE_FLUX / u.AA, u.spectral_density(_HALPHA)) * width).to(LINE_FLUX)


def _filter_width(header: fits.Header, given: Any) -> u.Quantity | None:
    if given is None:
        is_iphas = "WFFBAND" in header and filter_name(header) == "halpha"
        known = _IPHAS_WIDTH if is_iphas else _FILTER_WIDTHS.get(filter_name(header))
        return None if known is None else known * u.AA
    try:
        width = u.Quantity(given, u.AA)
    except (TypeError, ValueError):
        width = math.nan * u.AA
    if not 0 < width.value < math.inf:
        raise InputError(f"filter_width is {given}. Give a positive length, such as 95 * u.AA.")
    return width


def _system(header: fits.Header) -> str:
    """Return the header's magnitude system. Only the CASU pipeline's is Vega unless stated."""
    stated = str(header.get("PHOTSYS") or header.get("MAGSYS") or "").upper()
    is_casu = "WFFBAND" in header or "MAGZRR" in header
    return "Vega" if "VEGA" in stated or (is_casu and not stated) else "AB"


def _given_zero_point(given: Any, header: fits.Header) -> tuple[Any, str]:
    """Return a magnitude and its system, or a flux and no system."""
    try:
        value = given if isinstance(given, u.Quantity) else float(given) * u.mag
    except (TypeError, ValueError):
        value = math.nan * u.mag
    if value.isscalar and math.isfinite(value.value):
        if value.unit == u.ABmag:
            return float(value.value), "AB"
        # A tiny plain number is surely a flux that lacks its unit.
        if value.unit == u.mag and not 0 < value.value < 1e-3:
            return float(value.value), _system(header)
        for flux in (value, value * u.ct, value * u.adu) if type(value) is u.Quantity else ():
            if _is_physical(flux) and flux.value > 0:
                return flux, ""
    raise InputError(
        f"zero_point is {given}. Give the magnitude of one count, such as 24.1 * u.ABmag, or its "
        "flux, such as 3e-18 * u.erg / u.s / u.cm**2."
    )


def _header_zero_point(header: fits.Header) -> tuple[Any, str]:
    if density := header_number(header, "PHOTFLAM"):
        return density * LINE_FLUX / u.AA, ""
    if magnitude := header_number(header, "PHOTZP", "MAGZP", "MAGZERO"):
        return magnitude, _system(header)
    magnitude, exposure = header_number(header, "MAGZPT"), header_number(header, "EXPTIME")
    if magnitude and exposure:  # CASU's is for one second, at the zenith.
        airmass = header_number(header, "AIRMASS", "ESO TEL AIRM START") or 1
        extinction = (header_number(header, "EXTINCT") or 0) * (airmass - 1)
        return magnitude + 2.5 * math.log10(exposure) - extinction, _system(header)
    return None, ""
