"""Read units as people write them."""

import re
import warnings

from astropy import units as u

from astro_nebula.tables.cells import BLANKS


def parse_unit(text: str) -> u.UnitBase | None:
    """Return the unit that `text` spells. An unknown one is kept, and equals only itself."""
    text = re.sub(r"^[\[(](.*)[\])]$", r"\1", text.strip())
    if text.lower() in BLANKS:
        return None
    with warnings.catch_warnings(action="ignore", category=u.UnitsWarning):
        for style in ("generic", "cds"):
            unit = u.Unit(text.replace("ergs", "erg"), format=style, parse_strict="silent")
            if not isinstance(unit, u.UnrecognizedUnit):
                break
    return unit
