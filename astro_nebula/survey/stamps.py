"""Keep the pixels around each detection, so that its visits can be shown and stacked later."""

import base64
import math
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.wcs import WCS
from numpy.typing import NDArray
from PIL import Image

from astro_nebula.catalogues.sphere import unit_vectors
from astro_nebula.detection.stamps import bin_for_display

if TYPE_CHECKING:
    from astro_nebula.detection.results import Detections

_MIN_SIDE, _MAX_SIDE = 48, 160  # Of a panel, in pixels. Larger cut-outs are binned.
_DIAMETERS = 2.5  # A panel's side.
_VERTICES = 32
# A byte a pixel: steps of a fifth of the noise near the sky, and of 5% on bright objects.
_KNEE, _STEPS, _ZERO, _NO_DATA = 4, 20, 30, 255
_VALUES = np.append(_KNEE * np.sinh((np.arange(_NO_DATA) - _ZERO) / _STEPS), np.nan).astype("f4")


class Stamp(NamedTuple):
    """Hα, r and their difference around one position in one frame.

    Attributes
    ----------
    png : bytes
        The three panels side by side, as `panels` decodes them.
    origin : list of float
        The x and y of the position in a panel.
    axes : list of list of float
        The matrix that turns arcseconds east and north into pixels.
    outline : list of list of float
        The detection's vertices, in arcseconds east and north of the position.
    noise : float or None
        The noise of a panel's pixel, as a flux per square arcsecond.
    """

    png: bytes
    origin: list[float]
    axes: list[list[float]]
    outline: list[list[float]]
    noise: float | None

    def side(self) -> float:
        """Return a panel's width in arcseconds."""
        return float((2 * round(self.origin[0]) + 1) / np.sqrt(abs(np.linalg.det(self.axes))))

    def panels(self) -> NDArray[np.float32]:
        """Return the three panels in units of the noise, with NaN where there is no data."""
        return np.array(np.hsplit(_VALUES[np.asarray(Image.open(BytesIO(self.png)))], 3))

    def at(self, offsets: NDArray[np.float64]) -> NDArray[np.float32]:
        """Return the panels at some arcseconds east and north, which are along the last axis.

        Each value is that of the nearest pixel, which leaves the noise as it is.
        """
        panels = np.pad(self.panels(), [(0, 0), (1, 1), (1, 1)], constant_values=np.nan)
        pixels = offsets @ np.transpose(self.axes) + self.origin
        x, y = np.moveaxis(np.floor(pixels + 1.5).astype(int).clip(0, panels.shape[1] - 1), -1, 0)
        return panels[:, y, x]

    def grid(self) -> NDArray[np.float64]:
        """Return the offsets of a grid of the stamp's own size, from its north-east corner."""
        pixels = 2 * round(self.origin[0]) + 1
        steps = (pixels // 2 - np.arange(pixels)) * self.side() / pixels
        return np.stack(np.meshgrid(steps, steps), axis=-1)

    @classmethod
    def from_version_1(cls, view: dict[str, Any]) -> Self:
        """Undo the stretch of the finished picture that version 1 kept."""
        greys = np.asarray(Image.open(BytesIO(base64.b64decode(view["png"]))))[::-1]
        levels = np.array(np.hsplit(np.where(greys < 64, greys / 63, np.nan), 3))
        # The stretch ran from -2 to some white, which the grey of the sky gives away.
        whites = np.geomspace(6, 6000, 50)
        knees = np.sqrt(1.5 * whites)
        low, high = np.arcsinh(-2 / knees), np.arcsinh(whites / knees)
        best = np.abs(low / (low - high) - np.nanmedian(levels[2])).argmin()
        panels = knees[best] * np.sinh(low[best] + levels * (high - low)[best])

        side, angles = len(greys), np.radians([view["east"], view["north"]])
        axes = np.array([np.sin(angles), np.cos(angles)]) * side / view["side"]
        outline = (np.reshape(view["outline"], (-1, 2)) / 1000 - 0.5) * (side, -side)
        outline = np.linalg.solve(axes, outline.T).T
        return cls(_encode(panels), [(side - 1) / 2] * 2, axes.tolist(), outline.tolist(), None)


def offsets_from(origins: Any, places: Any) -> NDArray[np.float64]:
    """Return the arcseconds east and north between the ``ra`` and ``dec`` of two tables' rows."""
    ra, dec = origins["ra"], origins["dec"]
    step = unit_vectors(places["ra"], places["dec"]) - unit_vectors(ra, dec)
    east, north = unit_vectors(ra + 90, 0 * dec), unit_vectors(ra, dec + 90)
    return np.degrees(np.stack([(step * way).sum(-1) for way in (east, north)], axis=-1)) * 3600


def sky_axes(coord: SkyCoord, wcs: WCS) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the (x, y) of each position, and the `Stamp.axes` there."""
    steps = coord.directional_offset_by([[0], [90], [0]] * u.deg, [[0], [1], [1]] * u.arcsec)
    pixels = np.array(wcs.world_to_pixel(steps)).transpose(2, 0, 1)
    return pixels[..., 0], pixels[..., 1:] - pixels[..., :1]


def cut_stamps(found: Detections, per_count: float) -> list[Stamp]:
    """Return each detection's stamp."""
    table, pair = found.table, found.pair
    if not len(table):
        return []
    stamps = []
    rows = *sky_axes(table["coord"], pair.wcs), table["diameter_pix"], found.outline_pixels()
    for place, axes, diameter, outline in zip(*rows, strict=True):
        width = max(_DIAMETERS * diameter, _MIN_SIDE)
        binning = math.ceil(width / _MAX_SIDE)
        side = binning * (math.ceil(width / binning) | 1)
        panels = pair.cutouts(place[0], place[1], side)
        origin = (place - np.rint(place) + side // 2 + 0.5) / binning - 0.5
        vertices = outline[:: math.ceil(len(outline) / _VERTICES)] - place
        stamps.append(
            Stamp(
                _encode(bin_for_display(panels, binning)),
                origin.round(2).tolist(),
                (axes / binning).round(5).tolist(),
                np.linalg.solve(axes, vertices.T).T.round(2).tolist(),
                float(pair.levels.noise[0] * per_count * abs(np.linalg.det(axes)) / binning),
            )
        )
    return stamps


def _encode(panels: NDArray[np.floating]) -> bytes:
    codes = np.rint(_STEPS * np.arcsinh(panels / _KNEE) + _ZERO).clip(0, _NO_DATA - 1)
    file = BytesIO()
    image = Image.fromarray(np.hstack(list(np.nan_to_num(codes, nan=_NO_DATA).astype(np.uint8))))
    image.save(file, "png", compress_level=1)
    return file.getvalue()
