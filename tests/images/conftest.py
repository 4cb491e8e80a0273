import numpy as np
import pytest
from astropy.wcs import WCS


@pytest.fixture
def wcs():
    """A rotated WCS with half-arcsecond pixels."""
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = ["RA---TAN", "DEC--TAN"]
    wcs.wcs.crval, wcs.wcs.crpix = [318.5, 43.7], [20, 15]
    wcs.wcs.cd = np.array([[-0.8, 0.6], [0.6, 0.8]]) * 0.5 / 3600
    return wcs


@pytest.fixture
def pixels():
    return np.random.default_rng(0).integers(100, 30_000, (30, 40)).astype(np.float32)
