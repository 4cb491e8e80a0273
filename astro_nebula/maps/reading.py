"""Gather the maps of several lines, from files or from memory, on one grid and in one unit."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.table import Column, Table
from astropy.wcs import WCS

from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.images import Frame, read_frame
from astro_nebula.images.fits_files import full_header, image_indices, open_fits
from astro_nebula.images.headers import DIVISOR
from astro_nebula.images.planes import PLANE_KINDS
from astro_nebula.images.wcs_cards import WCS_CARD
from astro_nebula.maps.cleaning import mended, own_noise, unblanked
from astro_nebula.spectroscopy.columns import ERROR_ROLES, choose_sources
from astro_nebula.spectroscopy.evidence import OTHER_QUANTITY
from astro_nebula.spectroscopy.fitting.cubes import Cube, Layers
from astro_nebula.spectroscopy.fitting.recognise import FITS_NAME
from astro_nebula.spectroscopy.names import parse_line_name
from astro_nebula.spectroscopy.reading import extract_lines
from astro_nebula.tables.columns import list_names

MAX_MAP_PIXELS = 2**24
_MAX_OFFSET = 0.1  # Pixels. More would bend the ratios at the edge of every compact source.
_MOST_COMPONENTS = 4
type Loaders = dict[str, Callable[[], Frame]]


@dataclass(frozen=True)
class LineMaps:
    """Each line's flux and 1σ error as images, NaN where there is no data.

    `failed` marks the pixels that were spikes or holes in any line. Maps that come
    from a `cube` are a first look at it, in its own scale, and have its `starlight` in each band.
    """

    flux: dict[str, np.ndarray]
    error: dict[str, np.ndarray]
    unit: u.UnitBase | None
    wcs: WCS | None
    names: dict[str, str]
    failed: np.ndarray | np.bool_ = np.False_
    starlight: dict[str, Layers] = field(default_factory=dict)
    cube: Cube | None = None

    def layers(self, line: str, all_velocities: bool = False) -> Layers:
        """Return a line's map, or its maps at all velocities if they are known."""
        flux, cube = self.flux[line], self.cube if all_velocities else None
        planes = flux[None] if cube is None else cube.layers[line].planes
        return Layers(planes, self.error[line] ** 2 + 0 * flux)

    def cleaned(self) -> LineMaps:
        """Return the maps without their failed pixels, and with zeros where they were blanked."""
        flux, error, failed = {}, {}, np.zeros(self.shape, bool)
        for line in self.flux:
            whole, error[line] = unblanked(self.flux[line], self.error[line])
            flux[line], bad = mended(whole, error[line])
            failed |= bad
        return replace(self, flux=flux, error=error, failed=failed)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of rows and of columns."""
        return next(iter(self.flux.values())).shape


def first_look(cube: Cube) -> LineMaps:
    """Return maps of a cube's strong lines, which are good enough to find its nebulae on."""
    starlight = {band: cube.layers[band] for band in cube.layers.keys() & {"blue", "red"}}
    lines = sorted(cube.layers.keys() - starlight.keys())
    if not {*lines} - {"nii6584"}:
        raise InputError(
            f"At a redshift of {cube.redshift:.4f}, {cube.name} covers none of [O III], Hα and "
            "[S II], on which nebulae are found. If that is wrong, give redshift= (--redshift)."
        )
    flux = {line: cube.image(line) for line in lines}
    error = {line: np.sqrt(cube.layers[line].variance) for line in lines}
    return LineMaps(flux, error, cube.unit, cube.wcs, {}, starlight=starlight, cube=cube)


def read_line_maps(source: Any, names: Mapping[str, Any] | None = None) -> LineMaps:
    """Read the maps that `~astro_nebula.classify_maps` describes, loading only those in use."""
    with ExitStack() as files:
        loaders = _find_maps(source, files)
        chosen = choose_sources(loaders, names)
        balmer = chosen.keys() & {"hb", "ha"}
        is_oiii_alone = len(loaders) <= 4 and any(line.startswith("oiii") for line in chosen)
        if not (chosen.keys() - balmer and (balmer or is_oiii_alone)):
            raise InputError(
                "Maps of Hα or Hβ and of a forbidden line are needed, or of [O III] alone, but the "
                f"lines recognised are: {', '.join(chosen) or 'none'}. Name the others, as in "
                f"names={{'ha': NAME}} (--map ha=NAME), from: {list_names(list(loaders))}."
            )
        used = [name for line in chosen.values() for name in line.roles.values()]
        frames = {name: loaders[name]() for name in used if isinstance(name, str)}
    shape, wcs = _common_grid(frames)

    # As the columns of a table of pixels, the maps get a catalogue's care for units and masks.
    pixels = Table()
    mapping = {}
    for line, found in chosen.items():
        for role, name in sorted(found.roles.items(), key=lambda item: item[0] != "flux"):
            key = line if role == "flux" else f"{line}_{role}".replace("pyneb_", "")
            mapping[key] = name
            if name in frames:
                pixels[name] = _as_column(frames[name], frames[name].data)
                if not _has_own_unit(pixels[name], role, pixels.columns.get(found.roles["flux"])):
                    pixels[name].unit = None
        own = frames.get(found.roles["flux"])
        if own and own.uncertainty is not None and not found.roles.keys() & ERROR_ROLES:
            pixels[f"{line}_err"] = _as_column(own, own.uncertainty)
    lines = extract_lines(pixels, {**mapping, **(names or {})})

    flux = {line: values.reshape(shape) for line, values in lines.flux.items()}
    error = {line: values.reshape(shape) for line, values in lines.error.items()}
    if bare := [line for line in flux if np.isnan(error[line]).all() > np.isnan(flux[line]).all()]:
        warnings.warn(
            f"No errors came with {', '.join(bare)}, so the noise is measured from the maps and "
            "taken to be even. Give error maps if you have them.",
            NebulaWarning,
            stacklevel=3,
        )
        error |= {line: np.full(shape, own_noise(flux[line])) for line in bare}
    unit = None if isinstance(lines.unit, u.UnrecognizedUnit) else lines.unit
    return LineMaps(flux, error, unit, wcs, lines.columns)


def _as_column(frame: Frame, pixels: np.ndarray) -> Column:
    """Return pixels as they were in the file, in double precision, which holds any variance."""
    divisor, unit = frame.header.get(DIVISOR, 1), frame.unit
    if divisor != 1 and unit is not None and not isinstance(unit, u.UnrecognizedUnit):
        unit = u.Unit(unit / divisor)
    return Column(pixels.ravel() * np.float64(divisor), unit=unit, copy=False)


def _has_own_unit(column: Column, role: str, flux: Column | None) -> bool:
    """Tell a true unit from a copy of the flux's BUNIT, which variances and masks often carry."""
    if role not in ("var", "ivar"):
        return role in ("flux", "err")
    unit = getattr(flux, "unit", None)
    if unit is None or column.unit is None or isinstance(unit, u.UnrecognizedUnit):
        return False
    return bool(column.unit.is_equivalent(unit ** (2 if role == "var" else -2)))


def _find_maps(source: Any, files: ExitStack) -> Loaders:
    if isinstance(source, Mapping):
        return {str(name): partial(read_frame, image) for name, image in source.items()}
    if isinstance(source, str | os.PathLike | fits.HDUList):
        source = [source]
    if not isinstance(source, Sequence) or not all(
        isinstance(item, str | os.PathLike | fits.HDUList) for item in source
    ):
        raise InputError(
            "Give the maps as a dict such as {'ha': ..., 'oiii5007': ...}, or as FITS files."
        )
    loaders: Loaders = {}
    for item in source:
        is_open = isinstance(item, fits.HDUList)
        hdus = item if is_open else files.enter_context(open_fits(Path(item).expanduser()))
        maps = dict(_maps_in(hdus))
        if not is_open:
            maps = _named_by_file(maps, FITS_NAME.sub("", Path(item).name))
        if twice := maps.keys() & loaders.keys():
            raise InputError(f"Two files hold a map named {min(twice)}. Give one galaxy at a time.")
        loaders |= maps
    return loaders


def _named_by_file(maps: Loaders, stem: str) -> Loaders:
    """Name a file's one map, or its first with others beside it, by the line in the file's name."""
    if len(maps) > 1 and ("PRIMARY" not in maps or not _line_in(stem)):
        return maps
    first, *others = maps
    if len(others) == 1 and others[0].upper().endswith("_ERR"):  # As SAMI has it.
        return {_line_in(stem): maps[first], f"{_line_in(stem)}_err": maps[others[0]]}
    return {_line_in(stem) or stem: maps[first]} | {name: maps[name] for name in others}


def _line_in(stem: str) -> str:
    """Return the longest run of words that names a line, as in ``NGC6778_O3_4959A_error``."""
    words = re.split(r"[_\-. ]+", stem)
    if parse_line_name(stem).line:
        return stem
    runs = [(start, stop) for stop in range(len(words) + 1) for start in range(stop)]
    for start, stop in sorted(runs, key=lambda run: run[0] - run[1]):
        name, rest = "_".join(words[start:stop]), " ".join(words[stop:])
        if words[start].lower() != "m" and parse_line_name(name).line:
            is_error = re.search(r"\b(err|errors?|unc)\b", rest, re.IGNORECASE)
            return "" if OTHER_QUANTITY.search(rest) else name + "_err" * bool(is_error)
    return ""


def _maps_in(hdus: fits.HDUList) -> Iterator[tuple[str, Callable[[], Frame]]]:
    """Yield each image of a file, and each named channel of a cube such as MaNGA's."""
    images = image_indices(hdus)
    for index in images:
        hdu = hdus[index]
        channels = {key: name for key, name in hdu.header.items() if re.fullmatch(r"C\d+", key)}
        if len(hdu.shape) == 3 and channels:
            for key, name in channels.items():
                yield f"{hdu.name}_{name}", partial(_read_channel, hdus, index, int(key[1:]) - 1)
        elif len(images) == 1 or hdu.name not in PLANE_KINDS:
            yield hdu.name, partial(_read_image, hdus, index)


def _read_image(hdus: fits.HDUList, index: int) -> Frame:
    _check_size(hdus[index].shape)
    header = hdus[index].header
    if len(hdus[index].shape) == 3 and hdus[index].shape[0] <= _MOST_COMPONENTS:
        return _read_channel(hdus, index, 0)  # SAMI's first plane is the total of the others.
    if header.get("CRVAL1") == header.get("CRVAL2") == 0 and header.get("CDELT1") == 1:
        bare = fits.Header([card for card in header.cards if not WCS_CARD.fullmatch(card.keyword)])
        return read_frame((hdus[index].data, bare))  # It was written with Astropy's blank WCS.
    return read_frame(hdus, index)


def _read_channel(hdus: fits.HDUList, index: int, channel: int) -> Frame:
    _check_size(hdus[index].shape[1:])
    frame = read_frame((hdus[index].section[channel], full_header(hdus, index)))
    return replace(frame, name=f"{hdus[index].name}[{channel}]")


def _check_size(shape: tuple[int, ...]) -> None:
    if (size := np.prod(shape)) > MAX_MAP_PIXELS:
        raise InputError(
            f"A map has {size:,} pixels, past the limit of {MAX_MAP_PIXELS:,}. "
            "Bin the maps, or cut them into pieces."
        )


def _common_grid(frames: dict[str, Frame]) -> tuple[tuple[int, ...], WCS | None]:
    """Return the shape and the WCS that the maps share."""
    first = max(frames, key=lambda name: frames[name].wcs is not None)
    shape, wcs = frames[first].shape, frames[first].wcs
    _check_size(shape)
    x, y = np.meshgrid([0, shape[1] - 1], [0, shape[0] - 1])
    corners = wcs and wcs.pixel_to_world(x, y)
    for name, frame in frames.items():
        aligned = frame.shape == shape
        if aligned and frame.wcs is not None:
            there = frame.wcs.world_to_pixel(corners)
            aligned = np.hypot(there[0] - x, there[1] - y).max() <= _MAX_OFFSET
        if not aligned:
            raise InputError(
                f"The maps {first} and {name} are on different pixel grids. Resample them to one, "
                "with reproject for instance, and match their seeing."
            )
    return shape, wcs
