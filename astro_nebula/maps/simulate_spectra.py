"""A simulated cube of a galaxy's nebulae, and a simulated spectrum of one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy import units as u
from astropy.coordinates import Distance
from astropy.io import fits
from astropy.table import QTable

from astro_nebula.classes import class_named
from astro_nebula.classification.lines import DIFFUSE_GAS, PAPER_LINES
from astro_nebula.classification.simulate import simulate_catalogue
from astro_nebula.distances.function import CUTOFF, LEAST_ERROR, log_density
from astro_nebula.files import PathLike
from astro_nebula.images.wcs import tangent_wcs
from astro_nebula.images.writing import write_hdus
from astro_nebula.maps.profiles import profile
from astro_nebula.spectroscopy.evidence import M5007
from astro_nebula.spectroscopy.fitting.instruments import MUSE
from astro_nebula.spectroscopy.fitting.saturation import PARTNERS
from astro_nebula.spectroscopy.fitting.windows import LIGHT, REST
from astro_nebula.spectroscopy.lines import STAND_INS

_WAVELENGTH = 4800 + 1.25 * np.arange(1620)
_UNIT = u.Unit("1e-20 erg / (s cm2)")
_NOISE, _SEEING, _VELOCITY = 15, 3.5, 650  # in _UNIT per Å, in pixels, and in km/s
_FAINTEST = 28.0  # m5007 of the PNe, about as faint as can be found
_PITCH = 14  # pixels between nebulae


@dataclass(frozen=True, repr=False)
class Simulated:
    """A simulated FITS file, and the table of what was put in it."""

    hdus: fits.HDUList
    truth: QTable

    def __repr__(self) -> str:
        return f"<Simulated data of {len(self.truth)} nebulae>"

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the file."""
        write_hdus(self.hdus, path, overwrite=overwrite)


def simulate_cube(size: int = 140, *, distance: Any = "8 Mpc", seed: int = 0) -> Simulated:
    """Simulate a MUSE cube of part of a spiral, whose PNe follow the luminosity function.

    Parameters
    ----------
    size : int
        Its width and height, in pixels of 0.2″. There is a nebula to every 14² pixels.
    distance : astropy.units.Quantity or str
        The galaxy's.
    seed : int
        Seed of the random numbers.

    Returns
    -------
    Simulated
        Its ``truth`` has each nebula's ``x``, ``y``, ``true_label`` and lines.
    """
    rng, side = np.random.default_rng(seed), np.arange(_PITCH / 2, size - 4, _PITCH)
    x, y = np.reshape(np.meshgrid(side, side), (2, -1)) + rng.uniform(-2, 2, (2, len(side) ** 2))
    truth = simulate_catalogue(len(x), (0.4, 0.45, 0.15), 1e6, rng)["true_label", *PAPER_LINES]
    is_pn, cutoff = truth["true_label"] == "PN", Distance(distance).distmod.value + CUTOFF
    depth = np.linspace(0, max(_FAINTEST - cutoff, 1), 400)
    law = np.exp(log_density(depth, LEAST_ERROR))
    m5007 = cutoff + rng.choice(depth, len(x), p=law / law.sum())
    oiii = np.maximum(truth["oiii5007"], truth["hb"])
    hbeta = (m5007 * M5007).to_value(_UNIT) * truth["hb"] / oiii
    scale = np.where(is_pn, hbeta, 10 ** rng.uniform(3.8, 4.8, len(x))) / truth["hb"]
    truth.update({line: np.asarray(truth[line] * scale) * _UNIT for line in PAPER_LINES})
    truth["x"], truth["y"] = x, y

    axis, widths = np.arange(size), _SEEING * np.where(is_pn, 1, rng.uniform(1.1, 1.6, len(x)))
    images = profile(axis - x[:, None], axis - y[:, None], widths, _SEEING, 2.8)
    spectra = [_lines(row, _VELOCITY + rng.normal(0, 30)) for row in truth]
    disc = np.exp(-np.hypot(*np.indices((size, size))) / size)
    gas = _lines({"true_label": "DIG", **DIFFUSE_GAS}, _VELOCITY)
    layers = np.array([*spectra, 100 + 20 * gas], "f4"), np.array([*images, disc], "f4")
    cube = np.tensordot(*layers, (0, 0))
    header = tangent_wcs((24.17, 15.78), 0.2 * u.arcsec, [(size - 1) / 2] * 2).to_header()
    header.update(WCSAXES=3, INSTRUME="MUSE")
    return Simulated(_observed(cube, header, 3, rng), QTable(truth))


def simulate_spectrum(label: str = "PN", *, snr: float = 30, seed: int = 0) -> Simulated:
    """Simulate the spectrum of a Galactic ``HII``, ``PN`` or ``SNR``, with Hβ at about `snr`."""
    rng = np.random.default_rng(seed)
    truth = simulate_catalogue(1, {"HII": 0, "PN": 0, "SNR": 0, label: 1}, 1e6, rng)
    truth, scale = truth["true_label", *PAPER_LINES], 2.5 * snr * _NOISE / truth["hb"]
    truth.update({line: np.asarray(truth[line] * scale) * _UNIT for line in PAPER_LINES})
    flux = (50 + _lines(truth[0], rng.normal(0, 40))).astype("f4")
    return Simulated(_observed(flux, fits.Header({"RA": 283.4, "DEC": 3.1}), 1, rng), QTable(truth))


def _lines(nebula: Any, velocity: float) -> np.ndarray:
    fluxes = {line: u.Quantity(nebula[line]).value for line in PAPER_LINES}
    fluxes |= {weak: fluxes[line] / STAND_INS[line][weak] for line, weak in PARTNERS.items()}
    centres = np.array([[REST[line]] for line in fluxes]) * (1 + velocity / LIGHT)
    own = class_named(nebula["true_label"]).sigma_km_s[0]
    sigma = np.hypot(MUSE.sigma(centres), centres * own / LIGHT)
    bells = np.exp(-0.5 * ((_WAVELENGTH - centres) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    return np.array(list(fluxes.values())) @ np.where(bells > 1e-9, bells, 0)


def _observed(
    flux: np.ndarray, header: fits.Header, axis: int, rng: np.random.Generator
) -> fits.HDUList:
    cards = {"CTYPE": "AWAV", "CUNIT": "Angstrom", "CRPIX": 1, "CRVAL": 4800.0, "CDELT": 1.25}
    header.update({f"{key}{axis}": value for key, value in cards.items()})
    header["BUNIT"] = (_UNIT / u.AA).to_string("fits")
    variance = _NOISE**2 + 0.5 * np.maximum(flux, 0)
    flux += np.sqrt(variance) * rng.standard_normal(flux.shape, np.float32)
    planes = [
        fits.ImageHDU(data, header, name) for data, name in ((flux, "DATA"), (variance, "STAT"))
    ]
    return fits.HDUList([fits.PrimaryHDU(), *planes])
