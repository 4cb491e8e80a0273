"""How wide a spectrograph makes a line."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.stats import gaussian_fwhm_to_sigma

from astro_nebula.exceptions import InputError


@dataclass(frozen=True)
class Resolution:
    """The FWHM of an unresolved line by its wavelength, both in Å, and its fractional error."""

    fwhm: Callable[[Any], Any]
    error: float = 0.05

    def sigma(self, wavelength: Any) -> Any:
        """Return the line's standard deviation, in Å."""
        return gaussian_fwhm_to_sigma * self.fwhm(wavelength)


# Bacon et al. (2017)
MUSE = Resolution(np.polynomial.Polynomial([6.040, -9.187e-4, 5.866e-8]), 0.03)
_SDSS = Resolution(lambda wavelength: wavelength / 2000, 0.15)  # From R = 1500 to 2500.


def resolution_of(header: fits.Header, given: Any) -> Resolution | None:
    """Return the resolution that is given, as R or as a FWHM, or else that of a known camera."""
    if given is None:
        if str(header.get("INSTRUME")).upper() == "MUSE":
            return MUSE
        return _SDSS if str(header.get("TELESCOP")).upper().startswith("SDSS") else None
    try:
        value = u.Quantity(given)
        if value.unit.is_equivalent(u.AA) and (fwhm := float(value.to_value(u.AA))) > 0:
            return Resolution(lambda wavelength: fwhm + 0 * wavelength)
        if (power := float(value.to_value(u.one))) >= 100:
            return Resolution(lambda wavelength: wavelength / power)
    except TypeError, ValueError:
        pass
    raise InputError(
        f"resolution is {given}. Give a resolving power of 100 or more, or a FWHM such as '2.5 AA'."
    )
