"""A spectrum's lines, and their fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import pyplot as plt
from matplotlib.figure import Figure


def plot_fit(panels: Sequence[Mapping[str, Any]], unit: Any, title: str) -> Figure:
    """Draw panels, each from what `Fit.panels` gives."""
    columns = min(max(len(panels), 1), 3)
    rows = max(-(-len(panels) // columns), 1)
    figure = plt.figure(figsize=(4.4 * columns, 3 * rows + 0.6), layout="constrained")
    for number, panel in enumerate(panels, 1):
        ax = figure.add_subplot(rows, columns, number)
        wavelength, flux, error = panel["wavelength"], panel["flux"], panel["error"]
        ax.fill_between(wavelength, flux - error, flux + error, step="mid", color="0.85", lw=0)
        ax.step(wavelength, flux, where="mid", color="0.2", lw=0.9, label="data")
        ax.plot(wavelength, panel["model"], color="#d55e00", lw=1.2, label="fit")
        for centre in panel["lines"].values():
            ax.axvline(centre, color="#0072b2", lw=0.6, ls=":")
        ax.set_title(panel["title"], size="medium")
        if number == 1:
            ax.legend(fontsize="small")
    figure.suptitle(title, parse_math=False)
    figure.supxlabel("Wavelength in air (Å)", size="medium")
    figure.supylabel("Flux per Å" + ("" if unit is None else f" ({unit})"), size="medium")
    return figure
