"""Read an image's band, and other facts, from whichever keywords its header uses."""

import re
from typing import Literal

from astropy.io import fits

_FILTER_KEYWORDS = ("WFFBAND", "ESO INS FILT1 NAME", "FILTER", "FILTNAM", "FILTER1", "BAND")
_BANDS: dict[Literal["halpha", "r"], str] = {
    "halpha": r"h(a|alpha|alfa)(nii|\d{4}|\d+nm)?|nb659|[fj]0?660|f65[678]n",
    "r": r"(sdss|sloan|harris|cousins|bessell?)?r(sdss|sloan|prime|p|c|band)?",
}


def filter_name(header: fits.Header) -> str:
    """Return the header's name for its filter, as lower-case letters and digits."""
    name = next((header[keyword] for keyword in _FILTER_KEYWORDS if header.get(keyword)), "")
    return re.sub(r"[^a-z0-9]", "", str(name).lower())


def band_of(header: fits.Header) -> Literal["halpha", "r"] | None:
    """Return the band that a header names, or None if it names another or none."""
    name = filter_name(header)
    return next((band for band, pattern in _BANDS.items() if re.fullmatch(pattern, name)), None)


def header_number(header: fits.Header, *keywords: str) -> float | None:
    """Return the value of the first of `keywords` that holds a positive number."""
    values = (header.get(keyword) for keyword in keywords)
    return next((float(v) for v in values if isinstance(v, int | float) and v > 0), None)
