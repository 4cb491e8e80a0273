"""List a folder's images from their headers, and pair each Hα frame with the r that covers it."""

import hashlib
import json
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from astropy.io import fits

from astro_nebula.exceptions import InputError, NebulaError
from astro_nebula.images import ImageInfo, band_of, list_images
from astro_nebula.images.frame import plane_shape
from astro_nebula.images.headers import filter_name
from astro_nebula.survey.footprints import Vectors, footprint_of, overlaps

_SUFFIXES = tuple(
    stem + packing for stem in (".fits", ".fit", ".fts") for packing in ("", ".fz", ".gz", ".bz2")
)


class Image(NamedTuple):
    """A row of the index: one image, or one file that could not be read."""

    file: str  # Relative to the survey's folder of frames, which may then be moved.
    stamp: str  # The file's size and time of change.
    frame: str  # `file`, followed by the extension if there are several.
    problem: str = ""
    filter: str = ""
    band: str = ""
    pixels: int = 0
    footprint: bytes = b""


@dataclass(frozen=True, slots=True)
class FramePair:
    """An Hα frame, and the r frames that overlap it."""

    halpha: Image
    r: tuple[Image, ...]

    def key(self, settings: dict[str, str]) -> str:
        """Return a name for the result, which changes with any frame or setting behind it."""
        frames = [(image.frame, image.stamp) for image in (self.halpha, *self.r)]
        text = json.dumps([frames, settings], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:24]


def find_files(root: Path, output: Path | None, exclude: Sequence[str]) -> dict[str, str]:
    """Return the stamp of each FITS file below `root`, once however many links lead to it."""
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. Give the folder that holds the frames.")
    seen = {output.resolve(), output.resolve() / "coverage.fits"} if output else set()
    seen.add(root.resolve())

    def new(path: Path) -> bool:
        target = Path(os.path.realpath(path))
        wanted = not (
            path.name.startswith(".")
            or target in seen
            or _matches(path.relative_to(root).as_posix(), exclude)
        )
        if wanted:
            seen.add(target)
        return wanted

    stamps = {}

    def unlistable(error: OSError) -> None:
        stamps[Path(error.filename).relative_to(root).as_posix()] = ""

    for folder, folders, names in os.walk(root, onerror=unlistable, followlinks=True):
        folders[:] = [name for name in sorted(folders) if new(Path(folder, name))]
        for path in (Path(folder, name) for name in sorted(names)):
            if path.name.lower().endswith(_SUFFIXES) and new(path):
                stamps[path.relative_to(root).as_posix()] = _stamp(path)
    if not stamps:
        raise InputError(f"{root} holds no FITS files (.fits, .fit or .fts, packed or not).")
    return stamps


def read_headers(files: Sequence[tuple[str, str]], root: Path) -> list[Image]:
    """Return the index's rows for some files, each given with its stamp."""
    rows = []
    for file, stamp in files:
        printable = os.fsencode(file).decode(errors="replace")
        try:
            if printable != file:
                raise InputError("Its name is not valid text. Rename it.")
            # A repaired header is reported when the frame is searched.
            with warnings.catch_warnings(action="ignore"):
                images = list_images(root / file)
        except Exception as error:
            rows.append(Image(printable, stamp, printable, cause_of(error)))
            continue
        if not images:
            rows.append(Image(file, stamp, file, "It holds no image."))
        for image in images:
            name = f"{file}[{image.extension}]" if len(images) > 1 else file
            rows.append(_describe(Image(file, stamp, name), image))
    return rows


def assign_bands(images: Iterable[Image], halpha: Sequence[str], r: Sequence[str]) -> list[Image]:
    """Overrule the headers where the user gives a band's file patterns or filter names."""
    filters = {
        band: {filter_name(fits.Header({"FILTER": name})) for name in names if _is_filter(name)}
        for band, names in (("halpha", halpha), ("r", r))
    }
    assigned = []
    for image in images:
        bands = [
            band
            for band, patterns in (("halpha", halpha), ("r", r))
            if _matches(image.file, patterns) or image.filter in filters[band] - {""}
        ]
        if len(bands) > 1:
            raise InputError(f"{image.frame} fits both --halpha and --r. Make them distinct.")
        assigned.append(image._replace(band=bands[0]) if bands else image)
    return assigned


def pair_frames(images: Sequence[Image]) -> list[FramePair]:
    """Return each Hα frame that has any r frame over it, with all that it has."""
    halpha, r = (
        [image for image in images if image.band == band and not image.problem]
        for band in ("halpha", "r")
    )
    partners: dict[int, list[Image]] = {}
    for i, j in zip(*overlaps(footprints_of(halpha), footprints_of(r)), strict=True):
        partners.setdefault(i, []).append(r[j])
    return [FramePair(halpha[i], tuple(frames)) for i, frames in partners.items()]


def footprints_of(images: Iterable[Image]) -> Vectors:
    """Return the footprints of some images, as one array."""
    return np.frombuffer(b"".join(image.footprint for image in images), "<f8").reshape(-1, 4, 3)


def tabulate_frames(
    images: Sequence[Image], pairs: Iterable[FramePair], problems: dict[str, str]
) -> pd.DataFrame:
    """Say what became of each frame: ``paired``, ``unpaired``, ``ignored`` or ``failed``."""
    paired = {image.frame for pair in pairs for image in (pair.halpha, *pair.r)}

    def fate(image: Image) -> tuple[str, str]:
        if image.frame in problems:
            return "failed", problems[image.frame]
        if image.filter and not image.band:
            return "ignored", f"Its filter, {image.filter}, is not known as Hα or r."
        if image.problem:
            return "failed", image.problem
        if not image.band:
            return "ignored", "Its header names no filter."
        if image.frame in paired:
            return "paired", ""
        return "unpaired", f"No usable {'Hα' if image.band == 'r' else 'r'} frame overlaps it."

    rows = [(image.frame, image.band, *fate(image)) for image in images]
    return pd.DataFrame(rows, columns=["frame", "band", "status", "cause"])


def cause_of(error: BaseException) -> str:
    """Return one line that says why a file failed."""
    return " ".join((str(error) if isinstance(error, NebulaError) else repr(error)).split())


def _describe(row: Image, image: ImageInfo) -> Image:
    row = row._replace(filter=filter_name(image.header), band=band_of(image.header) or "")
    if image.wcs is None:
        return row._replace(problem="It has no celestial WCS. Solve its astrometry first.")
    try:
        height, width = plane_shape(image.shape, row.frame)
        footprint = footprint_of(image.wcs, image.shape)
    except Exception as error:
        return row._replace(problem=cause_of(error))
    return row._replace(pixels=height * width, footprint=footprint.astype("<f8").tobytes())


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:  # A broken link, which reading it will report.
        return ""
    return f"{status.st_size}:{status.st_mtime:.3f}"


def _is_filter(name: str) -> bool:
    return name.isascii() and name.isprintable() and not set(name) & set("*?[/")


def _matches(file: str, patterns: Sequence[str]) -> bool:
    names = (file, file.rpartition("/")[2])
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
