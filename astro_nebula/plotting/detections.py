"""Pictures of a searched field and of the objects in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.wcs import WCS
from matplotlib import colormaps
from matplotlib import pyplot as plt
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

type Marks = Sequence[tuple[Any, str, NDArray[np.float64]]]

_COLOURS = {"nebula": "#d1392c", "point": "#1f78b4"}
_MAX_LABELS = 60
_CUTOUT_INCHES = 3.6, 1.5  # One object's three panels and their title.


@dataclass(frozen=True, eq=False)
class Cutout:
    """One object's panels on a sheet.

    Attributes
    ----------
    images : numpy.ndarray
        Square Hα, r and difference images, stacked, without sky and in units of the noise.
    outline : numpy.ndarray
        The (x, y) vertices of a polygon, in those images' pixels.
    title : str
        What to write above them.
    kind : str
        ``nebula`` or ``point``, which chooses the outline's colour.
    bands : tuple of str
        What to call the first two images.
    """

    images: NDArray[np.float32]
    outline: NDArray[np.float64]
    title: str
    kind: str = "nebula"
    bands: tuple[str, str] = ("Hα", "r")


def plot_field(
    image: NDArray[np.float32],
    binning: int,
    wcs: WCS | None,
    marks: Marks,
    cutouts: Sequence[Cutout],
    title: str,
    ax: Any = None,
) -> Figure:
    """Draw a field with its objects marked, beside a sheet of cut-outs.

    Parameters
    ----------
    image : numpy.ndarray
        The Hα frame, binned, without sky and in units of the noise.
    binning : int
        How many of the frame's pixels span one of `image`.
    wcs : astropy.wcs.WCS or None
        The unbinned frame's WCS.
    marks : sequence of tuple
        Each object's name, kind and outline, in unbinned pixels.
    cutouts : sequence of Cutout
        The sheet.
    title : str
        What to write above the field.
    ax : matplotlib.axes.Axes, optional
        Where to draw the field alone, with no sheet.
    """
    if ax is not None:
        _draw_field(ax, image, binning, marks, title)
        return ax.get_figure(root=True)
    rows, columns = _grid(len(cutouts), most_rows=6, most_columns=3)
    height = max(6.0, rows * _CUTOUT_INCHES[1])
    field_width = float(np.clip((height - 1) * image.shape[1] / image.shape[0], 3, 9)) + 1
    widths = [field_width, columns * _CUTOUT_INCHES[0]][: 1 + bool(cutouts)]
    figure = plt.figure(figsize=(sum(widths), height), layout="constrained")
    panels = figure.subfigures(1, len(widths), width_ratios=widths, squeeze=False)[0]

    axes = panels[0].add_subplot(projection=wcs)
    _draw_field(axes, image, binning, marks, title)
    if wcs is None:
        axes.set(xlabel="x (pixels)", ylabel="y (pixels)")
    else:
        for coordinate, name in zip(axes.coords, wcs.wcs.ctype, strict=True):
            coordinate.set_axislabel(name[:4].strip("-").replace("DEC", "Dec"))
            coordinate.set_ticklabel(size="small", exclude_overlapping=True)
    if cutouts:
        _draw_sheet(panels[1], cutouts, max(rows, 4), columns)
    return figure


def plot_cutouts(cutouts: Sequence[Cutout], title: str) -> Figure:
    """Draw a sheet of cut-outs under a title."""
    rows, columns = _grid(len(cutouts), most_rows=4, most_columns=4)
    size = max(columns, 1) * _CUTOUT_INCHES[0], rows * _CUTOUT_INCHES[1] + 0.5
    figure = plt.figure(figsize=size, layout="constrained")
    figure.suptitle(title)
    _draw_sheet(figure, cutouts, rows, columns)
    return figure


def _draw_field(
    axes: Any, image: NDArray[np.float32], binning: int, marks: Marks, title: str
) -> None:
    right, top = np.array(image.shape[::-1]) * binning - 0.5
    _show(axes, _stretch(image, 300), extent=(-0.5, right, -0.5, top))
    _mark(axes, marks, right, top)
    axes.set_title(title, fontsize="medium", parse_math=False)


def _grid(count: int, most_rows: int, most_columns: int) -> tuple[int, int]:
    columns = min(math.ceil(count / most_rows), most_columns)
    return math.ceil(count / max(columns, 1)), columns


def _stretch(image: NDArray[np.float32], peak: float) -> NDArray[np.float32]:
    """Map -3 sigma to 0 and `peak` to 1: linear near the sky, and logarithmic far above it."""
    low, high = np.arcsinh(np.array([-3, peak]) / 3)
    return ((np.arcsinh(image / 3) - low) / (high - low)).clip(0, 0.999)


def _show(axes: Any, image: NDArray[np.floating], **options: Any) -> None:
    colours = colormaps["gray_r"].with_extremes(bad="#f3e9cf")
    axes.imshow(image, cmap=colours, vmin=0, vmax=1, origin="lower", **options)


def _mark(axes: Any, marks: Marks, right: float, top: float) -> None:
    """Draw each outline, or a ring around an object whose outline would be too small to see."""
    radius = 0.012 * max(right, top)
    angles = np.linspace(0, 2 * np.pi, 24)
    ring = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    shapes = [
        xy if np.ptp(xy, axis=0).max() > 2 * radius else xy.mean(0) + ring for _, _, xy in marks
    ]
    colours = [_COLOURS[kind] for _, kind, _ in marks]
    collection = PolyCollection(shapes, facecolor="none", edgecolor=colours, linewidth=1.1)
    axes.add_collection(collection, autolim=False)
    for (name, *_), xy, colour in zip(marks[:_MAX_LABELS], shapes, colours, strict=False):
        corner = xy[xy.sum(1).argmax()] + 0.2 * radius
        x, y = np.minimum(corner, np.array([right, top]) - 2 * radius)
        axes.text(x, y, str(name), color=colour, weight="bold", size="small")


def _draw_sheet(figure: Any, cutouts: Sequence[Cutout], rows: int, columns: int) -> None:
    """Give each object one Axes, with its three images side by side: Axes are slow to make."""
    for index, cutout in enumerate(cutouts):
        axes = figure.add_subplot(rows, columns, index + 1)
        side = cutout.images.shape[-1]
        # All three share the emission's scale, so that what is missing from r is plain to see.
        middle = np.nan_to_num(cutout.images[2, side // 4 : -side // 4, side // 4 : -side // 4])
        # In a crowded field the median lies well above the sky.
        sky = np.percentile(np.nan_to_num(cutout.images), 10, axis=(1, 2), keepdims=True) + 2
        images = _stretch(
            cutout.images - np.minimum(sky, 0), max(1.5 * float(np.percentile(middle, 99.5)), 7)
        )
        pitch = 1.03 * side
        names = *cutout.bands, "difference"
        for number, (image, name) in enumerate(zip(images, names, strict=True)):
            left = number * pitch - 0.5
            _show(axes, image, extent=(left, left + side, -0.5, side - 0.5))
            box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1}
            axes.text(left + 0.04 * side, 0.04 * side, name, size="x-small", bbox=box)
        x, y = cutout.outline.T
        axes.fill(x + 2 * pitch, y, fill=False, edgecolor=_COLOURS[cutout.kind], linewidth=0.9)
        axes.set(xlim=(-0.5, 2 * pitch + side - 0.5), ylim=(-0.5, side - 0.5))
        axes.set_title(cutout.title, fontsize="small", loc="left", pad=3)
        axes.set_axis_off()
