"""Measure each nebula's lines, less the diffuse gas around it: on maps, or in its own spectrum."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from astropy.table import QTable, Table
from scipy import ndimage
from scipy.spatial import KDTree

from astro_nebula.maps import apertures
from astro_nebula.maps.field import Field
from astro_nebula.maps.located import Located, own_sizes, pixels_of
from astro_nebula.maps.points import Peaks, point_snr
from astro_nebula.maps.profiles import Crowd
from astro_nebula.maps.seeing import Seeing
from astro_nebula.spectroscopy.fitting.cubes import Cube, Layers
from astro_nebula.spectroscopy.fitting.fit import fit_lines
from astro_nebula.spectroscopy.fitting.observed import Pixels
from astro_nebula.spectroscopy.fitting.results import line_table
from astro_nebula.spectroscopy.lines import RED, WAVELENGTHS

type Aperture = apertures.Outline | apertures.Point

_MOST_CORRELATION = 4  # A larger factor on the errors would be the gas's structure.
_LUMPS = 0.18  # How much diffuse gas usually differs from its surroundings, on a point's scale.
_NOISE_PATCH = 400  # pixels
_MOST_NEIGHBOURS = 8


def measure_nebulae(field: Field, located: Located) -> tuple[QTable, Pixels | None]:
    """Return each nebula's lines and, if there is a cube, its spectrum."""
    shapes, table = list(_apertures(located, field.seeing)), located.table
    on_maps = _on_maps(field, shapes, table[table["region"] == 0])
    if (cube := field.maps.cube) is None:
        return on_maps, None
    spectra = _spectra(cube, shapes, (np.isnan(field.summed[1]) | field.maps.failed).ravel())
    layers = np.where(
        table["layer"] < 0, cube.best_layer[pixels_of(table, cube.shape)], table["layer"]
    )
    columns = fit_lines(spectra, cube.trials[layers], np.full(len(table), cube.width))
    for name in (f"{line}_err" for line in field.maps.flux):
        # Only a map shows how lumpy the gas beneath a nebula is.
        columns[name] = np.fmax(columns[name], on_maps[name].value) + 0 * columns[name]
    return line_table(columns, cube.unit, cube.scale), spectra


def _apertures(located: Located, seeing: Seeing) -> Iterator[Aperture]:
    table, (segmentation, excess, noise, _) = located.table, located.found
    boxes, irregular = ndimage.find_objects(segmentation), segmentation > 0
    objects = np.c_[table["x"], table["y"], own_sizes(table)]
    compact = objects[table["region"] == 0]
    tree, reach = KDTree(compact[:, :2]), (apertures.POINT_FWHMS + 2) * seeing.fwhm
    for own, (region, host) in zip(objects, table.iterrows("region", "host"), strict=True):
        if region:
            sky = located.giant.background if located.giant and region == 1 else None
            box = boxes[region - 1]
            yield apertures.outline(segmentation, region, box, excess, noise, seeing.fwhm, sky)
            continue
        apart, near = tree.query(own[:2], _MOST_NEIGHBOURS + 1, distance_upper_bound=reach)
        neighbours = compact[near[(apart > 0.7 * seeing.fwhm) & (apart < np.inf)]]
        # One that lies on a wide nebula needs that for its background.
        avoided = np.broadcast_to(False, irregular.shape) if host else irregular
        yield apertures.point(np.vstack([own, neighbours]), avoided, seeing)


def _on_maps(field: Field, shapes: list[Aperture], compact: Table) -> QTable:
    maps = field.maps
    is_red = np.array([WAVELENGTHS[line] > RED for line in maps.flux])
    sums = np.zeros((len(shapes), 4, len(is_red)))
    for row, shape in enumerate(shapes):
        values, errors = (
            np.array([image.flat[shape.pixels] for image in images.values()])
            for images in (maps.flux, maps.error)
        )
        sums[row] = shape.sum(values, errors**2, is_red)
    point_area = 1.7 * field.seeing.fwhm**2
    table, unit = QTable(), 1 if maps.unit is None else maps.unit
    for line, (flux, variance, level, area) in zip(maps.flux, sums.transpose(2, 1, 0), strict=True):
        noise = np.sqrt(variance) * _correlation(field, line, compact)
        # A pedestal has no lumps, so only the gas above the faintest background counts.
        floor = np.nan_to_num(np.sort(level)[: len(level) // 10 + 1]).max(initial=0)
        lumps = _LUMPS * np.fmax(level - floor, 0) * area * (area / point_area) ** 0.25
        table[line], table[f"{line}_err"] = flux * unit, np.hypot(noise, lumps) * unit
    return table


def _correlation(field: Field, line: str, compact: Table) -> float:
    """Return how much more a point's flux scatters, between the nebulae, than its errors say."""
    fwhm = field.seeing.red if WAVELENGTHS[line] > RED else field.seeing.blue
    residual = between_nebulae(field.maps.layers(line), compact, fwhm, field.seeing.beta)
    return min(point_snr(residual, fwhm)[1], _MOST_CORRELATION)


def between_nebulae(
    layers: Layers, compact: Table, fwhm: float, beta: float, side: int = _NOISE_PATCH
) -> Layers:
    """Return the middle `side` pixels of some layers, without their `compact` objects."""
    corner = np.maximum(np.subtract(layers.variance.shape, side) // 2, 0)
    patch = tuple(slice(start, start + side) for start in corner)
    crowd = Crowd(Layers(layers.planes[:, *patch], layers.variance[patch]), fwhm, beta)
    x, y = compact["x"].data - corner[1], compact["y"].data - corner[0]
    rows = (np.minimum(x, y) > -0.5) & (np.maximum(x, y) < side)
    peaks = Peaks(x, y, np.zeros(len(x), int), compact["peak_snr"].data)
    crowd.add(peaks.take(rows), np.hypot(own_sizes(compact), fwhm)[rows])
    crowd.fit(0)
    return crowd.residual


def _spectra(cube: Cube, shapes: list[Aperture], bad: np.ndarray) -> Pixels:
    """Return each nebula's spectrum. Its own scatter will give its errors their scale."""
    pixels = cube.pixels
    sums = np.zeros((len(shapes), 2, len(pixels.wavelength)), np.float32)

    def gather(planes: np.ndarray, indices: np.ndarray) -> np.ndarray:
        y, x = np.divmod(indices, cube.shape[1])  # A box is copied far faster than single pixels.
        box = planes.reshape(-1, *cube.shape)[:, y.min() : y.max() + 1, x.min() : x.max() + 1]
        return box.reshape(len(box), -1).take((y - y.min()) * box.shape[2] + x - x.min(), 1)

    for row, shape in enumerate(shapes):
        values, known = gather(pixels.flux, shape.pixels), pixels.variance
        values[:, bad[shape.pixels]] = np.nan
        variances = np.zeros_like(values) if known is None else gather(known, shape.pixels)
        sums[row] = shape.sum(values, variances, pixels.wavelength > RED)[:2]
    flux, variance = sums.transpose(1, 2, 0)
    return replace(pixels, flux=flux, variance=None if pixels.variance is None else variance)
