"""A small analytic sky, written apart from the package's simulator, that any WCS can observe."""

from dataclasses import dataclass

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

from astro_nebula.detection.protocol import Candidate


def tan_wcs(shape=(256, 256), *, scale=0.4, angle=0.0, shift=(0, 0), mirror=False):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [280.0, -5.0]
    wcs.wcs.crpix = (np.array(shape[::-1]) + 1) / 2 + shift
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    wcs.wcs.cd = np.array([[-cos, sin], [sin, cos]]) * [-1 if mirror else 1, 1] * scale / 3600
    return wcs


@dataclass
class Sky:
    """Stars, discs (x, y, diameter, flux) and points (x, y, flux), placed on the Hα grid."""

    discs: tuple = ((150.0, 100.0, 40.0, 60_000.0),)
    points: tuple = ()
    extra_stars: tuple = ()
    n_stars: int = 120
    shape: tuple = (256, 256)
    seed: int = 0
    leak: float = 0.07

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        places = rng.uniform(-10, np.array(self.shape[::-1]) + 10, (self.n_stars, 2))
        self.stars = [*np.c_[places, 10 ** rng.uniform(2.7, 4.5, self.n_stars)], *self.extra_stars]
        self.wcs = tan_wcs(self.shape)

    def light(self, wcs, shape, fwhm, line):
        """Return the light in units of an Hα pixel, with `line` times the emission."""
        x, y = self.wcs.wcs_world2pix(*wcs.wcs_pix2world(*np.indices(shape)[::-1], 0), 0)
        x, y = x.astype("f4"), y.astype("f4")
        image = np.zeros(shape)
        core = fwhm**2 / (4 * (2 ** (1 / 3.5) - 1))
        for x0, y0, flux in [*self.stars, *((*xy, line * flux) for *xy, flux in self.points)]:
            squared = (x - float(x0)) ** 2 + (y - float(y0)) ** 2
            near = squared < (9 * fwhm) ** 2
            image[near] += flux * 2.5 / (np.pi * core) * (1 + squared[near] / core) ** -3.5
        for x0, y0, diameter, flux in self.discs:
            disc = 0.5 - 0.5 * np.tanh((np.hypot(x - x0, y - y0) - diameter / 2) / 1.5)
            image += line * flux * disc / (np.pi * (diameter**2 / 4 + (1.5 * np.pi) ** 2 / 12))
        return image

    def halpha(self, fwhm=3.0, seed=1):
        image = self.light(self.wcs, self.shape, fwhm, 1) + 25  # A gain of 1, so a noise of 5.
        return np.random.default_rng(seed).poisson(image).astype("f4"), self.wcs

    def r(self, wcs=None, shape=None, fwhm=3.0, seed=2, depth=3.0, sky=200):
        wcs, shape = wcs or self.wcs, shape or self.shape
        image = depth * self.light(wcs, shape, fwhm, self.leak) + sky
        return np.random.default_rng(seed).poisson(image).astype("f4"), wcs

    def oracle(self):
        """Return a detector that reports the emitters, points a little off their true place."""
        discs = [(x, y, diameter + 3, "nebula", 0.9) for x, y, diameter, _ in self.discs]
        return Fixed(discs + [(x + 0.7, y - 0.6, 6, "point", 0.8) for x, y, _ in self.points])


class Fixed:
    """A detector that reports the (x, y, diameter, kind, score) discs that it was given."""

    default_threshold, weights_digest = 0.5, "abc"

    def __init__(self, discs):
        footprint = np.hypot(*(np.indices((28, 28)) - 13.5)) < 14
        self.candidates = [
            Candidate((x - d / 2, y - d / 2, x + d / 2, y + d / 2), kind, score, footprint)
            for x, y, d, kind, score in discs
        ]

    def find(self, halpha, r, mask, *, threshold):
        for image in halpha, r:
            assert image.dtype == np.float32
            assert image.flags.c_contiguous
            assert np.isfinite(image).all()
        return self.candidates


@pytest.fixture(scope="session")
def make_sky():
    return Sky


@pytest.fixture(scope="session")
def make_wcs():
    return tan_wcs


@pytest.fixture(scope="session")
def fixed():
    return Fixed


@pytest.fixture(scope="session")
def sky():
    return Sky(points=((60.3, 190.6, 9000.0),))


@pytest.fixture(scope="session")
def frames(sky):
    return sky.halpha(), sky.r()


@pytest.fixture(scope="session")
def files(frames, tmp_path_factory):
    paths = [tmp_path_factory.mktemp("frames") / name for name in ("halpha.fits", "r.fits")]
    for path, (data, wcs) in zip(paths, frames, strict=True):
        fits.writeto(path, data, wcs.to_header())
    return paths
