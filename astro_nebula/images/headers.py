"""Learn what a FITS file holds without reading its pixels."""

import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from astropy.io import fits
from astropy.io.fits.hdu.compressed._compression import CfitsioException
from astropy.utils.exceptions import AstropyWarning
from astropy.wcs import WCS

from astro_nebula.exceptions import InputError, NebulaError, NebulaWarning
from astro_nebula.files import PathLike

# Extensions that describe an image's pixels, and are not images of the sky themselves.
MASK_NAMES = ("MASK", "BPM", "DQ")
UNCERTAINTY_NAMES = {
    **dict.fromkeys(("UNCERT", "ERR", "ERROR", "SIGMA"), "StdDevUncertainty"),
    **dict.fromkeys(("VAR", "VARIANCE", "STAT"), "VarianceUncertainty"),
    **dict.fromkeys(("IVAR", "INVVAR"), "InverseVariance"),
}
_COMPANION_NAMES = (*MASK_NAMES, *UNCERTAINTY_NAMES, "WHT", "WEIGHT", "CTX", "CON", "PSFIMAGE")

_FILTER_KEYWORDS = ("WFFBAND", "ESO INS FILT1 NAME", "FILTER", "FILTNAM", "FILTER1", "BAND")
_BANDS: dict[Literal["halpha", "r"], str] = {
    "halpha": r"h(a|alpha|alfa)(nii|\d{4}|\d+nm)?|nb659|[fj]0?660|f65[678]n",
    "r": r"(sdss|sloan|harris|cousins|bessell?)?r(sdss|sloan|prime|p|c|band)?",
}
# Cards that describe one HDU's own array, which an extension must not take from the primary.
_NOT_INHERITED = re.compile(r"SIMPLE|EXTEND|NAXIS\d*|BZERO|BSCALE|BLANK|COMMENT|HISTORY|")
_STALE_INT_CARDS = re.compile(r"PV[13]_\d+|PROJP\d+")


@dataclass(frozen=True, eq=False)
class ImageInfo:
    """One image in a FITS file. `read_frame` reads its pixels.

    Attributes
    ----------
    path : pathlib.Path
        The file.
    extension : int
        The image's index in the file.
    shape : tuple of int
        Its shape, without length-one axes.
    header : astropy.io.fits.Header
        Its cards, followed by those of the primary header.
    wcs : astropy.wcs.WCS or None
        Its celestial WCS, as `read_wcs` gives it.
    """

    path: Path
    extension: int
    shape: tuple[int, ...]
    header: fits.Header
    wcs: WCS | None


def list_images(path: PathLike) -> list[ImageInfo]:
    """Return the images of the sky in a FITS file, leaving out masks and uncertainties."""
    path = Path(path).expanduser()
    images = []
    with open_fits(path) as hdus:
        for index in image_indices(hdus):
            header = full_header(hdus, index)
            shape = tuple(length for length in hdus[index].shape if length != 1)
            wcs = read_wcs(header, f"{path}[{index}]", hdus)
            images.append(ImageInfo(path, index, shape, header, wcs))
    return images


@contextmanager
def open_fits(path: Path) -> Iterator[fits.HDUList]:
    """Open a FITS file, and turn any failure to read it into an `InputError`."""
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            # Astropy's remarks on untidy cards are nothing that a search depends on.
            warnings.simplefilter("ignore", AstropyWarning)
            with fits.open(file) as hdus:
                yield hdus
    except NebulaError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check its name and folder.") from error
    except (
        OSError,
        EOFError,
        TypeError,
        ValueError,
        KeyError,
        zlib.error,
        fits.VerifyError,
        CfitsioException,
    ) as error:
        raise InputError(
            f"Cannot read {path} as a FITS image ({str(error).partition('. ')[0]}). "
            "Check that it is a FITS file, and that it was copied whole."
        ) from error


def image_indices(hdus: fits.HDUList) -> list[int]:
    """Return the indices of the HDUs that hold images of the sky."""
    images = [index for index, hdu in enumerate(hdus) if hdu.is_image and len(hdu.shape) >= 2]
    return [index for index in images if hdus[index].name not in _COMPANION_NAMES] or images


def full_header(hdus: fits.HDUList, index: int) -> fits.Header:
    """Return a copy of an HDU's header, with the cards that it inherits from the primary."""
    header = hdus[index].header.copy()
    if index:
        # A primary HDU with an image of its own has a WCS that is not this image's.
        has_image = bool(hdus[0].shape)
        for card in hdus[0].header.cards:
            foreign = has_image and re.search(r"\d$|^[AB]P?_ORDER", card.keyword)
            if not (foreign or card.keyword in header or _NOT_INHERITED.fullmatch(card.keyword)):
                header.append(card, end=True)
    return header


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
