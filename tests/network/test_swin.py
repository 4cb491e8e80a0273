import numpy as np
import pytest
import torch
from astropy.coordinates import SkyCoord
from astropy.table import Table
from scipy.ndimage import gaussian_filter

from astro_nebula import detect, simulate_field
from astro_nebula.detection.backends.swin import SwinDetector
from astro_nebula.detection.network.presets import CompactSwin
from astro_nebula.exceptions import InputError


def with_ring(shape, x, y, diameter, peak=3.0):
    """A ring that the simulator did not draw, `diameter` across at 10% of its peak (in σ)."""
    field = simulate_field(shape, seed=7, nebulae=0)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    width = 0.04 * diameter
    radius = diameter / 2 - width * np.sqrt(2 * np.log(10))
    ring = 10 * peak * np.exp(-0.5 * ((np.hypot(columns - x, rows - y) - radius) / width) ** 2)
    return field.halpha + ring, field.r + 0.07 * ring / field.star_scale


def assert_one_ring(table, x, y, diameter):
    assert list(table["kind"]) == ["nebula"]
    assert table["diameter_pix"][0] == pytest.approx(diameter, rel=0.2)
    assert np.hypot(table["x"][0] - x, table["y"][0] - y) < 0.1 * diameter


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_simulated_emitters_are_found_with_their_kind(dtype):
    field = simulate_field(seed=3, nebulae=3, points=3, brightness=(8, 50), diameter=(20, 100))
    table = detect(field.halpha, field.r, dtype=dtype, device="cpu").table
    truth = Table(field.truth)
    assert len(table) == len(truth)
    for row in truth:
        nearest = table[np.argmin(np.hypot(table["x"] - row["x"], table["y"] - row["y"]))]
        assert nearest["kind"] == row["kind"]
        assert nearest["diameter_pix"] == pytest.approx(row["diameter"], rel=0.25)


@pytest.mark.parametrize("diameter", [300, 700, 1500])
def test_a_large_ring_is_one_row(diameter):
    table = detect(*with_ring((2048, 2304), 1100, 1000, diameter)).table
    assert_one_ring(table, 1100, 1000, diameter)


@pytest.mark.parametrize("diameter", [40, 200, 500])
def test_a_ring_on_the_corner_of_four_windows_is_one_row(diameter, monkeypatch):
    monkeypatch.setattr(CompactSwin, "window", 768)
    assert_one_ring(detect(*with_ring((1152, 1152), 576, 576, diameter)).table, 576, 576, diameter)


@pytest.mark.parametrize(("kind", "radius", "flux"), [("point", 0.1, 600), ("nebula", 7, 2000)])
def test_a_crowd_of_emitters_is_not_taken_for_defects(kind, radius, flux):
    """Five by five of them in one training tile's area, as in a nearby galaxy."""
    rng = np.random.default_rng(0)
    stars, line = np.zeros((2, 384, 384))
    stars[tuple(rng.integers(384, size=(2, 60)))] = 10 ** rng.uniform(2, 4, 60)
    rows, columns = np.indices(line.shape)
    for y, x in np.reshape(np.mgrid[40:384:76, 40:384:76], (2, -1)).T + rng.integers(
        -20, 20, (25, 2)
    ):
        disc = np.hypot(columns - x, rows - y) < radius
        line += flux * disc / disc.sum()
    halpha, r = (gaussian_filter(stars + share * line, 1.3) for share in (1, 0.07))
    found = detect(*(image + rng.normal(size=line.shape) for image in (halpha, r)))
    assert 20 <= sum(found["kind"] == kind) <= len(found) <= 25


def test_a_cutout_of_32_pixels_works():
    rng = np.random.default_rng(0)
    rows, columns = np.ogrid[:32, :32]
    disc = gaussian_filter(10.0 * (np.hypot(columns - 15, rows - 17) < 6), 1)
    halpha, r = rng.normal(size=(2, 32, 32))
    assert_one_ring(detect(halpha + disc, r + 0.07 * disc).table, 15, 17, 14.5)


def test_blank_frames_hold_nothing():
    blank = np.zeros((64, 64), "f4")
    assert SwinDetector().find(blank, blank + 1, blank > 0, threshold=0.1) == []


def test_a_higher_threshold_only_drops_rows():
    field = simulate_field(seed=4, nebulae=6, brightness=(0.3, 2), mimics=True)
    low, high = (detect(field.halpha, field.r, threshold=t).table for t in (0.01, 0.9))
    assert len(low) > len(high)
    np.testing.assert_array_equal(low["x"][low["score"] >= 0.9], high["x"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "tpu"}, "no device 'tpu'"),
        ({"dtype": "int8"}, "Choose from: bfloat16"),
        ({"weights": "absent.safetensors"}, "Cannot read weights"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        SwinDetector(**options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_a_gpu_agrees_with_the_cpu():
    field = simulate_field(seed=3, brightness=(8, 50))
    cpu, gpu = (detect(field.halpha, field.r, device=name).table for name in ("cpu", "cuda"))
    np.testing.assert_allclose(np.sort(cpu["x"]), np.sort(gpu["x"]), atol=1)


def test_ou5_is_the_only_nebula_in_its_frame(real_data):
    folder = real_data / "images" / "ou5"
    table = detect(folder / "ou5_ha.fits", folder / "ou5_continuum.fits").table
    [nebula] = table[table["kind"] == "nebula"]
    assert nebula["coord"].separation(SkyCoord(318.58348, 43.69335, unit="deg")).arcsec < 2
    assert 17 < nebula["diameter"].to_value("arcsec") < 28


@pytest.mark.parametrize(("in_r", "points"), [(1, 16), (0.15, 0)], ids=["galaxy", "nebula"])
def test_a_swarm_is_found_on_a_galaxy_and_a_nebula_is_not_taken_for_one(in_r, points):
    rng = np.random.default_rng(0)
    glow = 300 * np.exp(-np.hypot(*np.ogrid[-200:200, -200:200]) / 45)
    stars, line, clumps = np.zeros((3, 400, 400))
    stars[tuple(rng.integers(400, size=(2, 30)))] = 10 ** rng.uniform(2.5, 4, 30)
    line[140:200:16, 215:275:16] = 140 * bool(points)  # Peaks of 10, on up to ten times that.
    if not points:
        clumps = 3 * gaussian_filter(rng.normal(size=glow.shape), 3)
    glow *= 1 + clumps
    on, off = (
        gaussian_filter(light, 1.5) + rng.normal(size=glow.shape)
        for light in (glow + stars + line, in_r * glow + stars)
    )
    found = detect(on, off, line="oiii5007")
    found = found[found["kind"] == "point"]
    assert points <= len(found) <= points + 1
    assert not points or np.median(found["flux"].value) == pytest.approx(140, rel=0.1)


def test_on_a_galaxy_what_moves_or_is_trailed_is_no_point():
    rng = np.random.default_rng(0)
    glow = 300 * np.exp(-np.hypot(*np.ogrid[-200:200, -200:200]) / 45)
    stars, first, second, bled = np.zeros((4, 400, 400))
    stars[tuple(rng.integers(400, size=(2, 30)))] = 10 ** rng.uniform(2.5, 4, 30)
    first[150, 250] = 600  # The only emitter.
    first[240, 140:160] = second[240, 185:195] = 150  # A fast asteroid,
    first[260, 250] = second[260, 256] = 600  # a slow one,
    bled[120:160, 150:153] = 80  # and a bleeding column.
    on, off = (
        gaussian_filter(glow + stars + light, 1.5) + rng.normal(size=glow.shape)
        for light in (first, second)
    )
    found = detect(on + bled, off, line="oiii5007")
    found = found[found["kind"] == "point"]
    np.testing.assert_allclose(np.c_[found["x"], found["y"]], [(250, 150)], atol=1)


@pytest.mark.parametrize("run", ["0001", "0007"])
def test_a_nebula_beside_a_brighter_one_is_found_in_raw_frames(real_data, run):
    frames = (real_data / f"images/sh2-257/SH2-257-{run}_{band}.fits" for band in ("Halpha", "R"))
    found = detect(*frames)
    places = np.c_[found["x"], found["y"]][np.argsort(found["x"])]
    np.testing.assert_allclose(places, [(218, 520), (615, 485), (730, 650)], atol=15)


def test_stars_that_saturate_in_r_alone_are_no_emitters():
    rng = np.random.default_rng(2)
    stars = np.zeros((768, 768))
    stars[tuple(rng.integers(768, size=(2, 900)))] = 300 * rng.random(900) ** -1.2
    stars[60::130, 60::130] = 10 ** rng.uniform(4, 4.7, (6, 6))
    halpha, r = gaussian_filter(stars, 1.1) + rng.normal(size=(2, 768, 768))
    r = r.clip(max=200) * rng.normal(1, 0.005, r.shape)
    assert len(detect(halpha, r)) == 0


def test_stars_with_a_line_are_found_where_the_other_stars_are_all_alike():
    rng = np.random.default_rng(1)
    stars, emitters = np.zeros((2, 512, 512))
    stars[tuple(rng.integers(512, size=(2, 120)))] = 10 ** rng.uniform(2.5, 4, 120)
    emitters[100::150, 100::150] = 1500
    halpha, r = (gaussian_filter(stars + share * emitters, 1.5) for share in (1, 1 / 3))
    found = detect(*(image + rng.normal(size=stars.shape) for image in (halpha, r)))
    assert 8 <= len(found) <= 9
    assert set(np.round(found["x"].value, -1)) == {100, 250, 400}


def test_the_stem_gives_the_same_by_strips_as_whole():
    backbone = SwinDetector(dtype="float32", device="cpu").model.backbone
    images = torch.randn(1, 4, 960, 384, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(backbone(images)[0], backbone.stem(images), atol=1e-4, rtol=1e-4)


def test_a_dust_shadow_in_two_frames_of_one_band_is_no_nebula(real_data):
    assert len(detect(*(real_data / f"images/ngc520/NGC520-00{n}-r.fit" for n in (1, 8)))) == 0
