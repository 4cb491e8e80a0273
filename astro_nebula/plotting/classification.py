"""Spectra in the BPT diagrams and in the plane of a t-SNE projection."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from astropy.table import QTable
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from astro_nebula.classes import class_named

type Arrays = Mapping[str, np.ndarray]
RATIO_NAMES = {
    "oiii": "log [O III]/Hβ",
    "nii": "log [N II]/Hα",
    "sii": "log [S II]/Hα",
    "oi": "log [O I]/Hα",
    "doublet": "log [S II] 6717/6731",
}
NO_CLASS = "#777777"
_SPARE_COLOURS = ("#cc79a7", "#e69f00", "#56b4e9", "#f0e442")
_CURVE_STYLES = {
    "kewley2001": ("--", "Kewley et al. 2001"),
    "kauffmann2003": (":", "Kauffmann et al. 2003"),
    "law2021": ("-", "Law et al. 2021"),
}
_LIMITS = {"oiii": (-2.2, 1.7), "nii": (-2.8, 0.9), "sii": (-3.0, 0.7), "oi": (-4.2, 0.5)}


def class_colours(classes: Sequence[str]) -> np.ndarray:
    """Return a colour for each class and, last, one for no class, so that -1 selects it."""
    spare = cycle(_SPARE_COLOURS)
    return np.array([*(class_named(name).colour or next(spare) for name in classes), NO_CLASS])


def class_legend(classes: Sequence[str], names: Sequence[str] = ()) -> list[Line2D]:
    """Return a legend's entries for the classes, under other `names` if there are any."""
    pairs = zip(names or classes, class_colours(classes), strict=False)
    return [Line2D([], [], ls="", marker="o", color=colour, label=name) for name, colour in pairs]


def plot_bpt(
    samples: Mapping[str, tuple[Arrays, np.ndarray]],
    classes: Sequence[str],
    curves: Mapping[str, Mapping[str, Any]],
    ax: Any = None,
) -> Figure:
    """Draw the three BPT diagrams, with a row for each sample.

    Parameters
    ----------
    samples : dict
        By title: the log ratios ``oiii``, ``nii``, ``sii`` and ``oi``, and each row's index in
        `classes`, or -1.
    classes : sequence of str
    curves : dict
        The demarcations, as in `astro_nebula.spectroscopy.demarcations.CURVES`.
    ax : matplotlib.axes.Axes or array of them, optional
        Up to three for each sample, to draw in.
    """
    if ax is None:
        size = (12, 3.7 * len(samples) + 0.5)
        figure = plt.figure(figsize=size, layout="constrained")
        grid = figure.subplots(len(samples), 3, sharex="col", sharey=True, squeeze=False)
    else:
        grid = np.reshape(ax, (len(samples), -1))
    for axes, (title, (ratios, labels)) in zip(grid, samples.items(), strict=True):
        for panel, line in zip(axes, ("nii", "sii", "oi"), strict=False):
            _scatter(panel, ratios[line], ratios["oiii"], labels, classes)
            x = np.linspace(*_LIMITS[line], 1000)
            for paper in (paper for paper in curves if line in curves[paper]):
                panel.plot(x, curves[paper][line](x), "k", lw=1.2, ls=_CURVE_STYLES[paper][0])
            panel.set(xlim=_LIMITS[line], ylim=_LIMITS["oiii"], xlabel=RATIO_NAMES[line])
        axes[0].set_ylabel(RATIO_NAMES["oiii"])
        axes[0].set_title(f"{title} ({len(labels):,})", loc="left")
    lines = [Line2D([], [], color="k", ls=ls, label=name) for ls, name in _CURVE_STYLES.values()]
    if ax is None:
        _legend(figure, class_legend(classes) + lines)
    else:
        grid[0, 0].legend(handles=class_legend(classes) + lines, loc="lower left", fontsize="small")
    return grid[0, 0].get_figure(root=True)


def plot_projections(
    panels: Mapping[str, tuple[np.ndarray, np.ndarray, np.ndarray]], classes: Sequence[str]
) -> Figure:
    """Draw t-SNE projections, each given by title as its points, classes and ``is_target``."""
    figure, [axes] = plt.subplots(
        1, len(panels), figsize=(4.2 * len(panels), 4.7), squeeze=False, layout="constrained"
    )
    for ax, (title, (points, labels, is_target)) in zip(axes, panels.items(), strict=True):
        colours = class_colours(classes)[labels]
        ax.scatter(*points[~is_target].T, s=34, c=colours[~is_target], alpha=0.2, lw=0)
        ax.scatter(*points[is_target].T, s=7, c=colours[is_target], marker="s", lw=0)
        ax.set(title=title, xticks=[], yticks=[])
    domains = [
        Line2D([], [], ls="", marker="o", color="black", alpha=0.2, label="models"),
        Line2D([], [], ls="", marker="s", color="black", ms=3, label="catalogue"),
    ]
    _legend(figure, class_legend(classes) + domains)
    return figure


def plot_gradients(
    points: np.ndarray, labels: np.ndarray, classes: Sequence[str], ratios: Arrays, angles: QTable
) -> Figure:
    """Colour a projection by class and by each ratio, with an arrow where the ratio grows."""
    figure, grid = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")
    first, *others = grid.flat
    _scatter(first, points[:, 0], points[:, 1], labels, classes)
    first.set_title("Class")
    first.legend(handles=class_legend(classes), fontsize="small")
    centre, length = points.mean(axis=0), points.std()
    for ax, (name, angle) in zip(others, angles.iterrows("ratio", "angle"), strict=True):
        low, high = np.percentile(ratios[name], [2, 98])
        figure.colorbar(ax.scatter(*points.T, s=12, c=ratios[name], vmin=low, vmax=high, lw=0))
        if np.isfinite(angle):
            tip = centre + length * np.array([np.cos(angle), np.sin(angle)])
            ax.annotate(
                "", tip, centre, arrowprops={"arrowstyle": "-|>", "lw": 2, "color": "black"}
            )
        ax.set_title(f"{RATIO_NAMES[name]}, θ = {angle.to_value('deg'):.0f}°")
    for ax in grid.flat:
        ax.set(xticks=[], yticks=[])
        ax.set_aspect("equal", "datalim")
    return figure


def _scatter(
    ax: Axes, x: np.ndarray, y: np.ndarray, labels: np.ndarray, classes: Sequence[str]
) -> None:
    """Draw the commonest class first, so that it hides none of the rarer ones."""
    size, colours = np.clip(130 / np.sqrt(len(x) + 1), 1.2, 4), class_colours(classes)
    found, counts = np.unique(labels, return_counts=True)
    for label in found[np.argsort(-counts)]:
        rows = labels == label
        ax.plot(x[rows], y[rows], "o", ms=size, mew=0, alpha=0.6, color=colours[label])


def _legend(figure: Figure, handles: list[Line2D]) -> None:
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
