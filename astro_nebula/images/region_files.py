"""Write regions for DS9 and CASA."""

import copy
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from astro_nebula.exceptions import InputError
from astro_nebula.files import PathLike, atomic_output

REGION_SUFFIXES = {".reg": "ds9", ".ds9": "ds9", ".crtf": "crtf"}
"""The endings of region files' names, and the format that each asks for."""

# Neither format can escape the characters that end a label, a region or a line.
_LOOKALIKES = {
    "ds9": str.maketrans("{};\"'\\", "(),″′/"),
    "crtf": str.maketrans("[],\"'=\\", "();″′:/"),
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "ds9": {"precision": 8},
    "crtf": {"coordsys": "icrs", "fmt": ".8f", "radunit": "arcsec"},
}
_EMPTY = {"ds9": "# Region file format: DS9 astropy/regions\n", "crtf": "#CRTFv0\n"}


def write_regions(regions: Iterable[Any], path: PathLike, *, overwrite: bool = False) -> None:
    """Write regions atomically, as DS9 (``.reg``, ``.ds9``) or CRTF (``.crtf``).

    Labels stay text: a character that the format would read as syntax becomes a lookalike.

    Parameters
    ----------
    regions : iterable of regions.Region
        What to write. CRTF takes sky regions only.
    path : path
        Where to write. Its ending chooses the format.
    overwrite : bool, optional
        Whether to replace a file that exists.
    """
    from regions import PixelRegion, Regions

    form = REGION_SUFFIXES.get(Path(path).suffix.lower())
    if form is None:
        raise InputError(f"{path} is no region file's name. End it with .reg (DS9) or .crtf.")
    safe = [_with_safe_labels(region, form) for region in regions]
    if form == "crtf" and any(isinstance(region, PixelRegion) for region in safe):
        raise InputError(
            "CRTF holds sky regions only, and the image has no WCS. Write a .reg file instead."
        )
    text = Regions(safe).serialize(format=form, **_OPTIONS[form]) if safe else _EMPTY[form]
    with atomic_output(path, overwrite=overwrite) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _with_safe_labels(region: Any, form: str) -> Any:
    def clean(text: object) -> str:
        return re.sub(r"[\s\x00-\x1f]+", " ", str(text)).translate(_LOOKALIKES[form])

    meta = region.meta.copy()
    for key in ("text", "label"):
        if key in meta:
            meta[key] = clean(meta[key])
    if "tag" in meta:
        meta["tag"] = [clean(tag) for tag in meta["tag"]]
    region = copy.copy(region)
    region.meta = meta
    return region
