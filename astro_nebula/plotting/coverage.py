"""The sky that a survey has searched."""

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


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
