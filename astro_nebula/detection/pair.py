"""An Hα frame and its r frame, on one pixel grid."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.wcs import WCS
from numpy.typing import NDArray

from astro_nebula.detection.prepare.alignment import align
from astro_nebula.detection.prepare.bands import check_bands
from astro_nebula.detection.prepare.levels import Levels
from astro_nebula.detection.prepare.patching import filled, patch, read_band
from astro_nebula.detection.prepare.seeing import SeeingMatch
from astro_nebula.detection.stamps import cut, medians
from astro_nebula.exceptions import InputError
from astro_nebula.images import Frame
from astro_nebula.images.headers import header_number
from astro_nebula.images.wcs import pixel_size

MIN_SIDE = 16
"""The fewest pixels that an Hα frame may have on a side."""


class NoOverlapError(InputError):
    """The frames have no sky in common."""


@dataclass(frozen=True, eq=False)
class Pair:
    """Two bands on the Hα frame's pixel grid, as `load_pair` returns them.

    Attributes
    ----------
    halpha, r : numpy.ndarray
        Finite float32, each in its own unit and with its sky. Do not change them.
    mask : numpy.ndarray of bool
        True where either band has no data.
    wcs : astropy.wcs.WCS or None
        The grid's celestial WCS.
    uncertainty : numpy.ndarray or None
        The standard deviation of each Hα pixel.
    unit : astropy.units.Unit or None
        The unit of `halpha`.
    header : astropy.io.fits.Header
        The Hα frame's header.
    saturation : tuple of float
        The level at which each band saturates, infinite if its header gives none.
    names : tuple of str
        Where each band came from.
    offset : float
        How far the stars showed the r frame's WCS to be off, in pixels; 0 if it was left alone.
    """

    halpha: NDArray[np.float32]
    r: NDArray[np.float32]
    mask: NDArray[np.bool_]
    wcs: WCS | None = None
    uncertainty: NDArray[np.float32] | None = None
    unit: u.UnitBase | None = None
    header: fits.Header = field(default_factory=fits.Header)
    saturation: tuple[float, float] = (np.inf, np.inf)
    names: tuple[str, str] = ("array", "array")
    offset: float = 0.0

    def __repr__(self) -> str:
        return f"<Pair of {self.names[0]} and {self.names[1]}, shape {self.shape}>"

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of rows and of columns."""
        return self.halpha.shape

    @cached_property
    def levels(self) -> Levels:
        """Each band's sky, noise and seeing, and the factor that matches r's stars to Hα's."""
        return Levels.measure(self.halpha, self.r, self.mask)

    @cached_property
    def seeing_match(self) -> SeeingMatch:
        """The blur that makes the two bands' stars alike."""
        return SeeingMatch.measure(self.halpha, self.r, self.mask, self.levels)

    @cached_property
    def pixel_scale(self) -> u.Quantity | None:
        """The side of a pixel on the sky, or None without a WCS."""
        return None if self.wcs is None else pixel_size(self.wcs)

    @property
    def pixel_area(self) -> u.Quantity:
        """The area of a pixel on the sky, or one pixel without a WCS."""
        return 1 * u.pix if self.pixel_scale is None else self.pixel_scale**2

    @property
    def photon_variance(self) -> float:
        """The variance that a unit of Hα adds to a pixel, in units of the noise; 0 with no gain."""
        gain = header_number(self.header, "GAIN", "EGAIN")
        # The sky's own photons set a limit, which catches a gain that is stale or in other units.
        return min(1 / (gain * self.levels.noise[0]), 1) if gain else 0

    def cutouts(self, x: float, y: float, size: int) -> NDArray[np.float32]:
        """Return Hα, r and their seeing-matched difference around a position, for display.

        Parameters
        ----------
        x, y : float
            The centre, in pixels.
        size : int
            The side, in pixels. The first column is ``round(x) - size // 2``, and rows likewise.

        Returns
        -------
        numpy.ndarray
            The three, stacked, as `Levels.normalise` scales them, and NaN where there is no data.
        """
        window = round(x) - size // 2, round(y) - size // 2, (size, size)
        bands = self.levels.normalise(cut(self.halpha, *window, 0)[0], cut(self.r, *window, 0)[0])
        bands[:, cut(self.mask, *window, True)[0]] = np.nan
        step = size // 32 + 1
        bands -= np.nan_to_num(medians(bands[:, ::step, ::step]))
        halpha, r = self.seeing_match.apply(bands.copy())
        return np.array([*bands, halpha - r])


def load_pair(halpha: Any, r: Any = None, *, refine: bool = True) -> Pair:
    """Read an Hα frame and its r frame, and put r on the Hα frame's pixel grid.

    Parameters
    ----------
    halpha : path, HDU, NDData, tuple or array
        Anything that `astro_nebula.images.read_frame` reads. A `Pair` is returned as it is.
    r : the same, or a list of them
        The continuum frame, or several that each cover part of `halpha`. Where they overlap, the
        earlier in the list is used. What none covers is masked.
    refine : bool, optional
        Whether to correct the r frame's WCS where the stars show it to be off.

    Returns
    -------
    Pair

    Raises
    ------
    InputError
        If a frame is unreadable, or the bands are swapped or are one frame.
    NoOverlapError
        If the frames have no sky in common.
    """
    if isinstance(halpha, Pair) and r is None:
        return halpha
    if r is None or isinstance(halpha, Pair) or (isinstance(r, list) and not r):
        raise InputError("Give an Hα frame and an r frame, or a Pair alone.")
    frame = read_band(halpha)
    if min(frame.shape) < MIN_SIDE:
        raise InputError(
            f"The Hα frame is {frame.shape[1]} × {frame.shape[0]} pixels, too small to tell an "
            f"object from the sky. Give at least {MIN_SIDE} on a side."
        )
    halpha, missing = filled(frame.data)
    if missing.all():
        raise InputError(f"Every pixel of {frame.name} is masked or NaN. Check its mask.")

    sources = iter(r if isinstance(r, list) else [r])
    tried = []
    for source in sources:
        part = read_band(source)
        check_bands(frame, part)
        aligned, offset = align(frame, part, refine=refine)
        tried.append(part.name)
        continuum, uncovered = filled(aligned, in_place=aligned is not part.data)
        if not (mask := missing | uncovered).all():
            break
    else:
        raise NoOverlapError(
            f"The Hα frame ({frame.name}) and the r frame ({', '.join(tried)}) have no sky in "
            "common: they do not overlap, or r is wholly masked. Give two frames of one field."
        )
    pair = Pair(
        halpha,
        continuum,
        mask,
        frame.wcs or part.wcs,
        frame.uncertainty,
        frame.unit,
        frame.header,
        (_saturation(frame), _saturation(part)),
        (frame.name, part.name),
        offset,
    )
    if not isinstance(r, list) or len(tried) == len(r):
        return pair
    continuum, mask, names = patch(frame, halpha, continuum, mask, sources, refine=refine)
    return replace(pair, r=continuum, mask=mask, names=(frame.name, ", ".join([part.name, *names])))


def _saturation(frame: Frame) -> float:
    return header_number(frame.header, "SATURATE", "SATLEVEL", "SATUR") or np.inf
