"""`classify_maps` and `classify_regions`: from maps of lines to classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import Column, QTable, Table
from astropy.wcs import WCS

from astro_nebula.classes import CLASSES
from astro_nebula.classification.api import classify
from astro_nebula.classification.flags import ClassifyFlag
from astro_nebula.classification.protocol import Classifier
from astro_nebula.classification.results import classes_of, probability_column, with_answers
from astro_nebula.exceptions import InputError
from astro_nebula.images.wcs import pixel_size
from astro_nebula.maps.field import Field
from astro_nebula.maps.finding import contrast, detection_image
from astro_nebula.maps.locating import locate
from astro_nebula.maps.measuring import measure_nebulae
from astro_nebula.maps.places import locate_places
from astro_nebula.maps.reading import LineMaps, first_look, read_line_maps
from astro_nebula.maps.results import ClassifiedRegions, ClassMaps
from astro_nebula.maps.screening import real_rows
from astro_nebula.maps.shapes import shapes_of
from astro_nebula.provenance import provenance
from astro_nebula.spectroscopy.evidence import add_m5007
from astro_nebula.spectroscopy.fitting.api import load_cube, measure_lines
from astro_nebula.spectroscopy.fitting.recognise import holds_spectra
from astro_nebula.spectroscopy.fitting.results import MeasuredMaps
from astro_nebula.spectroscopy.fitting.windows import LIGHT

_BEYOND_LOCAL_GROUP, _HUBBLE = 400, 70  # km/s, and km/s per Mpc


def classify_maps(
    maps: Any,
    backend: str | Classifier = "amortized",
    *,
    names: Mapping[str, Any] | None = None,
    min_snr: float = 5.0,
    fwhm: float | u.Quantity | str = 3.0,
    **options: Any,
) -> ClassMaps:
    """Classify every pixel of a set of emission-line maps.

    No background is removed. The default backend has a fourth label for diffuse ionised gas,
    ``DIG``, which it gives by a pixel's spectrum and by its contrast with its surroundings.

    Parameters
    ----------
    maps : dict, path, HDUList or list of paths
        The maps, on one pixel grid. In a dict, each is an NDData, path, HDU or array, and its key
        is a line's name as a column would have it, such as ``"ha"``. Errors are an NDData's own
        uncertainty, or a map named as ``"ha_err"``. In a file, the maps go by the names of its
        extensions (PHANGS) or of their channels (MaNGA); a file of one map goes by its own name.
        A cube goes through `~astro_nebula.measure_lines` first.
    backend : str or Classifier
        As for `~astro_nebula.classify`.
    names : dict, optional
        Names the maps that are not recognised, as ``columns`` does for `~astro_nebula.classify`.
    min_snr : float
        A pixel in which no line reaches this signal-to-noise ratio is left unknown.
    fwhm : float or astropy.units.Quantity
        The seeing, in pixels or as an angle. Light that is smooth over five times this is diffuse.
    **options
        For `~astro_nebula.classify`, such as ``priors``, or ``diffuse=False`` for no ``DIG``.

    Returns
    -------
    ClassMaps
        The maps ``label``, ``p_hii``, ``p_pn``, ``p_snr``, ``p_dig``, ``ebv`` and ``flags``.

    Examples
    --------
    >>> from astro_nebula.maps import simulate_galaxy
    >>> pixels = classify_maps(simulate_galaxy(100, 6).maps)
    >>> pixels["p_pn"].data.shape
    (100, 100)
    """
    if not min_snr >= 0:
        raise InputError("`min_snr` must be 0 or more.")
    lines = read_line_maps(measure_lines(maps) if holds_spectra(maps) else maps, names)
    bright = np.zeros(lines.shape, bool)
    for line, flux in lines.flux.items():
        bright |= flux >= min_snr * lines.error[line]
    pixels = Table()
    for line, flux in lines.flux.items():
        pixels[line] = Column(flux[bright], unit=lines.unit, copy=False)
        pixels[f"{line}_err"] = lines.error[line][bright]
    seeing, measures = _in_pixels(fwhm, lines.wcs, max(*lines.shape, 3)), {}
    if lines.flux.keys() & {"ha", "oiii5007"}:
        measures["contrast"] = contrast(*detection_image(lines), seeing)[bright]
    if backend == "amortized":
        options.setdefault("diffuse", True)
    answers, classes = _classify(pixels, lines, backend, measures, options)

    def as_map(values: Any, blank: np.generic) -> np.ndarray:
        image = np.full(lines.shape, blank)
        image[bright] = values
        return image

    codes = sum((answers["label"] == name) * code for code, name in enumerate(classes, 1))
    images = {"label": as_map(codes, np.int16(0))}
    for name in (*map(probability_column, classes), "ebv"):
        images[name] = as_map(np.asarray(answers[name]), np.float32(np.nan))
    images["flags"] = as_map(answers["flags"], np.int32(ClassifyFlag.NO_SIGNAL))
    return ClassMaps(images, classes, lines.wcs, {**answers.meta, "min_snr": str(min_snr)})


def classify_regions(
    maps: Any,
    backend: str | Classifier = "amortized",
    *,
    names: Mapping[str, Any] | None = None,
    fwhm: float | u.Quantity | str | None = None,
    threshold: float = 5.0,
    places: Any = None,
    redshift: Any = None,
    progress: bool = True,
    **options: Any,
) -> ClassifiedRegions:
    """Find the nebulae in a cube or on emission-line maps, measure their lines, and classify them.

    Parameters
    ----------
    maps, backend, names
        As for `classify_maps`. In a cube, each nebula is measured in its own spectrum. A map of
        [O III] alone gives places and magnitudes, but no labels.
    fwhm : float or astropy.units.Quantity, optional
        The seeing, in pixels or as an angle. By default it is measured.
    threshold : float
        How many σ a nebula must stand above the diffuse gas.
    places : optional
        Where to measure, in place of a search: the result of `~astro_nebula.detect`, a SkyCoord, a
        table with positions or with ``x`` and ``y``, regions or their file, or an image that marks
        or numbers the nebulae. Each gets a row, in order, unless it lies outside the data.
    redshift : float or astropy.units.Quantity, optional
        A cube's redshift or velocity. By default it is found.
    progress : bool
        Show a progress bar while a cube is read.
    **options
        For `~astro_nebula.classify`, such as ``priors`` and ``distance``. With a ``distance`` and
        a WCS, size counts too: a resolved nebula is unlikely to be a PN, and a point more likely.
        A cube's redshift serves for that alone, if it is over 400 km/s.

    Returns
    -------
    ClassifiedRegions
        Its ``table`` has each nebula's ``id``, position, ellipse, ``n_pixels``, ``fwhm_pix``,
        ``peak_snr``, its ``kind`` (``point``, ``resolved``, or ``field`` if it fills the field),
        whether the edge of the data ``truncated`` it, its lines less the local background with
        their errors, ``m5007`` if the fluxes are calibrated, and the columns that
        `~astro_nebula.classify` adds. Its ``regions`` are the ellipses.

    Examples
    --------
    >>> from astro_nebula.maps import simulate_galaxy
    >>> maps = simulate_galaxy(100, 6).maps
    >>> found = classify_regions(maps, fwhm=3, distance="9.8 Mpc")
    >>> len(found), found["label"][0].item()
    (6, 'HII')
    """
    if not threshold > 0:
        raise InputError("`threshold` must be positive.")
    if holds_spectra(maps):
        lines = first_look(load_cube(maps, redshift, progress))
    elif (
        isinstance(maps, MeasuredMaps) and not names and all(m.mask is None for m in maps.values())
    ):
        lines = first_look(maps.cube)  # A nebula's own spectrum is better than any map of it.
    else:
        lines = read_line_maps(maps, names)
    given = None if fwhm is None else _in_pixels(fwhm, lines.wcs, max(lines.shape))
    field = Field(lines.cleaned(), given)
    located = (
        locate(field, threshold) if places is None else locate_places(field, places, threshold)
    )
    fluxes, spectra = measure_nebulae(field, located)
    if places is None:
        kept = real_rows(located, fluxes, threshold)
    else:
        kept = np.argsort(located.table["order"])[np.sum(located.table["order"] < 0) :]
    table, segmentation = shapes_of(field, located, kept)
    table.update(fluxes[kept])
    add_m5007(table)

    sizes = _sizes(located.table[kept], lines, options.get("distance"))
    table, classes = _classify(table, lines, backend, sizes, options)
    table.meta.update(field.seeing.record(), threshold=str(threshold), sizes_used=str(bool(sizes)))
    if lines.cube:
        table.meta["redshift"] = f"{lines.cube.redshift:.6f}"
    spectra = None if spectra is None else spectra.take(kept)
    compact = located.table[kept][located.table["region"][kept] == 0]
    return ClassifiedRegions(table, classes, field, segmentation, spectra, compact)


def _sizes(rows: Table, maps: LineMaps, distance: Any) -> dict[str, u.Quantity]:
    """Return the evidence of the nebulae's widths, if their distance is known well enough."""
    speed = LIGHT * maps.cube.redshift if maps.cube else 0
    if maps.wcs is None or (distance is None and speed < _BEYOND_LOCAL_GROUP):
        return {}
    pixel = pixel_size(maps.wcs)
    if distance is None:  # Too rough for luminosities, but enough to show that PNe are points.
        pixel = pixel.to_value(u.rad) * speed / _HUBBLE * u.Mpc
    width, seeing = (rows[name].data * pixel for name in ("fwhm_pix", "seeing"))
    return {"size": width, "size_err": width * rows["fwhm_error"].data, "seeing": seeing}


def _classify(
    table: Table,
    lines: LineMaps,
    backend: str | Classifier,
    measures: dict[str, Any],
    options: dict[str, Any],
) -> tuple[QTable, tuple[str, ...]]:
    """Return the classified table, and the backend's classes."""
    if not {"hb", "ha"} & {*table.colnames}:  # [O III] alone has no ratios.
        blank, flags = (
            np.full((len(table), 4), np.nan),
            np.full(len(table), ClassifyFlag.MISSING_LINE, np.int32),
        )
        result = with_answers(QTable(table), CLASSES, blank[:, :3], blank[:, 3], flags, {})
        result.meta.update(provenance("none"))
        return result, CLASSES
    columns = measures | (options.pop("columns", None) or {})
    result = classify(table, backend, columns=columns, **options)
    if lines.names:
        result.meta["columns"] = ", ".join(f"{line}={name}" for line, name in lines.names.items())
    return result, classes_of(result)


def _in_pixels(fwhm: float | u.Quantity | str, wcs: WCS | None, most: int) -> float:
    try:
        size = u.Quantity(fwhm)
        if size.unit.is_equivalent(u.deg) and wcs is not None:
            size = size / pixel_size(wcs)
        pixels = float(size.value if size.unit == u.pix else size.to_value(u.one))
    except TypeError, ValueError:
        pixels = np.nan
    if not 0.5 <= pixels <= most:
        raise InputError(
            f"Cannot use {fwhm} as the seeing. Give `fwhm` in pixels, from 0.5 up to the maps' "
            "size, or as an angle such as '0.8 arcsec' if they have a WCS."
        )
    return pixels
