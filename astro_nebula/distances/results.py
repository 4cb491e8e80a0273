"""What `fit_pnlf` returns."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from astropy import units as u
from astropy.coordinates import Distance
from astropy.table import QTable

from astro_nebula import __version__
from astro_nebula.distances.function import number_brighter
from astro_nebula.figures import PICTURE_SUFFIXES, save_figure
from astro_nebula.files import PathLike
from astro_nebula.tables import write_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class PNLFFit:
    """A distance from the luminosity function. Its magnitudes are Quantities.

    Attributes
    ----------
    distance_modulus : astropy.units.Quantity
        Corrected for foreground dust.
    interval : astropy.units.Quantity
        Its lowest and highest value at 68%, from the likelihood. That leaves out the errors of the
        photometric zero point, of the dust and of M*.
    cutoff, limit : astropy.units.Quantity
        The apparent magnitude of the function's bright end, and that down to which it was fitted.
    limit_from : str
        ``given``, ``injection``, or the ``turnover`` of the counts.
    completeness : astropy.table.QTable or None
        The ``share`` of planted points that was recovered at each ``m5007``.
    sample : astropy.table.QTable
        Every PN's ``row`` in the input, ``m5007`` and ``m5007_err``, and whether it was ``used``.
    outlier : int or None
        The row of the brightest PN, if it is too bright for the others and moves the answer.
    without_outlier : PNLFFit or None
        The fit without that one.
    """

    distance_modulus: u.Quantity
    interval: u.Quantity
    cutoff: u.Quantity
    limit: u.Quantity
    limit_from: str
    completeness: QTable | None
    sample: QTable
    outlier: int | None = None
    without_outlier: PNLFFit | None = None

    @property
    def distance_modulus_err(self) -> u.Quantity:
        """Half of the `interval`."""
        return np.ptp(self.interval) / 2

    @property
    def distance(self) -> u.Quantity:
        """The distance, in Mpc."""
        return u.Quantity(Distance(distmod=self.distance_modulus, unit=u.Mpc))

    @property
    def distance_err(self) -> u.Quantity:
        """Its error."""
        return self.distance * self.distance_modulus_err.value * np.log(10) / 5

    @property
    def table(self) -> QTable:
        """The figures, with a second row for the fit without an outlier."""
        fits = [self, *filter(None, [self.without_outlier])]
        names = "distance_modulus distance_modulus_err distance distance_err cutoff limit"
        table = QTable({"fit": ["all", "without outlier"][: len(fits)]})
        table.update({name: u.Quantity([getattr(f, name) for f in fits]) for name in names.split()})
        table["n_used"] = [int(fit.sample["used"].sum()) for fit in fits]
        table.meta = {"version": __version__, "limit_from": self.limit_from, **self.sample.meta}
        return table

    @property
    def _modulus(self) -> str:
        return f"{self.distance_modulus.value:.2f} ± {self.distance_modulus_err.value:.2f}"

    def __str__(self) -> str:
        text = (
            f"Distance modulus {self._modulus} ({self.distance.value:.3g} ± "
            f"{self.distance_err.value:.2g} Mpc), from {self.sample['used'].sum()} PNe down to "
            f"m5007 = {self.limit.value:.2f} ({self.limit_from})."
        )
        return f"{text}\n{self.doubt}" if self.doubt else text

    def __repr__(self) -> str:
        return f"<PNLFFit: {self}>"

    def _repr_html_(self) -> str:
        return f"<p>{escape(str(self))}</p>"

    @property
    def doubt(self) -> str:
        """What an over-luminous object does to the answer, in words, or nothing."""
        if (other := self.without_outlier) is None:
            return ""
        brightest = self.sample["m5007"].min().value
        return (
            f"The brightest object (row {self.outlier}, m5007 = {brightest:.2f}) is over-luminous, "
            f"and may be a blend or no PN. Without it, the modulus is {other._modulus}."
        )

    def expected(self, magnitudes: np.ndarray) -> np.ndarray:
        """Return how many PNe the fit expects to be brighter than each magnitude."""
        used = self.sample[self.sample["used"]]
        error = np.median(np.sort(used["m5007_err"].value)[: len(used) // 3 + 1])
        numbers = number_brighter(
            np.append(magnitudes, [self.limit.value]) - self.cutoff.value, error
        )
        return len(used) * numbers[:-1] / numbers[-1]

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """Draw the counts with the fit, and the cumulative ones too unless `ax` is given."""
        from astro_nebula.plotting.pnlf import plot_pnlf

        names = {"fit": self, "without the brightest": self.without_outlier}
        curves = {f"{name}: {fit._modulus}": fit.expected for name, fit in names.items() if fit}
        return plot_pnlf(self.sample["m5007"].value, self.limit.value, curves, ax)

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the plot if `path` names a picture, or else `table`."""
        if Path(path).suffix.lower() in PICTURE_SUFFIXES:
            save_figure(self.plot(), path, overwrite=overwrite)
        else:
            write_table(self.table, path, overwrite=overwrite)
