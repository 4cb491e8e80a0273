"""Simulate a dithered survey, to try the workflow and to measure it."""

import math
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.nddata.utils import NoOverlapError, overlap_slices
from astropy.table import QTable
from astropy.wcs import WCS
from numpy.typing import NDArray

from astro_nebula.detection.simulate import nebula_stamp, simulate_field
from astro_nebula.detection.simulate.field import HALPHA_NOISE
from astro_nebula.files import PathLike
from astro_nebula.images import write_image
from astro_nebula.images.wcs import tangent_wcs

_PIXEL = 0.333 * u.arcsec
_SPACING = 1.02  # Of pointings, in frames: there are gaps, as between CCDs.
_DITHER, _BAND_OFFSET = 0.15, 0.03  # Between visits, and between a visit's bands, in frames.
_FRESH_NOISE = 0.75  # Each frame's own, over the noise of the shared stars.


def simulate_survey(
    folder: PathLike,
    *,
    pointings: int = 4,
    visits: int = 2,
    shape: tuple[int, int] = (512, 512),
    nebulae: int = 3,
    diameter: tuple[float, float] = (12, 120),
    brightness: tuple[float, float] = (2, 50),
    mimics: bool = False,
    seed: int = 0,
) -> QTable:
    """Write the Hα and r frames of a simulated survey, and return the nebulae that it covers.

    One star field is repeated over the sky, and the frames are cut from that at whole pixels.

    Parameters
    ----------
    folder : path
        Where the FITS files go.
    pointings, visits : int
        How many fields there are, side by side, and how many dithered pairs each has.
    shape : tuple of int
        Each frame's rows and columns.
    nebulae : int
        How many to place for each field. They lie anywhere, edges and gaps included.
    diameter, brightness : tuple of float
        The ranges of their size in pixels, and of their surface brightness in units of the noise.
    mimics : bool
        Add halos, red stars, galaxies and the like to the star field.
    seed : int
        The same seed and settings give the same survey.

    Returns
    -------
    astropy.table.QTable
        The ``coord``, ``diameter`` and ``brightness`` of each nebula whose centre has both bands.
    """
    rng, size = np.random.default_rng(seed), np.array(shape)
    stars = simulate_field(shape, seed=seed, nebulae=0, mimics=mimics)
    grid = np.divmod(np.arange(pointings), math.ceil(math.sqrt(pointings * shape[0] / shape[1])))
    fields = np.transpose(grid) * size * _SPACING
    sizes, levels = (
        low * (high / low) ** rng.random(pointings * nebulae)
        for low, high in (diameter, brightness)
    )
    places = _scatter(np.repeat(fields, nebulae, axis=0), size * (_SPACING + _DITHER), sizes, rng)
    shapes = [nebula_stamp(d, stars.fwhm[0], seed=int(rng.integers(2**31))) for d in sizes]
    noise = HALPHA_NOISE * math.hypot(1, _FRESH_NOISE)
    stamps = [noise * level * stamp for level, (stamp, _) in zip(levels, shapes, strict=True)]

    bands = (
        ("Halpha", stars.halpha, 1.0, 1.0),
        ("r", stars.r, stars.leak / stars.star_scale, 0.6 / stars.star_scale),
    )
    seen = {band: np.zeros(len(places), bool) for band, *_ in bands}
    for number, field in enumerate(np.repeat(fields, visits, axis=0)):
        visit = field + _DITHER * size * (number % visits + rng.random(2)) / visits
        for band, sky, line, grain in bands:
            corner = (visit + _BAND_OFFSET * size * rng.uniform(-1, 1, 2)).astype(int)
            image = np.roll(sky, -corner, axis=(0, 1))
            image += _FRESH_NOISE * HALPHA_NOISE * grain * rng.standard_normal(shape, np.float32)
            for place, stamp in zip(places - corner, stamps, strict=True):
                _paste(image, line * stamp, place)
            seen[band] |= np.all((places >= corner) & (places < corner + size), axis=1)
            path = Path(folder, f"{number:04}_{band.lower()}.fits")
            write_image(image, _wcs(corner), path, FILTER=band, OBJECT="Simulated")
    truth = {
        "coord": _wcs(np.zeros(2)).array_index_to_world(*places.T),
        "diameter": np.array([extent for _, extent in shapes]) * _PIXEL,
        "brightness": levels,
    }
    return QTable(truth)[seen["Halpha"] & seen["r"]]


def _scatter(
    corners: NDArray, extent: NDArray, diameters: NDArray, rng: np.random.Generator
) -> NDArray[np.int_]:
    """Return a place near each corner: of a few tried, the first that is clear of the others."""
    places = np.zeros((len(corners), 2), int)
    for index, corner in enumerate(corners):
        tries = corner + extent * rng.random((50, 2))
        distances = np.linalg.norm(tries[:, None] - places[:index], axis=2)
        clear = np.all(distances > diameters[:index] + diameters[index], axis=1)
        places[index] = tries[np.argmax(clear)]
    return places


def _paste(image: NDArray[np.float32], stamp: NDArray, place: NDArray[np.int_]) -> None:
    try:
        window, part = overlap_slices(image.shape, stamp.shape, place)
    except NoOverlapError:
        return
    image[window] += stamp[part]


def _wcs(corner: NDArray) -> WCS:
    return tangent_wcs((305.0, 38.0), _PIXEL, -corner[::-1])
