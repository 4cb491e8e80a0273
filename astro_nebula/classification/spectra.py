"""Turn measured fluxes into what backends see: errors for all, dereddened, with Hβ = 1."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from astro_nebula.classification.flags import ClassifyFlag
from astro_nebula.classification.protocol import Spectra
from astro_nebula.spectroscopy.dust import colour_excess, reddening
from astro_nebula.spectroscopy.lines import (
    CASE_B,
    DETECTION_SIGMA,
    LINES,
    RED,
    WAVELENGTHS,
    Flags,
    Floats,
    Mask,
    available_lines,
    take_rows,
)
from astro_nebula.threads import in_threads

DEFAULT_ERROR = 0.1
_MAIN_LINES = ("hb", "ha", "oiii5007", "nii6584", "sii_sum", "oi6300")
_IONS = {"ha": "hb", "sii6717": "sii_sum", "sii6731": "sii_sum"}
#: In units of Hβ, more than a line reaches in all but a few nebulae. A non-detection with a
#: larger error says nothing, and counts as a blank.
USELESS_ERROR = {
    **dict.fromkeys(LINES, 2.0),
    **dict.fromkeys(("nii6584", "sii_sum"), 6.0),
    **dict.fromkeys(("sii6717", "sii6731"), 4.0),
    **dict.fromkeys(("ha", "oiii5007", "oii3727"), 15.0),
}
_CLEAR_SIGMA = 5
_CHUNK = 65_536
# Ratios are held to this range, far past any real one, so that single precision can square them.
_SMALLEST, _LARGEST = 1e-15, 1e15


def prepare_spectra(
    flux: Mapping[str, Floats],
    error: Mapping[str, Floats],
    limit: Mapping[str, Mask],
    *,
    limit_sigma: float = 3.0,
    default_error: float = DEFAULT_ERROR,
) -> tuple[Spectra, Flags]:
    """Deredden and normalise measurements.

    Parameters
    ----------
    flux, error, limit : dict of numpy.ndarray
        Keyed by line name, in any one unit. NaN, or an absent key, means not given.
    limit_sigma : float
        How many σ an upper limit stands for.
    default_error : float
        The error of a line that has none, as a fraction of its flux.

    Returns
    -------
    spectra : Spectra
        Every row. One that has neither Balmer line is NaN throughout.
    flags : numpy.ndarray of int
        ``ClassifyFlag`` bits.
    """
    size = len(next(iter(flux.values())))
    lines = available_lines(flux)

    def allocate(blank: np.generic) -> dict:
        absent = np.broadcast_to(blank, size)  # takes no memory
        return {line: np.full(size, blank) if line in lines else absent for line in LINES}

    nan = np.float32(np.nan)
    spectra = Spectra(allocate(nan), allocate(nan), allocate(np.False_), np.full(size, nan))
    flags = np.zeros(size, np.int32)

    def prepare(start: int) -> None:
        rows = slice(start, start + _CHUNK)
        chunk = spectra[rows]
        given = take_rows(flux, rows), take_rows(error, rows), take_rows(limit, rows)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            flags[rows] = _fill(chunk, *given, limit_sigma, default_error)
            _join_sii(chunk)
            flags[rows] |= _coverage_flags(chunk)

    in_threads(prepare, range(0, size, _CHUNK))
    return spectra, flags


def _fill(
    out: Spectra,
    flux: dict[str, Floats],
    error: dict[str, Floats],
    limit: dict[str, Mask],
    limit_sigma: float,
    default_error: float,
) -> Flags:
    """Write one chunk's dereddened ratios into `out`."""
    flags = np.zeros(len(out), np.int32)
    bare = {}
    for line, value in flux.items():
        sigma = error.get(line, np.full(len(out), np.nan))
        if line in limit and limit[line].any():
            out.limit[line][:] = limit[line] & (value > 0)
            value = np.where(out.limit[line], value / limit_sigma, value)
            sigma = np.where(out.limit[line], value, sigma)
        unstated = ~(sigma > 0)
        if unstated.any():
            # Without an error, a flux of zero or less says nothing about the line.
            value = np.where(unstated & (value <= 0), np.nan, value)
            sigma = np.where(unstated, default_error * value, sigma)
            flags |= ClassifyFlag.DEFAULT_ERROR.where(unstated & (value > 0))
        flux[line], error[line], bare[line] = value, sigma + 0 * value, unstated
    _blank_useless(flux, error, out.limit)
    for line in flux.keys() & ("sii6717", "sii6731") if "sii_sum" in flux else ():
        # A split of the blend that comes without errors is no surer than the blend.
        looser = bare[line] & ~bare["sii_sum"] & (error["sii_sum"] > error[line])
        np.copyto(error[line], error["sii_sum"], where=looser)

    hb, hb_error, ha, ha_error = (
        part.get(line, out.flux[line]) for line in ("hb", "ha") for part in (flux, error)
    )
    has_hb, has_ha = hb > hb_error, ha > ha_error
    ebv = colour_excess(np.where(has_hb & has_ha, ha / hb, np.nan).astype(np.float32))
    flags |= ClassifyFlag.NO_DUST_CORRECTION.where(np.isnan(ebv))
    flags |= ClassifyFlag.LOW_BALMER_DECREMENT.where(ebv < -1e-5)  # spares 2.86, as rounded
    out.ebv[:] = np.maximum(ebv, 0)
    ebv = np.fmin(np.fmax(ebv, 0), 10)

    deepest = np.fmin(hb_error, ha_error / CASE_B)
    unit = np.where(has_hb, hb, np.where(has_ha, ha / CASE_B, deepest))
    for line in flux:
        # Dividing in double precision makes the result the same in any unit of flux.
        dust = reddening(line, ebv)
        ratio, sigma = ((part[line] / unit).astype(np.float32) / dust for part in (flux, error))
        np.clip(ratio, -_LARGEST, _LARGEST, out=out.flux[line])
        np.clip(sigma, _SMALLEST, _LARGEST, out=out.error[line])
    return flags


def _blank_useless(
    flux: dict[str, Floats], error: dict[str, Floats], limit: dict[str, Mask]
) -> None:
    """Make a blank of each line whose error is past `USELESS_ERROR`, unless it is clearly seen."""
    seen = {n: np.where(flux[n] >= DETECTION_SIGMA * error[n], flux[n], np.nan) for n in flux}
    # Dust dims the blue lines, so they are judged by Hβ and the red ones by Hα. Failing both, the
    # brightest line serves.
    hb, ha = seen.get("hb", np.nan), seen.get("ha", np.nan) / CASE_B
    red = np.where(np.isnan(ha), hb, ha)
    red = np.where(np.isnan(red), reduce(np.fmax, seen.values()), red)
    blue = np.fmin(hb, red)
    for line in flux:
        level = blue if WAVELENGTHS[line] < RED else red
        if (useless := error[line] > USELESS_ERROR[line] * level).any():
            useless &= flux[line] < _CLEAR_SIGMA * error[line]
            flux[line], error[line] = (np.where(useless, np.nan, x[line]) for x in (flux, error))
            if limit[line].any():
                limit[line][useless] = False


def _join_sii(spectra: Spectra) -> None:
    """Fill in the [S II] sum from the doublet, where it is not given."""
    flux, error, limit = spectra.flux, spectra.error, spectra.limit
    total = flux["sii6717"] + flux["sii6731"]
    rows = np.isnan(flux["sii_sum"]) & ~np.isnan(total)
    if rows.any():
        sigma = np.sqrt(error["sii6717"] ** 2 + error["sii6731"] ** 2)
        both_limits = limit["sii6717"] & limit["sii6731"]
        np.copyto(flux["sii_sum"], np.where(both_limits, sigma, total), where=rows)
        np.copyto(error["sii_sum"], sigma, where=rows)
        np.copyto(limit["sii_sum"], both_limits, where=rows)


def _coverage_flags(spectra: Spectra) -> Flags:
    """Flag the rows with gaps, non-detections, one line, or no signal at all."""
    unmeasured, undetected = np.zeros((2, len(spectra)), bool)
    ions: dict[str, Mask] = {}
    for line in LINES:
        flux, error, ion = spectra.flux[line], spectra.error[line], _IONS.get(line, line)
        undetected |= flux <= error
        ions[ion] = (flux >= DETECTION_SIGMA * error) | ions.get(ion, False)
        if line in _MAIN_LINES:
            unmeasured |= np.isnan(flux)
    detected = np.sum(list(ions.values()), axis=0, dtype=np.int8)
    no_balmer = np.isnan(spectra.flux["hb"]) & np.isnan(spectra.flux["ha"])
    return (
        ClassifyFlag.UNMEASURED_LINE.where(unmeasured)
        | ClassifyFlag.NON_DETECTION.where(undetected)
        | ClassifyFlag.MISSING_LINE.where(no_balmer)
        | ClassifyFlag.NO_SIGNAL.where((detected == 0) & ~no_balmer)
        | ClassifyFlag.ONE_LINE.where(detected == 1)
    )
