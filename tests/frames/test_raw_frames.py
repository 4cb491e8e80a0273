"""Frames as they come from a telescope: no WCS, few or wide stars, defects and uneven skies."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

from astro_nebula import DetectFlag, InputError, detect, load_pair


def stars(count, side=512, seed=0):
    rng = np.random.default_rng(seed)
    return *rng.uniform(0, side, (2, count)), 10 ** rng.uniform(2.9, 4.7, count)


def expose(x, y, flux, shape=(512, 512), fwhm=3.5, emission=0.0, seed=1):
    """Return a frame with a sky of 200 and a noise of 5."""
    rows, columns = (np.arange(size)[:, None] for size in shape)
    sigma = fwhm / 2.3548
    down, across = (np.exp(-0.5 * ((a - b) / sigma) ** 2) for a, b in ((rows, y), (columns, x)))
    light = (down * flux) @ across.T / (2 * np.pi * sigma**2)
    light += ndimage.gaussian_filter(emission + np.zeros(shape), sigma)
    return light + np.random.default_rng(seed).normal(200, 5, shape)


def ring(x, y, diameter, level, side=512):
    dy, dx = np.mgrid[-y : side - y, -x : side - x]
    radius, knots = np.hypot(dx, dy) / (diameter / 2), 1 + 0.8 * np.cos(6 * np.arctan2(dy, dx))
    return level * (0.4 * (radius < 0.9) + knots * np.exp(-(((radius - 0.75) / 0.12) ** 2)))


def misalignment(pair, expected):
    """Return how far the light of r lies from where it should, in pixels."""
    seen = ~ndimage.binary_dilation(pair.mask, iterations=6)
    ours, theirs = (ndimage.gaussian_filter(image - 200.0, 3) for image in (pair.r, expected))
    design = np.stack([theirs, *np.gradient(theirs)], -1)[seen]
    gain, *shift = np.linalg.lstsq(design, ours[seen])[0]
    assert np.corrcoef(ours[seen], theirs[seen])[0, 1] > 0.9
    return np.hypot(*shift) / gain


@settings(max_examples=12, phases=[Phase.generate])
@given(
    angle=st.floats(0, 360),
    zoom=st.sampled_from([1 / 3, 0.5, 1, 2]),
    shift=st.complex_numbers(max_magnitude=150),
    mirror=st.booleans(),
    count=st.sampled_from([40, 300, 2000]),
)
def test_any_similarity_is_undone(angle, zoom, shift, mirror, count):
    x, y, flux = stars(count)
    places = (x - 256) + 1j * (y - 256) * (-1 if mirror else 1)
    side = round(480 * zoom)
    places = (places + shift) * zoom * np.exp(1j * np.radians(angle)) + side / 2 * (1 + 1j)
    colours = np.random.default_rng(2).lognormal(0, 0.2, count)
    r = expose(places.real, places.imag, flux * colours, (side, side), 5 * zoom, seed=2)
    pair = load_pair(expose(x, y, flux, fwhm=5), r)
    assert misalignment(pair, expose(x, y, flux * colours, fwhm=5)) < 0.3 / min(zoom, 1)


@pytest.mark.parametrize("cropped", ["halpha", "r"])
def test_a_small_crop_is_placed(cropped):
    halpha, r = (expose(*stars(2500, 1200), (1200, 1200), seed=seed) for seed in (1, 2))
    window = np.s_[700:900, 150:390]
    pair = load_pair(halpha[window], r) if cropped == "halpha" else load_pair(halpha, r[window])
    assert (~pair.mask).sum() == pytest.approx(200 * 240, rel=0.03)
    assert misalignment(pair, pair.halpha) < 0.2


def test_hot_pixels_do_not_hold_wide_stars_in_place():
    x, y, flux = stars(12, 700, seed=3)
    rng = np.random.default_rng(0)
    hot = (rng.random((700, 700)) < 0.004) * 10 ** rng.uniform(2, 4, (700, 700))
    halpha, r = (expose(x + d, y - d, 20 * flux, hot.shape, 13, seed=d) + hot for d in (0, 40))
    found = detect(halpha, r)
    assert found.pair.offset == pytest.approx(40 * np.sqrt(2), abs=1)
    assert len(found) == 0


@pytest.mark.parametrize("count", [8, 60, 2000])
def test_frames_of_other_stars_are_refused(count):
    with pytest.raises(InputError, match="do not line up"):
        load_pair(expose(*stars(count)), expose(*stars(count, seed=9), seed=2))


def test_stars_doubled_by_a_jump_are_not_emitters():
    x, y, flux = stars(60)
    nebula = ring(300, 200, 60, 40)
    halpha = expose(np.r_[x, x + 9], np.r_[y, y - 17], np.r_[flux, 0.6 * flux], emission=nebula)
    assert list(detect(halpha, expose(x, y, 3 * flux, seed=2))["kind"]) == ["nebula"]


@pytest.mark.parametrize("count", [0, 1, 2, 5])
@pytest.mark.parametrize("diameter", [40, 90])
def test_knots_do_not_set_the_scale_of_r(count, diameter):
    x, y, flux = stars(count, 256, seed=4)
    nebula = ring(128, 128, diameter, 150, 256)
    halpha = expose(x, y, flux, (256, 256), emission=nebula)
    found = detect(halpha, expose(x, y, 2 * flux, (256, 256), emission=0.14 * nebula, seed=2))
    assert_allclose(found["flux"].value, [nebula.sum()], rtol=0.1)
    assert count >= 3 or found["flags"][0] & DetectFlag.FEW_STARS


@pytest.mark.parametrize("count", [3, 8])
def test_emitters_that_outnumber_the_stars_do_not_set_it_either(count):
    (x, y, flux), (px, py, _) = stars(count, seed=5), stars(90, seed=6)
    line = np.full(90, 25_000)
    bands = [
        expose(np.r_[x, px], np.r_[y, py], np.r_[depth * flux, depth * leak * line], seed=depth)
        for depth, leak in ((1, 1), (2, 0.07))
    ]
    assert load_pair(*bands).levels.scale == pytest.approx(0.5, rel=0.1)


Y, X = np.mgrid[-1:1:512j, -1:1:512j]
SKIES = {
    "slope": 900 * X - 400 * Y,
    "vignette": -600 * (X**2 + Y**2),
    "cos4": 800 / (1 + X**2 / 4 + Y**2 / 4) ** 2,
}


@pytest.mark.parametrize("sky", SKIES)
def test_an_uneven_sky_loses_nothing(sky):
    nebulae = [ring(130, 140, 40, 30), ring(380, 150, 90, 6), ring(440, 430, 24, 60)]
    halpha = expose(*stars(300), emission=sum(nebulae))
    r = expose(*stars(300), emission=0.07 * sum(nebulae), seed=2)
    found = detect(halpha + SKIES[sky], r + SKIES[sky].T / 2)
    assert_allclose(np.sort(found["flux"].value), sorted(map(np.sum, nebulae)), rtol=0.1)


def test_an_r_frame_smaller_than_a_pixel_is_refused(frames, make_wcs):
    with pytest.raises(InputError, match="no sky in common"):
        load_pair(frames[0], (np.ones((20, 20)), make_wcs((20, 20), scale=0.01)))


@pytest.mark.parametrize("seed", range(6))
def test_bad_columns_are_not_matched_as_stars(seed):
    rng = np.random.default_rng(seed)
    stars = np.zeros((1000, 1000))
    stars[tuple(rng.integers(30, 970, (2, 6)))] = 5000
    frames = ndimage.gaussian_filter(stars, 2.5) + rng.normal(size=(2, 1000, 1000))
    for frame in frames:
        for column in rng.integers(20, 980, 3):
            frame[:, column : column + 3] += 60
    assert load_pair(*frames).offset < 1.5  # A quarter of the width of these six stars.
