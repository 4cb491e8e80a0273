"""Maps and cubes with the faults of real ones."""

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from astropy.modeling.models import Moffat2D
from astropy.nddata import NDData, StdDevUncertainty
from astropy.table import Table
from matplotlib import pyplot as plt
from regions import CirclePixelRegion, PixCoord
from scipy import ndimage

from astro_nebula import (
    InputError,
    NebulaWarning,
    classify_maps,
    classify_regions,
    fit_pnlf,
    measure_lines,
    plot_lines,
    read_table,
)
from astro_nebula.images.wcs import tangent_wcs
from astro_nebula.maps import simulate_cube

SHAPE, UNIT = (150, 150), u.Unit("1e-20 erg / (s cm2)")
WCS = tangent_wcs((150, -30), 0.2 * u.arcsec, (75, 75))
PN = {"hb": 0.1, "ha": 0.29, "oiii5007": 1, "nii6584": 0.05, "sii6717": 0.004, "sii6731": 0.006}
HII = {"hb": 0.35, "ha": 1, "oiii5007": 0.2, "nii6584": 0.3, "sii6717": 0.1, "sii6731": 0.07}
PLACES = [(15.3 + 24 * i + 2 * j, 15.6 + 29 * j + i) for i in range(5) for j in range(5)]


def star(x, y, fwhm, beta=2.8):
    gamma = fwhm / 2 / np.sqrt(2 ** (1 / beta) - 1)
    peak = (beta - 1) / (np.pi * gamma**2)
    return Moffat2D(peak, x, y, gamma, beta)(*np.indices(SHAPE)[::-1])


def observe(*parts, seed=0, correlation=0.0):
    rng, maps = np.random.default_rng(seed), {}
    for line in PN:
        noise = ndimage.gaussian_filter(rng.normal(size=SHAPE), correlation, mode="wrap")
        image = noise / noise.std() + sum(ratios[line] * light for ratios, light in parts)
        maps[line] = NDData(image, StdDevUncertainty(np.ones(SHAPE)), wcs=WCS, unit=UNIT)
    return maps


def points(flux=400, fwhm=3.0, beta=2.8):
    return PN, flux * sum(star(x, y, fwhm, beta) for x, y in PLACES)


def matches(table, x, y, reach=2):
    apart = np.hypot(*(np.subtract.outer(a, table[n].value) for a, n in ((x, "x"), (y, "y"))))
    return np.where(apart.min(-1) < reach, apart.argmin(-1), -1)


@pytest.mark.parametrize(("fwhm", "beta"), [(2, 2.8), (4.5, 2), (7, 4)])
def test_the_seeing_is_measured_and_points_get_their_whole_flux(fwhm, beta):
    table = classify_regions(observe(points(3000, fwhm, beta)), distance="10 Mpc").table
    assert float(table.meta["seeing_blue_pix"]) == pytest.approx(fwhm, rel=0.04)
    assert (len(table), set(table["kind"]), set(table["label"])) == (25, {"point"}, {"PN"})
    expected = -2.5 * np.log10(3000e-20) - 13.74
    assert np.median(table["m5007"].value) == pytest.approx(expected, abs=0.04)


def test_errors_allow_for_correlated_pixels():
    tables = [classify_regions(observe(points(), seed=n, correlation=0.8)).table for n in range(3)]
    pulls = [(t["sii6731"].value - 2.4) / t["sii6731_err"].value for t in tables]
    assert np.std(np.concatenate(pulls)) == pytest.approx(1, abs=0.25)


def test_a_pn_is_found_on_an_hii_region_and_a_knot_is_not():
    cloud = 60_000 * ndimage.gaussian_filter(star(75, 75, 3), 12)
    parts = (HII, cloud + 600 * star(69, 79, 3)), (PN, 500 * star(82, 72, 3))
    table = classify_regions(observe(*parts), fwhm=3).table
    assert sorted(table["label"]) == ["HII", "PN"]
    assert table["oiii5007"][matches(table, 82, 72)].value == pytest.approx(500, rel=0.3)


def test_oiii_alone_gives_magnitudes_but_no_labels():
    table = classify_regions({"oiii5007": observe(points())["oiii5007"]}).table
    assert (len(table), set(table["label"])) == (25, {"unknown"})
    assert np.median(table["oiii5007"].value) == pytest.approx(400, rel=0.06)


def test_spikes_and_the_mess_on_a_star_are_no_nebulae():
    maps, rng = observe(points()), np.random.default_rng(1)
    clean = classify_regions(maps).table
    for image in maps.values():
        image.data[*rng.integers(150, size=(2, 60))] += 10 ** rng.uniform(1, 4, 60)
        image.data[27:33, 25:31] += rng.uniform(0, 1, (6, 6)) ** 6 * 900
    table = classify_regions(maps).table
    assert len(table) == len(clean)
    rows = matches(table, clean["x"].value, clean["y"].value)
    assert abs(np.median(table["oiii5007"][rows] / clean["oiii5007"]) - 1) < 0.03


@pytest.mark.parametrize("errors", [True, False])
@pytest.mark.parametrize(("cut", "blank"), [(0, 0), (3, 0), (3, np.nan)])
def test_clipped_and_blanked_maps_give_the_same_bright_nebulae(cut, blank, errors, recwarn):
    light = sum(ndimage.gaussian_filter(star(x, y, 3), x / 60) for x, y in PLACES)
    maps = observe((HII, 5000 * light))
    whole = classify_regions(maps).table
    for image in maps.values():
        image.data[image.data < cut] = blank
        image.uncertainty = image.uncertainty if errors else None
    table = classify_regions(maps).table
    rows = matches(table, whole["x"].value, whole["y"].value)
    assert (len(whole), len(table), rows.min()) == (25, 25, 0)
    assert (table["label"][rows] == whole["label"]).all()
    np.testing.assert_allclose(table["ha"][rows], whole["ha"], rtol=0.2)
    assert all(issubclass(warning.category, NebulaWarning) for warning in recwarn)


@pytest.mark.parametrize(("radius", "kind"), [(20, "resolved"), (55, "field"), (300, "field")])
def test_a_nebula_that_fills_the_field_is_one_row(radius, kind):
    lumps = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 3)
    distance = np.hypot(*np.indices(SHAPE) - 75) / radius
    light = (
        300
        * np.exp(-(distance**4))
        * (0.6 + distance.clip(0, 1))
        * (1 + 0.15 * lumps / lumps.std())
    )
    [row] = classify_regions(observe((PN, light))).table
    assert (row["label"], row["kind"]) == ("PN", kind)
    assert 0.85 < row["oiii5007"].value / light.sum() < 1.02


def test_places_are_measured_in_order_whatever_names_them():
    maps = observe(points(), (HII, 9000 * ndimage.gaussian_filter(star(130, 30, 3), 3)))
    x, y = np.transpose([PLACES[3], (130, 30), (5, 140)])
    circles = [CirclePixelRegion(PixCoord(*xy), 9) for xy in zip(x, y, strict=True)]
    marks = sum(n * c.to_mask().to_image(SHAPE).astype(int) for n, c in enumerate(circles, 1))
    sky = [circle.to_sky(WCS) for circle in circles]
    for places in WCS.pixel_to_world(x, y), Table({"x": x, "y": y}), circles, sky, marks:
        table = classify_regions(maps, places=places).table
        assert (list(table["place"]), list(table["label"][:2])) == ([1, 2, 3], ["PN", "HII"])
        assert abs(table["ha"][2]) < 4 * table["ha_err"][2]
        assert table["oiii5007"][0].value == pytest.approx(400, rel=0.15)
        assert table["ha"][1].value == pytest.approx(9000, rel=0.15)
    found = classify_regions(maps)
    again = classify_regions(maps, places=found[::-1]).table
    np.testing.assert_allclose(again["ha"][::-1], found["ha"], rtol=0.1)
    with pytest.warns(NebulaWarning, match="1 of the 2 places lie outside"):
        assert len(classify_regions(maps, places={"x": [900, 20], "y": [9, 20]})) == 1
    with pytest.raises(InputError, match="shape"):
        classify_regions(maps, places=marks[1:])


@pytest.fixture(scope="module")
def cube():
    return simulate_cube(112, seed=3)


@pytest.fixture(scope="module")
def found(cube):
    return classify_regions(cube.hdus)


def test_a_cube_goes_to_classes_and_to_a_distance(cube, found):
    truth, table = cube.truth, found.table
    rows = matches(table, truth["x"], truth["y"])
    assert np.mean((rows >= 0) & (table["label"][rows] == truth["true_label"])) > 0.85
    assert len(table) <= len(truth) + 1
    pne = (rows >= 0) & (truth["true_label"] == "PN")
    assert abs(np.median((table["oiii5007"][rows] / truth["oiii5007"])[pne]) - 1) < 0.06
    assert float(table.meta["redshift"]) * 299792 == pytest.approx(650, abs=40)
    fit = fit_pnlf(found)
    assert fit.distance_modulus.value == pytest.approx(5 * np.log10(8e5), abs=0.25)
    five_sigma = np.median(5 * table["oiii5007_err"][table["label"] == "PN"].value) * 1e-20
    assert fit.limit_from == "injection"
    assert fit.limit.value == pytest.approx(-2.5 * np.log10(five_sigma) - 13.74, abs=0.5)


def test_a_nebula_has_a_spectrum_that_can_be_drawn(found):
    row = found.table[3]
    [again] = measure_lines(found.spectrum(row["id"]))
    assert u.isclose(again["ha"], row["ha"], rtol=0.03)
    plt.close(plot_lines(found.spectrum(row["id"])))


def test_a_cubes_maps_are_unbiased_and_can_be_classified():
    cube = simulate_cube(42, seed=1)
    maps = measure_lines(cube.hdus)
    # Nothing has this line, so a velocity that chased the noise would show in its mean.
    blank = maps["oi6300"].data[0] / maps["oi6300"].uncertainty.array[0]
    assert abs(blank.mean()) < 0.5
    assert maps["ha"].data.sum() == pytest.approx(cube.truth["ha"].value.sum(), rel=0.35)
    assert len(classify_regions(maps)) == len(classify_regions(cube.hdus))
    assert len(classify_regions(dict(maps))) == pytest.approx(9, abs=1)
    assert "HII" in classify_maps(cube.hdus).label_names


def test_pne_are_found_at_their_own_velocities_with_no_gas_and_no_errors():
    rng, wave = np.random.default_rng(0), 4900 + 1.25 * np.arange(240)
    flux = 300 * star(75, 75, 60) / star(75, 75, 60).max() + rng.normal(0, 1, (240, *SHAPE))
    speeds = 1800 + rng.uniform(-500, 500, len(PLACES))
    for (x, y), speed in zip(PLACES, speeds, strict=True):
        for rest, area in (5006.84, 300), (4958.91, 100):
            line = area / 3.26 * np.exp(-0.5 * ((wave - rest * (1 + speed / 299792)) / 1.3) ** 2)
            flux += np.multiply.outer(line, star(x, y, 3.5))
    table = classify_regions((wave, flux)).table
    rows = matches(table, *np.transpose(PLACES))
    assert (len(table), rows.min()) == (25, 0)
    np.testing.assert_allclose(table["velocity"][rows].value, speeds, atol=30)
    assert np.median(table["oiii5007"]) == pytest.approx(300, rel=0.1)


def test_a_cube_of_noise_says_that_it_found_no_redshift():
    flux = np.random.default_rng(0).normal(size=(1700, 30, 30))
    with pytest.warns(NebulaWarning, match="No emission line stands out"):
        assert len(classify_regions((4750 + 1.25 * np.arange(1700), flux))) == 0


def test_the_commands_take_a_cube(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_cube(42).write("cube.fits")
    assert cli("lines", "cube.fits", "-o", "maps.fits", "-o", "maps.png")[0] == 0
    for name in "cube", "maps":
        assert cli("maps", f"{name}.fits", "-o", f"{name}.ecsv")[0] == 0
    assert cli("maps", "cube.fits", "--places", "cube.ecsv", "-o", "again.ecsv")[0] == 0
    first, again = read_table("cube.ecsv"), read_table("again.ecsv")
    assert u.allclose(first["ha"][:3], again["ha"][:3], rtol=0.05)
    assert u.isclose(read_table("maps.ecsv")["ha"].sum(), first["ha"].sum(), rtol=0.2)


def test_real_maps_that_one_object_fills(real_data):
    files = sorted((real_data / "ifu/ngc6778").iterdir())
    [row] = classify_regions(files).table
    total = fits.getdata(real_data / "ifu/ngc6778/NGC6778_MUSE_b_H1r_6563A.fits").sum()
    assert (row["label"], 0.8 < row["ha"] / total <= 1) == ("PN", True)
    [row] = classify_regions(sorted((real_data / "ifu/sami").glob("41144_*"))).table
    assert (row["label"], row["kind"]) == ("HII", "field")


@pytest.mark.parametrize(("field", "stars"), [(1, [(78, 39), (30, 7)]), (2, [(208, 55)])])
def test_real_maps_with_spikes_and_stars(real_data, field, stars):
    with pytest.warns(NebulaWarning):
        table = classify_regions(sorted((real_data / "ifu/sitelle").glob(f"*_{field}_*"))).table
    assert table["fwhm_pix"].min() > max(1.5, 0.75 * float(table.meta["seeing_pix"]))
    assert (matches(table, *np.transpose(stars), reach=4) < 0).all()
    assert len(table) > 30
