"""Learn what a FITS file holds without reading its pixels."""

import errno
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from astropy.wcs import WCS

from astro_nebula.exceptions import InputError, NebulaError
from astro_nebula.files import PathLike
from astro_nebula.images.headers import readable
from astro_nebula.images.planes import kind_of_plane
from astro_nebula.images.wcs import read_wcs
from astro_nebula.images.wcs_cards import MATRIX, WCS_CARD

# Cards that describe one HDU's own array, which an extension must not take from the primary.
_NOT_INHERITED = re.compile(r"SIMPLE|EXTEND|EXTNAME|NAXIS\d*|BZERO|BSCALE|BLANK|COMMENT|HISTORY|")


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
    """Return the images of the sky in a FITS file, leaving out masks and uncertainties.

    Parameters
    ----------
    path : path
        The file. Only its headers are read.

    Returns
    -------
    list of ImageInfo
    """
    path = Path(path).expanduser()
    images = []
    with open_fits(path) as hdus:
        for index in sky_indices(hdus):
            header = full_header(hdus, index)
            shape = tuple(length for length in hdus[index].shape if length != 1)
            wcs = read_wcs(header, f"{path}[{index}]", hdus)
            images.append(ImageInfo(path, index, shape, header, wcs))
    return images


@contextmanager
def open_fits(path: Path, **options: Any) -> Iterator[fits.HDUList]:
    """Open a FITS file, and turn any failure to read it into an `InputError`."""
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            # Astropy's remarks on untidy cards are nothing that a search depends on.
            warnings.simplefilter("ignore", AstropyWarning)
            with fits.open(file, **options) as hdus:
                yield hdus
    except NebulaError, MemoryError, Warning:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check its name and folder.") from error
    except Exception as error:  # Astropy's decompressors raise classes that it does not export.
        if getattr(error, "errno", None) == errno.ENOMEM:
            raise MemoryError(path) from error
        raise InputError(
            f"Cannot read {path} as a FITS image ({str(error).partition('. ')[0]}). "
            "Check that it is a FITS file, and that it was copied whole."
        ) from error


def image_indices(hdus: fits.HDUList) -> list[int]:
    """Return the indices of the HDUs that hold images of any kind."""
    return [index for index, hdu in enumerate(hdus) if hdu.is_image and len(hdu.shape) >= 2]


def sky_indices(hdus: fits.HDUList) -> list[int]:
    """Return the indices of the HDUs that hold images of the sky."""
    return [index for index in image_indices(hdus) if not kind_of_plane(hdus, index)]


def full_header(hdus: fits.HDUList, index: int) -> fits.Header:
    """Return a copy of an HDU's header, with the cards that it inherits from the primary."""
    header = hdus[index].header.copy()
    if index:
        # A primary image's WCS is not this image's, and two accounts of the scale must not mix.
        has_scale = any(map(MATRIX.fullmatch, header))
        foreign = WCS_CARD if hdus[0].shape else MATRIX if has_scale else _NOT_INHERITED
        for card in hdus[0].header.cards:
            key = card.keyword
            if not (key in header or foreign.fullmatch(key) or _NOT_INHERITED.fullmatch(key)):
                header.append(card, end=True)
    return readable(header)
