"""A table of objects and their regions, kept together."""

import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from astropy.table import QTable
from astropy.wcs import WCS

from astro_nebula.figures import PICTURE_SUFFIXES, save_figure
from astro_nebula.files import PathLike
from astro_nebula.images.region_files import REGION_SUFFIXES, write_regions
from astro_nebula.images.shapes import ellipse_regions
from astro_nebula.tables import write_table

if TYPE_CHECKING:
    from regions import Regions


class RegionTable:
    """A table with one region for each row.

    Indexing with a slice, a mask or row numbers selects from both; indexing with a column's name
    returns that column. Regions are tied to the ``id`` column, so they also follow a table that
    is sorted in place.

    Parameters
    ----------
    table : astropy.table.QTable
        The objects, with unique values in an ``id`` column, and the `ellipse_columns`.
    wcs : astropy.wcs.WCS, optional
        The WCS of the objects' image, in whose celestial frame their ellipses are made.

    Attributes
    ----------
    table : astropy.table.QTable
        The objects.
    """

    def __init__(self, table: QTable, wcs: WCS | None = None) -> None:
        self.table = table
        self._wcs = wcs
        self._regions: dict[Any, Any] = {}  # Made when they are first asked for.

    @property
    def regions(self) -> Regions:
        """One region for each row, in row order, labelled with the row's ``id``."""
        from regions import Regions

        names = self.table["id"].tolist()
        if new := [row for row, name in enumerate(names) if name not in self._regions]:
            rows = self.table[new]
            ellipses = ellipse_regions(rows, self._wcs)
            self._regions.update(zip(rows["id"].tolist(), ellipses, strict=True))
        return Regions([self._regions[name] for name in names])

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) or (isinstance(key, tuple | list) and _are_names(key)):
            return self.table[key]
        return self.with_table(self.table[[key] if isinstance(key, int | np.integer) else key])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} objects>\n{self.table}"

    def _repr_html_(self) -> str:
        return self.table._repr_html_()

    def with_table(self, table: QTable) -> Self:
        """Return a copy that holds `table`: any of this one's rows, perhaps with more columns."""
        other = copy.copy(self)
        other.table = table
        return other

    def plot(self) -> Any:
        """Draw the objects on their image, which each kind of result does in its own way."""
        raise NotImplementedError

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the regions (``.reg``, ``.crtf``), the plot (``.png``, ...) or the table.

        Parameters
        ----------
        path : path
            Where to write. Its ending chooses the format.
        overwrite : bool, optional
            Whether to replace a file that exists.
        """
        if Path(path).suffix.lower() in REGION_SUFFIXES:
            write_regions(self.regions, path, overwrite=overwrite)
        elif Path(path).suffix.lower() in PICTURE_SUFFIXES:
            save_figure(self.plot(), path, overwrite=overwrite)
        else:
            write_table(self.table, path, overwrite=overwrite)


def _are_names(keys: tuple[Any, ...] | list[Any]) -> bool:
    return bool(keys) and all(isinstance(key, str) for key in keys)
