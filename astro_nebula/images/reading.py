"""Turn whatever holds an image into a `Frame`."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy import nddata
from astropy import units as u
from astropy.io import fits
from astropy.utils.masked import get_data_and_mask
from numpy.typing import NDArray

from astro_nebula.exceptions import InputError
from astro_nebula.files import split_extension
from astro_nebula.images import fits_files
from astro_nebula.images.frame import CUT_IT, Frame, plane_shape
from astro_nebula.images.headers import (
    COLOUR_PLANE,
    DIVISOR,
    header_unit,
    readable,
    saturation_level,
)
from astro_nebula.images.pictures import PICTURE_SUFFIXES, read_picture
from astro_nebula.images.planes import (
    UNCERTAINTY_TYPES,
    Quality,
    linear,
    planes_of,
    standard_deviation,
)
from astro_nebula.images.side_files import SideFile, side_files
from astro_nebula.images.wcs import celestial_wcs, read_wcs


def read_frame(source: Any, extension: int | str | None = None) -> Frame:
    """Read an image, with its WCS, mask, uncertainty and unit.

    Parameters
    ----------
    source : path, HDU, HDUList, NDData, tuple, array or ImageInfo
        A FITS file, which may be compressed; a PNG, TIFF or JPEG picture; an object that holds an
        image; ``(array, WCS)`` or ``(array, header)``; or a bare array, which may be masked or have
        a unit. A path may end with an extension or a colour in brackets, as in
        ``"run.fits.fz[2]"`` and ``"m27.jpg[red]"``.
    extension : int or str, optional
        Which HDU or colour to read. It is needed only if there are several.

    Returns
    -------
    Frame
        The image as float32, NaN where it is masked. `source` is left unchanged.

    Raises
    ------
    InputError
        If `source` is unreadable, ambiguous, not two-dimensional, or too large.

    Examples
    --------
    >>> import numpy as np
    >>> from astropy.io import fits
    >>> frame = read_frame((np.ones((30, 40), "uint16"), fits.Header({"BUNIT": "COUNTS/SEC"})))
    >>> frame.shape, frame.unit, frame.saturation
    ((30, 40), Unit("ct / s"), 65535.0)
    """
    try:
        return _read(source, extension)
    except MemoryError as error:
        name = source if isinstance(source, str | os.PathLike) else "The image"
        raise InputError(f"{name} does not fit in the memory at hand. {CUT_IT}") from error


def _read(source: Any, extension: int | str | None) -> Frame:
    if isinstance(source, Frame):
        return source
    if isinstance(source, fits_files.ImageInfo):
        source, extension = source.path, source.extension
    if isinstance(source, str | os.PathLike):
        path, named = split_extension(source)
        if path.suffix.lower() in PICTURE_SUFFIXES:
            return _from_picture(path, named or extension)
        with fits_files.open_fits(path) as hdus:
            return _from_hdus(hdus, named or extension, str(path), side_files(path))
    if isinstance(source, fits.HDUList):
        return _from_hdus(source, extension, source.filename() or "HDUList")
    if isinstance(source, fits.PrimaryHDU | fits.ImageHDU | fits.CompImageHDU):
        plane_shape(source.shape, "The HDU")
        header = readable(source.header)
        return _build(source.data, "HDU", read_wcs(header, "the HDU"), header)
    if isinstance(source, nddata.NDData):
        return _from_nddata(source)
    if isinstance(source, nddata.Cutout2D):
        source = source.data, source.wcs
    if isinstance(source, tuple) and len(source) == 2:
        data, wcs = source
        if isinstance(wcs, fits.Header):
            return _build(data, "array", read_wcs(header := readable(wcs)), header)
        return _build(data, "array", celestial_wcs(wcs, "the array"), fits.Header())
    return _build(source, "array", None, fits.Header())


def _from_picture(path: Path, plane: int | str | None) -> Frame:
    picture = read_picture(path, plane)
    name = f"{path}[{picture.colour}]" if picture.colour else str(path)
    header = fits.Header({COLOUR_PLANE: picture.colour} if picture.colour else {})
    frame = _build(picture.pixels, name, None, header, picture.transparent)
    return replace(frame, saturation=picture.clipped_at)


def _from_hdus(
    hdus: fits.HDUList, extension: int | str | None, name: str, beside: Iterable[SideFile] = ()
) -> Frame:
    index = _choose_image(hdus, extension, name)
    hdu = hdus[index]
    if extension is not None:
        name = f"{name}[{extension}]"
    plane_shape(hdu.shape, name)
    header = fits_files.full_header(hdus, index)  # Before the pixels: reading them alters it.
    wcs = read_wcs(header, name, hdus)

    quality = Quality(header_unit(header))
    sky = fits_files.sky_indices(hdus)
    if index in sky:
        for other, kind in planes_of(hdus, index, sky):
            quality.add(hdus[other], kind, hdus[0].header)
        for path, kind in beside:
            with fits_files.open_fits(path) as side:
                planes = [side[other] for other in fits_files.image_indices(side)]
                if len(planes) == len(sky) and planes[sky.index(index)].shape == hdu.shape:
                    quality.add(planes[sky.index(index)], kind, side[0].header)
    return _build(hdu.data, name, wcs, header, quality.bad, quality.uncertainty)


def _choose_image(hdus: fits.HDUList, extension: int | str | None, name: str) -> int:
    images = fits_files.sky_indices(hdus) or fits_files.image_indices(hdus)
    if extension is None:
        matches = images
    else:
        wanted = str(extension).replace(" ", "").upper()
        matches = [
            index
            for index, hdu in enumerate(hdus)
            if hdu.is_image
            and hdu.shape
            and wanted in (str(index), hdu.name.replace(" ", "").upper(), f"{hdu.name},{hdu.ver}")
        ]
    if len(matches) == 1:
        return matches[0]
    if not images:
        raise InputError(f"{name} holds no image. Give a FITS file of a frame, not of a table.")
    listed = ", ".join(f"{index} {hdus[index].name}".strip() for index in images)
    problem = "holds several images" if matches else f"has no image in extension {extension!r}"
    raise InputError(
        f'{name} {problem}. Name one, as in "{name}[{images[0]}]", from: {listed}. '
        "`astro-nebula survey` searches them all."
    )


def _from_nddata(source: nddata.NDData) -> Frame:
    name = type(source).__name__
    is_header = isinstance(source.meta, fits.Header)
    header = readable(source.meta) if is_header else _as_header(source.meta)
    uncertainty = None
    if (given := source.uncertainty) is not None:
        kind = UNCERTAINTY_TYPES.get(type(given).__name__, "sigma")
        uncertainty = standard_deviation(given.array, kind, given.unit, source.unit)
    data = source.data if source.unit is None else u.Quantity(source.data, source.unit, copy=None)
    wcs = celestial_wcs(source.wcs, f"the {name}", header)
    return _build(data, name, wcs, header, source.mask, uncertainty)


def _as_header(meta: Mapping[str, Any]) -> fits.Header:
    """Return the entries of an NDData's ``meta`` that a header can hold."""
    header = fits.Header()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fits.verify.VerifyWarning)  # Long keywords are welcome.
        for keyword, value in meta.items():
            try:
                header[str(keyword)] = value
            except ValueError, TypeError:
                continue
    return header


def _build(
    values: Any,
    name: str,
    wcs: Any,
    header: fits.Header,
    mask: Any = None,
    uncertainty: Any = None,
) -> Frame:
    """Convert pixels to float32, and mark every kind of missing pixel with NaN."""
    values, own_mask = get_data_and_mask(values)
    unit = values.unit if isinstance(values, u.Quantity) else header_unit(header)
    try:
        array = np.asarray(values)
    except ValueError:  # Rows of unequal length.
        array = np.array(None)
    if array.dtype.kind not in "fiu":
        raise InputError(
            f"Cannot use a {type(values).__name__} of {array.dtype} as an image. Pass a FITS "
            "file's path, an HDU, an NDData, (array, WCS) or an array of numbers."
        )
    shape = plane_shape(array.shape, name)
    for label, extra in (("mask", mask), ("uncertainty", uncertainty)):
        if np.ndim(extra) and np.shape(extra) != array.shape:
            raise InputError(f"The {label} of {name} is {np.shape(extra)}. Make it {array.shape}.")
    if array.dtype.kind == "f":
        array = linear(array, header)
    scale = _scale_into_range(array)
    saturation = saturation_level(header, unit)
    if array.dtype.kind in "iu" and array.itemsize <= 2:
        saturation = min(saturation, np.iinfo(array.dtype).max)
    if scale != 1:
        unit = unit if isinstance(unit, u.UnrecognizedUnit) else u.Unit(scale * (unit or u.one))
        header = header.copy()
        header[DIVISOR] = scale

    def as_plane(pixels: Any) -> NDArray[np.float32]:
        pixels = np.broadcast_to(pixels, array.shape) if np.ndim(pixels) == 0 else pixels
        with np.errstate(over="ignore", invalid="ignore"):
            pixels = pixels if scale == 1 else pixels / scale
            return np.require(pixels, np.float32, ["C", "W", "E"]).reshape(shape)

    data = as_plane(array)
    missing = np.isinf(data)
    for given in (mask, own_mask):
        if given is not None:
            missing |= np.broadcast_to(np.asarray(given, bool), array.shape).reshape(shape)
    if uncertainty is not None:
        uncertainty = as_plane(uncertainty)
        missing |= np.isinf(uncertainty)  # An inverse variance of zero.
    if array.dtype.kind in "iu" and isinstance(header.get("BLANK"), int):
        missing |= array.reshape(shape) == header["BLANK"] + header.get("BZERO", 0)
    if missing.any():
        data = np.where(missing, np.float32(np.nan), data)
    return Frame(data, wcs, uncertainty, unit, header, name, saturation / scale)


def _scale_into_range(array: NDArray[Any]) -> float:
    """Return a power of ten to divide by, if float32 cannot hold the values; otherwise 1."""
    if array.dtype.kind != "f" or array.itemsize <= 4:
        return 1.0
    sample = np.abs(array.flat[:: array.size // 1000 + 1])
    sample = sample[np.isfinite(sample) & (sample > 0)]
    exponent = round(np.log10(np.median(sample))) if sample.size else 0
    return 10.0**exponent if abs(exponent) > 28 else 1.0
