"""Turn what a search finds into the plain arrays of a result."""

from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from astro_nebula.detection import footprints
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.stamps import cut
from astro_nebula.images.shapes import ellipse_columns
from astro_nebula.survey.results import DOUBT

if TYPE_CHECKING:
    from astro_nebula.detection.pair import Pair
    from astro_nebula.detection.results import Detections


def as_records(
    found: Detections, corner: NDArray[np.int_], per_count: float
) -> tuple[NDArray[np.void], dict[str, str]]:
    """Return the rows of the part of a frame that begins at `corner`, and their columns' units.

    Each gains the ``share`` of its square that has data, and its ``noise``: the error that the
    pixels' noise alone gives the flux within its ellipse.
    """
    table, pair, levels = found.table, found.pair, found.pair.levels
    plain = Table(table[[name for name in table.colnames if name not in ("id", "coord")]])
    units = {name: str(column.unit or "") for name, column in plain.columns.items()}
    plain["ra"], plain["dec"] = table["coord"].icrs.ra.deg, table["coord"].icrs.dec.deg
    plain["share"] = _shares(pair, np.transpose([table[n] for n in ("x", "y", "diameter_pix")]))
    plain["x"], plain["y"] = plain["x"] + corner[0], plain["y"] + corner[1]
    noise = np.hypot(levels.noise[0], 0 if pair.one_band else levels.scale * levels.noise[1])
    pixels = np.pi * table["semimajor"] * table["semiminor"] / pair.pixel_area
    plain["noise"] = per_count * noise * np.sqrt(pixels.to_value(""))
    return np.asarray(plain.filled(np.nan).as_array()), units


def as_doubts(candidates: list[Candidate], pair: Pair) -> NDArray[np.void]:
    """Return candidates as ellipses on the sky, which costs far less than measuring them."""
    candidates = [one for one in candidates if one.kind == "nebula" or not pair.one_band]
    doubts = np.zeros(len(candidates), DOUBT)
    if not candidates:
        return doubts
    squares = footprints.squares(candidates)
    (x, y, _), (a, b, theta) = squares.T, np.transpose(list(map(footprints.ellipse, candidates)))
    ellipses = ellipse_columns(x, y, a, b, theta, pair.wcs)
    doubts["ra"], doubts["dec"] = ellipses["coord"].ra.deg, ellipses["coord"].dec.deg
    for name in ("semimajor", "semiminor", "position_angle"):
        doubts[name] = ellipses[name].value
    for name in ("score", "kind"):
        doubts[name] = [getattr(one, name) for one in candidates]
    doubts["share"] = _shares(pair, squares)
    return doubts


def _shares(pair: Pair, squares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the share that has data of each square, given by its centre and its side."""
    shares = []
    for x, y, side in squares:
        half = int(side / 2) + 1
        window = round(x) - half, round(y) - half, (2 * half + 1, 2 * half + 1)
        shares.append(1 - cut(pair.mask, *window, True).mean())
    return np.array(shares, float)
