"""What `classify_maps` and `classify_regions` return."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.nddata import NDData
from astropy.table import QTable, Table
from astropy.wcs import WCS

from astro_nebula.classes import UNKNOWN
from astro_nebula.classification.results import probability_column
from astro_nebula.exceptions import InputError
from astro_nebula.images.map_set import MapSet
from astro_nebula.images.region_table import RegionTable
from astro_nebula.maps.field import Field
from astro_nebula.maps.measuring import between_nebulae
from astro_nebula.maps.planting import recovered_shares
from astro_nebula.spectroscopy.evidence import M5007
from astro_nebula.spectroscopy.fitting.observed import Pixels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ClassMaps(MapSet):
    """The classification of every pixel: a mapping of names to `~astropy.nddata.NDData` with WCS.

    ``label`` holds 0 where the class is unknown, and otherwise 1 plus its index in `classes`.
    ``p_hii``, ``p_pn`` and so on hold the probabilities and ``ebv`` the reddening, NaN where
    unknown. ``flags`` holds `~astro_nebula.classification.flags.ClassifyFlag` bits. In a FITS file,
    ``CLASSn`` names each value of ``LABEL``.

    Attributes
    ----------
    classes : tuple of str
    wcs : astropy.wcs.WCS or None
    meta : dict
        How the maps were made.
    """

    def __init__(
        self, images: dict[str, np.ndarray], classes: tuple[str, ...], wcs: WCS | None, meta: dict
    ) -> None:
        maps = {
            name: NDData(image, wcs=wcs, meta=meta, unit="mag" if name == "ebv" else None)
            for name, image in images.items()
        }
        super().__init__(maps, wcs, meta)
        self.classes = classes

    def _repr_html_(self) -> str:
        names = [UNKNOWN, *self.classes]
        counts = np.bincount(self["label"].data.ravel(), minlength=len(names))
        return escape(repr(self)) + QTable({"label": names, "pixels": counts})._repr_html_()

    @property
    def label_names(self) -> np.ndarray:
        """The ``label`` map as text: ``HII``, ``PN``, ``SNR``, ``DIG`` or ``unknown``."""
        return np.array([UNKNOWN, *self.classes])[self["label"].data]

    def _as_hdus(self) -> fits.HDUList:
        hdus = super()._as_hdus()
        for value, name in enumerate([UNKNOWN, *self.classes]):
            hdus["LABEL"].header[f"CLASS{value}"] = name
        return hdus

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """Draw the class of each pixel, and each class's probability unless `ax` is given."""
        from astro_nebula.plotting.maps import plot_class_maps

        probabilities = {name: self[probability_column(name)].data for name in self.classes}
        return plot_class_maps(self["label"].data, probabilities, self.wcs, ax)


class ClassifiedRegions(RegionTable):
    """The nebulae found on line maps: a table with their fluxes and labels, and their regions.

    Attributes
    ----------
    table : astropy.table.QTable
        One row a nebula, the brightest first.
    classes : tuple of str
    image : astropy.nddata.NDData
        [O III] + Hα + [S II], on which they were found.
    """

    def __init__(
        self,
        table: QTable,
        classes: tuple[str, ...],
        field: Field,
        segmentation: np.ndarray,
        spectra: Pixels | None,
        compact: Table,
    ) -> None:
        maps = field.maps
        super().__init__(table, maps.wcs)
        self._scale = maps.cube.scale if maps.cube else 1
        self.classes = classes
        self.image = NDData(self._scale * field.summed[0], wcs=maps.wcs, unit=maps.unit)
        self._segmentation, self._spectra = segmentation, spectra
        self._oiii, self._seeing = field.bands.get("blue"), field.seeing
        self._compact = compact

    def spectrum(self, id: int) -> QTable:
        """Return the ``wavelength``, ``flux`` and ``error`` of a cube's nebula, near its lines.

        `~astro_nebula.plot_lines` draws it with its fit.
        """
        if self._spectra is None or id not in self.table["id"]:
            raise InputError(f"Nebula {id} has no spectrum. Those that are found in a cube have.")
        one, unit = self._spectra.take(int(id) - 1), self.image.unit
        unit = self._scale * (1 if unit is None else u.Quantity(1, unit / u.AA))
        table = QTable({"wavelength": one.wavelength * u.AA, "flux": one.flux.astype(float) * unit})
        if one.variance is not None:
            table["error"] = np.sqrt(one.variance, dtype=float) * unit
        return table

    def recovered_points(self, m5007: np.ndarray, seed: int = 0) -> np.ndarray | None:
        """Return the share of planted points of each [O III] magnitude that a search recovers."""
        if self._oiii is None or "m5007" not in self.table.colnames:
            return None
        fluxes = (m5007 * M5007).to_value(self.image.unit) / self._scale
        threshold = float(self.table.meta["threshold"])
        seeing, side = self._seeing, max(self._segmentation.shape)
        residual = between_nebulae(self._oiii, self._compact, seeing.blue, seeing.beta, side)
        return recovered_shares(residual, seeing, fluxes, threshold, seed)

    @property
    def segmentation(self) -> NDData:
        """The ``id`` of the row in which each pixel was measured, or 0."""
        listed = np.isin(self._segmentation, self.table["id"])
        return NDData(self._segmentation * listed, wcs=self.image.wcs)

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """Draw each nebula's outline, in the colour of its class, on the image."""
        from astro_nebula.plotting.maps import plot_regions

        labels = np.full(self._segmentation.max(initial=0) + 1, -1)
        for index, name in enumerate(self.classes):
            labels[self.table["id"][self.table["label"] == name]] = index
        return plot_regions(self.image, self.segmentation.data, labels, self.classes, ax)
