"""Read a table whose columns are only aligned, so that cells may be blank or hold spaces."""

import re
from pathlib import Path

_MAX_BYTES = 2**25  # Such tables are typed or printed, and never large.


def separate_columns(path: Path) -> str | None:
    """Return the table with tabs for its gutters, or None unless each column has one name."""
    if path.stat().st_size > _MAX_BYTES:
        return None
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    lines = [line for line in lines if line.strip(" -=") and not line.lstrip().startswith("#")]
    inked = 0  # A bit for each place at which any line has a character.
    for line in lines:
        inked |= int(re.sub("[^ ]", "1", line).replace(" ", "0")[::-1], 2)
    spans = [match.span() for match in re.finditer("1+", f"{inked:b}"[::-1])]
    if len(spans) < 2 or any(len(lines[0][start:end].split()) != 1 for start, end in spans):
        return None
    return "".join("\t".join(line[a:b].strip() for a, b in spans) + "\n" for line in lines)
