"""The emission lines that are used, and their fixed ratios."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Flags = NDArray[np.int32]
type Mask = NDArray[np.bool_]

#: Air wavelengths in ångströms. ``sii_sum`` and ``oii3727`` are blended doublets.
WAVELENGTHS = {
    "hb": 4861.3,
    "ha": 6562.8,
    "oiii5007": 5006.8,
    "nii6584": 6583.5,
    "sii6717": 6716.4,
    "sii6731": 6730.8,
    "sii_sum": 6722.0,
    "oi6300": 6300.3,
    "oii3727": 3727.4,
    "siii9069": 9068.6,
    "heii4686": 4685.7,
}
LINES = tuple(WAVELENGTHS)
#: Between the blue lines and the red ones, which differ in dust, seeing and often spectrograph.
RED = 5800

_OIII_RATIO, _NII_RATIO = 2.98, 2.94  # 5007/4959 and 6584/6548, which atomic physics fixes
#: What may stand in for a doublet's strong line, best first, with the factor that gives that line.
STAND_INS = {
    "oiii5007": {"oiii_sum": _OIII_RATIO / (1 + _OIII_RATIO), "oiii4959": _OIII_RATIO},
    "nii6584": {"nii_sum": _NII_RATIO / (1 + _NII_RATIO), "nii6548": _NII_RATIO},
}

#: Hα/Hβ without dust: case B recombination at 10,000 K.
CASE_B = 2.86
#: The share of 6717 Å in the [S II] doublet at low density, where 6717/6731 is 1.45.
SII_LOW_DENSITY_SHARE = 1.45 / 2.45
#: A line counts as detected from this signal-to-noise ratio.
DETECTION_SIGMA = 3.0


def take_rows(lines: Mapping[str, np.ndarray], rows: Any) -> dict[str, np.ndarray]:
    """Return the same rows of each line's array."""
    return {line: values[rows] for line, values in lines.items()}


def available_lines(given: Collection[str]) -> list[str]:
    """Return the lines that are given, with the [S II] sum if it follows from them."""
    doublet = "sii6717" in given and "sii6731" in given
    return [line for line in LINES if line in given or (line == "sii_sum" and doublet)]


def with_sii_sum(flux: dict[str, Floats]) -> dict[str, Floats]:
    """Return the fluxes of models, with the [S II] sum if they have the doublet."""
    if "sii_sum" not in available_lines(flux):
        return flux
    return {**flux, "sii_sum": flux["sii6717"] + flux["sii6731"]}


def ion_of(line: str) -> str:
    """Return what a plot calls a line, such as ``[O III]``."""
    ion = line.removesuffix("_sum").rstrip("0123456789").upper()
    return {"HA": "Hα", "HB": "Hβ", "HEII": "He II"}.get(ion, f"[{ion[0]} {ion[1:]}]")
