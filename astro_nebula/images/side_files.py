"""Know, by their names, the files of weights, uncertainties and masks that lie beside a frame."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from astro_nebula.images.planes import PLANE_KINDS

_WORDS = (
    "weight weights wht wgt wt conf expmap rms err error unc uncert sigma noise var variance ivar "
    "invvar dq bpm flag flags flg msk ctx seg bkg psf nexp maskbits"
)
_KINDS = {
    **{word: PLANE_KINDS[word.upper()] for word in _WORDS.split()},
    "mask": "named bits",  # Users also give this name to a mask of the sources.
    **dict.fromkeys(("exp", "num", "cov", "back", "background", "model"), "other"),
}
# Archives that mark each kind by a code: ZTF and DECam.
_CODES = {"sciimg": {"mskimg": "mask"}, "ooi": {"oow": "weight", "ood": "mask"}}
_CODES["osi"] = {"osw": "weight", "osd": "mask", "ose": "other"}
_SKY_WORDS = ("sci", "science", "image", "img", "data", "flux", "int")
_FILE = re.compile(r"(.+?)(\.(?:fits?|fts))(?:\.(?:fz|gz|bz2))?", re.IGNORECASE)
_SIDE_WORDS = [*_KINDS, *(code for codes in _CODES.values() for code in codes)]
_ROLE_WORDS = {*_SIDE_WORDS, *_SKY_WORDS, *_CODES, "fz", "gz", "bz2"}
_ANY_SIDE = re.compile(rf"[._-]({'|'.join(_SIDE_WORDS)})[._-]", re.IGNORECASE)
# Endings that no frame of the sky has, so that they need no frame beside them.
_SURE_SIDE = re.compile(
    r"(^|[._-])(weights?|wht|wgt|conf|rms|i?var|invvar|variance|err|error|mask|bpm|dq)\.f",
    re.IGNORECASE,
)

type SideFile = tuple[Path, str]  # With its kind of plane.


class Sides(NamedTuple):
    """A folder's side files."""

    names: set[str]
    of_frame: dict[str, list[Path]]  # Those that are read with each frame.


def side_files(path: Path) -> list[SideFile]:
    """Return the files beside a frame that say something of its pixels."""
    found = ((path.with_name(name), kind) for name, kind in _side_names(path.name))
    # A look at each name is quicker than a listing, in a survey's large folder.
    return [(side, kind) for side, kind in found if kind != "other" and side.is_file()]


def pair_side_files(folder: Path, names: Collection[str]) -> Sides:
    """Return which of a folder's files are no frames of the sky, and whose they are."""
    sides = Sides({name for name in names if _SURE_SIDE.search(name)}, {})
    suspects = {name for name in names if _ANY_SIDE.search(name)}
    exposures = set(map(_exposure, suspects))
    for name in (name for name in names if exposures and _exposure(name) in exposures):
        for side, kind in _side_names(name):
            if side in suspects:
                sides.names.add(side)
                if kind != "other":
                    sides.of_frame.setdefault(name, []).append(folder / side)
    return sides


def _exposure(name: str) -> str:
    """Return what a frame's name has in common with those of its side files."""
    words = re.split("[._-]", name.lower())
    return " ".join(word for word in words if word not in _ROLE_WORDS)


def _side_names(name: str) -> Iterator[tuple[str, str]]:
    """Yield each name that a side file of a frame may have, and its kind."""
    if not (match := _FILE.fullmatch(name)):
        return
    stem, endings = match[1], dict.fromkeys((name[match.end(1) :], match[2]))
    stems = {f"{stem}{mark}{word}": kind for mark in "._-" for word, kind in _KINDS.items()}
    parts = re.split(r"([._-])", stem)
    for place, part in enumerate(parts):
        words = _KINDS if part.lower() in _SKY_WORDS else _CODES.get(part, {})
        for word, kind in words.items():
            word = word.upper() if part.isupper() else word
            stems["".join([*parts[:place], word, *parts[place + 1 :]])] = kind
    yield from ((side + ending, kind) for side, kind in stems.items() for ending in endings)
