"""What `measure_lines` returns."""

from typing import TYPE_CHECKING

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.nddata import NDData, StdDevUncertainty
from astropy.table import QTable

from astro_nebula.images.map_set import MapSet
from astro_nebula.spectroscopy.fitting.cubes import Cube
from astro_nebula.spectroscopy.fitting.fit import Columns
from astro_nebula.spectroscopy.fitting.windows import REST

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_POSITION_CARDS = (
    ("PLUG_RA", "PLUG_DEC"),
    ("OBJRA", "OBJDEC"),
    ("OBJCTRA", "OBJCTDEC"),
    ("RA", "DEC"),
)


def line_table(columns: Columns, unit: u.UnitBase | None, scale: float) -> QTable:
    """Return the columns of a fit with their units."""
    table = QTable()
    for name, values in columns.items():
        stem = name.removesuffix("_err")
        if stem in REST or stem == "continuum":
            own = unit if unit is None or stem in REST else unit / u.AA
            table[name] = values * scale if own is None else values * scale * own
        else:
            table[name] = values if stem in ("redshift", "line_flags") else values * u.km / u.s
    return table


def target_of(header: fits.Header) -> tuple[float, float]:
    """Return the ICRS position in a spectrum's header, in degrees, or NaN."""
    from astro_nebula.catalogues.positions import sky_positions  # It loads pandas.

    for ra, dec in (cards for cards in _POSITION_CARDS if all(map(header.get, cards))):
        meta = {"equinox": str(header.get("EQUINOX") or 2000)}
        try:
            [place] = sky_positions(QTable({"ra": [header[ra]], "dec": [header[dec]]}, meta=meta))
        except ValueError:
            continue
        return place.ra.deg, place.dec.deg
    return np.nan, np.nan


class MeasuredMaps(MapSet):
    """The lines of every spaxel of a cube: a mapping of names to `~astropy.nddata.NDData`.

    The names are the columns of `~astro_nebula.measure_lines`, and each map's uncertainty is its
    error. It also holds the cube's planes near the lines, from which
    `~astro_nebula.classify_regions` takes spectra. ``dict(maps)`` is the maps alone.

    Attributes
    ----------
    wcs : astropy.wcs.WCS or None
    meta : dict
        How the maps were made.
    """

    def __init__(self, table: QTable, cube: Cube) -> None:
        self.cube, self._table, wcs = cube, table, cube.wcs

        def image(name: str) -> np.ndarray:
            return np.asarray(table[name].value).reshape(cube.shape)

        maps = {}
        for name in (name for name in table.colnames if not name.endswith("_err")):
            error = (
                StdDevUncertainty(image(f"{name}_err")) if f"{name}_err" in table.colnames else None
            )
            maps[name] = NDData(image(name), error, wcs=wcs, meta=table.meta, unit=table[name].unit)
        super().__init__(maps, wcs, table.meta)

    @property
    def table(self) -> QTable:
        """The same, with one row a spaxel, and its ``x`` and ``y``."""
        y, x = np.indices(self.cube.shape).reshape(2, -1)
        places: dict[str, np.ndarray | SkyCoord] = {"x": x, "y": y}
        if self.wcs is not None:
            places = {"coord": self.wcs.pixel_to_world(x, y).icrs, **places}
        return QTable(places | dict(self._table.columns), meta=self.meta)

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """Draw the strong lines, the velocity and the width, or only the first on `ax`."""
        from astro_nebula.plotting.maps import plot_images

        wanted = "ha", "oiii5007", "nii6584", "sii6717", "velocity", "sigma"
        shown = [name for name in wanted if np.isfinite(self[name].data).any()] or ["ha"]
        return plot_images({name: self[name] for name in shown}, self.wcs, ax)
