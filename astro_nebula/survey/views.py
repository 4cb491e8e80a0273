"""Draw each detection for the review page, while its frames are still in memory."""

import base64
import math
from io import BytesIO
from typing import TYPE_CHECKING, Any

import astropy.units as u
import numpy as np
from PIL import Image

from astro_nebula.detection.stamps import bin_for_display

if TYPE_CHECKING:
    from astro_nebula.detection.results import Detections

_MIN_SIDE, _MAX_SIDE = 48, 160  # Of a panel, in pixels. Larger cut-outs are binned.
_VERTICES = 48
_GREYS = 64
_PALETTE = [*np.repeat(np.linspace(0, 255, _GREYS).astype(int), 3).tolist(), 30, 44, 84]


def draw_views(found: "Detections") -> list[dict[str, Any]]:
    """Return a view of each detection.

    Returns
    -------
    list of dict
        ``png`` holds the Hα, r and difference panels side by side, in base 64. ``outline`` is
        x, y, x, y... in thousandths of a panel from its top left corner, ``side`` is a panel's
        width in arcseconds, and ``north`` and ``east`` are in degrees clockwise from up.
    """
    table = found.table
    if not len(table):
        return []
    steps = table["coord"].directional_offset_by([[0], [90]] * u.deg, 1 * u.arcsec)
    x, y = np.asarray(table["x"]), np.asarray(table["y"])
    dx, dy = np.array(steps.to_pixel(found.pair.wcs)) - np.array([x, y])[:, None]
    north, east = np.degrees(np.arctan2(dx, dy))
    pixels_an_arcsecond = np.hypot(dx, dy).mean(axis=0)

    views = []
    for row, outline in enumerate(found.outline_pixels()):
        diameter = float(table["diameter_pix"][row])
        binning = math.ceil(max(2.5 * diameter, _MIN_SIDE) / _MAX_SIDE)
        side = binning * (math.ceil(max(2.5 * diameter, _MIN_SIDE) / binning) | 1)
        panels = found.pair.cutouts(x[row], y[row], side)
        corner = np.rint([x[row], y[row]]) - side // 2 - 0.5
        vertices = (outline[:: math.ceil(len(outline) / _VERTICES)] - corner) / side
        vertices[:, 1] = 1 - vertices[:, 1]
        views.append(
            {
                "png": _encode(np.ma.masked_invalid(bin_for_display(panels, binning))),
                "outline": np.rint(1000 * vertices).astype(int).ravel().tolist(),
                "side": round(side / pixels_an_arcsecond[row], 1),
                "north": round(north[row]),
                "east": round(east[row]),
            }
        )
    return views


def _encode(panels: np.ma.MaskedArray) -> str:
    # One stretch for all three, set by the object and not by the stars, so that they compare.
    third = panels.shape[1] // 3
    middle = panels[2, third:-third, third:-third].filled(0)
    white = max(1.3 * np.percentile(middle, 99), 6)
    knee = np.sqrt(1.5 * white)  # Keeps both the noise and a bright object's structure in sight.
    low, high = np.arcsinh(np.array([-2, white]) / knee)
    levels = np.clip((np.arcsinh(panels.filled(0) / knee) - low) / (high - low), 0, 1)
    indices = np.where(np.ma.getmaskarray(panels), _GREYS, np.rint(levels * (_GREYS - 1)))
    image = Image.fromarray(np.hstack(list(indices[:, ::-1].astype(np.uint8))))
    image.putpalette(_PALETTE)
    file = BytesIO()
    image.save(file, "png")
    return base64.b64encode(file.getvalue()).decode()
