"""Map how many pairs cover each part of the sky."""

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from astro_nebula.catalogues.sphere import chord, ra_dec, unit_vectors
from astro_nebula.survey.footprints import Vectors, circles, covering

_PIXELS_A_FRAME = 10_000  # On a side of 100, so that gaps between CCDs show.
_MAX_PIXELS = 2_000_000
_PIXELS_FOR_AN_AREA = 500
_WIDE = 10  # Degrees from the middle, past which the map is of the Galaxy, not of a field.


def coverage_map(footprints: Vectors, cells: NDArray[np.uint8]) -> fits.PrimaryHDU:
    """Return an image of the number of pairs that have data in both bands.

    Its projection keeps areas. Its header gives the covered ``AREA`` in square degrees, unless
    the frames are too small and scattered for the map to measure it.
    """
    wcs, shape = _grid(footprints)
    sky = wcs.pixel_to_world(*np.indices(shape).reshape(2, -1)[::-1]).icrs
    on_sky = np.flatnonzero(np.isfinite(sky.ra.deg))
    counts = np.zeros(shape, np.int32)
    for _, pixels in covering(footprints, cells, unit_vectors(sky.ra.deg, sky.dec.deg)[on_sky]):
        np.add.at(counts.ravel(), on_sky[pixels], 1)
    header = wcs.to_header()
    if (covered := np.count_nonzero(counts)) >= _PIXELS_FOR_AN_AREA:
        area = covered * wcs.proj_plane_pixel_area().to_value(u.deg**2)
        header["AREA"] = float(f"{area:.3g}"), "[deg2] Sky searched in both bands"

    # A frame that is smaller than the map's pixels must still show.
    centres, radii = circles(footprints)
    x, y = wcs.world_to_pixel(SkyCoord(*ra_dec(centres), unit="deg"))
    tiny = radii < chord(wcs.wcs.cdelt[1])
    rows, columns = np.rint([y, x]).astype(int)[:, tiny] % np.array(shape)[:, None]
    counts[rows, columns] = np.maximum(counts[rows, columns], 1)
    return fits.PrimaryHDU(counts, header)


def _grid(footprints: Vectors) -> tuple[WCS, tuple[int, int]]:
    corners = footprints.reshape(-1, 3)
    middle = corners.sum(axis=0)
    wcs = WCS(naxis=2)
    wcs.wcs.cdelt = -1, 1
    if np.all(corners @ middle > np.linalg.norm(middle) * np.cos(np.radians(_WIDE))):
        wcs.wcs.ctype, wcs.wcs.crval = ("RA---ZEA", "DEC--ZEA"), np.array(ra_dec(middle))
    else:
        wcs.wcs.ctype = "GLON-CEA", "GLAT-CEA"
        wcs.wcs.set_pv([(2, 1, 1.0)])
    wcs.wcs.crpix = 1, 1
    degrees = np.array(wcs.world_to_pixel(SkyCoord(*ra_dec(corners), unit="deg")))
    low, extent = degrees.min(axis=1), np.ptp(degrees, axis=1)
    frame_area = 2 * np.degrees(np.median(circles(footprints)[1])) ** 2
    step = np.sqrt(max(frame_area / _PIXELS_A_FRAME, extent.prod() / _MAX_PIXELS))
    wcs.wcs.cdelt, wcs.wcs.crpix = (-step, step), 2.5 - low / step
    width, height = np.ceil(extent / step).astype(int) + 4
    return wcs, (height, width)


def plot_coverage(coverage: fits.PrimaryHDU, objects: SkyCoord) -> Figure:
    """Draw a coverage map, with the objects that were found."""
    wcs, counts = WCS(coverage.header), coverage.data
    height = np.clip(7 * counts.shape[0] / counts.shape[1], 1.5, 7) + 1.2
    figure = Figure(figsize=(9, height), layout="compressed")
    axes = figure.add_subplot(projection=wcs)
    most = max(counts.max(), 1)
    shades = colormaps["Blues"](np.linspace(0.3, 0.9, min(most, 256)))
    image = axes.imshow(
        np.ma.masked_equal(counts, 0),
        cmap=ListedColormap(shades),
        vmin=0.5,
        vmax=most + 0.5,
        interpolation="nearest",
    )
    size = np.clip(100 / np.sqrt(len(objects) + 1), 0.3, 6)
    axes.plot(*wcs.world_to_pixel(objects), "o", color="darkorange", ms=size, mew=0)
    galactic = wcs.wcs.lngtyp == "GLON"
    axes.set_xlabel("Galactic longitude" if galactic else "Right ascension")
    axes.set_ylabel("Galactic latitude" if galactic else "Declination")
    area = coverage.header.get("AREA")
    axes.set_title(f"{len(objects):,} objects" + (f" in {area:g} square degrees" if area else ""))
    margin = max(counts.shape) / 50
    axes.set(xlim=(-margin, counts.shape[1] + margin), ylim=(-margin, counts.shape[0] + margin))
    ticks = MaxNLocator(5, integer=True, min_n_ticks=1)
    figure.colorbar(image, label="Pairs that cover it", ticks=ticks)
    return figure
