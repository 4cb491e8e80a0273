"""The emission line that the on-band frame shows."""

import math
from dataclasses import dataclass
from typing import Any, Self

from astropy import units as u

from astro_nebula.exceptions import InputError
from astro_nebula.spectroscopy.lines import WAVELENGTHS, ion_of
from astro_nebula.spectroscopy.names import parse_line_name

_BARE_IONS = {"oiii": "oiii5007", "o3": "oiii5007", "sii": "sii_sum", "nii": "nii6584"}
_REDSHIFTS = -0.003, 0.01  # A wavelength between these, of Hα or [O III], means that line.


@dataclass(frozen=True)
class Line:
    """A line's name, such as ``"oiii5007"`` or else empty, and its wavelength in Å."""

    name: str = "ha"
    angstroms: float = WAVELENGTHS["ha"]

    @classmethod
    def parse(cls, line: Any) -> Self:
        """Read a name such as ``"oiii5007"``, a Quantity, or a number of ångströms."""
        if isinstance(line, str):
            bare = "".join(filter(str.isalnum, line.lower()))
            if (name := _BARE_IONS.get(bare) or parse_line_name(line).line) in WAVELENGTHS:
                return cls(name, WAVELENGTHS[name])
        try:
            angstroms = float(u.Quantity(line, u.AA).value)
        except (TypeError, ValueError):
            angstroms = math.nan
        if not 1000 <= angstroms < math.inf:
            raise InputError(
                f"line is {line!r}. Give a wavelength, such as 5007 (in Å) or 500.7 * u.nm, or "
                f"one of: {', '.join(WAVELENGTHS)}."
            )
        low, high = (angstroms / (1 + z) for z in _REDSHIFTS[::-1])
        names = [name for name in ("ha", "oiii5007") if low < WAVELENGTHS[name] < high]
        return cls("".join(names), angstroms)

    def __str__(self) -> str:
        return self.name if self.angstroms == WAVELENGTHS.get(self.name) else f"{self.angstroms} AA"

    @property
    def wavelength(self) -> u.Quantity:
        """Where the line is seen."""
        return self.angstroms * u.AA

    @property
    def labels(self) -> tuple[str, str]:
        """What to call the frame with the line, and the one without."""
        label = ion_of(self.name) if self.name else f"{self.angstroms:.0f} Å"
        return label, "r" if self.name == "ha" else "off-band"
