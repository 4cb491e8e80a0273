"""Get a celestial WCS from a header or an object, or make a plain one."""

import re
import warnings
from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from astropy.wcs import WCS
from astropy.wcs.utils import proj_plane_pixel_area
from numpy.typing import ArrayLike

from astro_nebula.exceptions import InputError, NebulaWarning

_STALE_INT_CARDS = re.compile(r"PV[13]_\d+|PROJP\d+")


def read_wcs(
    header: fits.Header, name: str = "the header", hdus: fits.HDUList | None = None
) -> WCS | None:
    """Return a header's celestial WCS, or None if it has none.

    The stale projection cards of old INT Wide Field Camera headers are repaired, on a copy and
    with a warning.

    Parameters
    ----------
    header : astropy.io.fits.Header
        The image's header.
    name : str, optional
        What to call the image in messages.
    hdus : astropy.io.fits.HDUList, optional
        The open file, where distortion tables are kept.
    """
    if "CTYPE1" not in header and "PLTRAH" not in header:  # The second is a scanned plate's.
        return None
    header = _repair_int_header(header, name)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AstropyWarning)  # Dates and units that it respells.
            return celestial_wcs(WCS(header, hdus), name)
    except (ValueError, KeyError, MemoryError) as error:  # wcslib reports some as MemoryError.
        cause = str(error).strip().splitlines()[-1]
        raise InputError(
            f"The WCS of {name} is not valid ({cause}). Mend the header, or pass (array, WCS)."
        ) from error


def celestial_wcs(wcs: Any, name: str) -> WCS | None:
    """Return the two celestial axes of a WCS, or None if it has none."""
    if wcs is None:
        return None
    if not isinstance(wcs, WCS):
        # Slicing an NDData wraps its WCS, and records the slices only in this attribute.
        sliced = getattr(wcs, "low_level_wcs", wcs)
        if not isinstance(getattr(sliced, "_wcs", None), WCS):
            raise InputError(
                f"The WCS of {name} is a {type(wcs).__name__}. Pass an astropy.wcs.WCS."
            )
        slices = [s if isinstance(s, slice) else slice(s, s + 1) for s in sliced._slices_array]
        wcs = sliced._wcs.slice(tuple(slices))
    if not wcs.has_celestial:
        return None
    return wcs if wcs.naxis == 2 else wcs.celestial


def pixel_size(wcs: WCS) -> u.Quantity:
    """Return the side of a pixel on the sky, in arcseconds."""
    return np.sqrt(proj_plane_pixel_area(wcs)) * 3600 * u.arcsec


def tangent_wcs(centre: tuple[float, float], pixel: u.Quantity, reference: ArrayLike) -> WCS:
    """Return a WCS with north up, and `centre` (in degrees) at the (x, y) of `reference`."""
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ("RA---TAN", "DEC--TAN"), centre
    wcs.wcs.cdelt, wcs.wcs.crpix = np.array([-1, 1]) * pixel.to_value(u.deg), np.add(reference, 1)
    return wcs


def _repair_int_header(header: fits.Header, name: str) -> fits.Header:
    """Replace the cards that put old INT/WFC frames many arcminutes from their true place."""
    is_wfc = "WFFBAND" in header or str(header.get("INSTRUME", "")).strip() == "WFC"
    if not (is_wfc and str(header.get("CTYPE1", "")).endswith("ZPN")):
        return header
    stale = {keyword for keyword in header if _STALE_INT_CARDS.fullmatch(keyword)}
    if not stale:
        return header
    header = header.copy()
    for keyword in (*stale, "LONPOLE", "LATPOLE"):  # wcslib derives the poles from stale cards.
        header.remove(keyword, ignore_missing=True, remove_all=True)
    header.update(PV2_1=1.0, PV2_3=220.0)
    warnings.warn(
        f"{name} has an old INT/WFC header. Its stale {', '.join(sorted(stale))} were ignored, "
        "and PV2_1 = 1, PV2_3 = 220 used. The file is unchanged.",
        NebulaWarning,
        stacklevel=2,
    )
    return header
