"""However one scene is expressed, its fluxes, positions and labels stay the same."""

import os
import subprocess
import sys

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import FK4, FK5, BarycentricMeanEcliptic, Galactic, SkyCoord
from astropy.io import fits
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from astro_nebula import InputError, classify, classify_regions, crossmatch, detect
from astro_nebula.images import read_frame

CGS = u.erg / u.s / u.cm**2
CENTRE, PIXEL, WIDTH = SkyCoord(318.58, 43.69, unit="deg"), 0.4 * u.arcsec, 60 * u.AA
ONE_COUNT = 2e-19 * CGS / u.AA
FRAMES = {
    "FK4": (FK4(), "RA--", "DEC-", {"EQUINOX": "B1950"}),
    "FK5": (FK5(equinox="J1975"), "RA--", "DEC-", {"RADESYS": "FK5", "EQUINOX": 1975.0}),
    "Galactic": (Galactic(), "GLON", "GLAT", {}),
    "ecliptic": (BarycentricMeanEcliptic(), "ELON", "ELAT", {}),
}
ERRORS = {"err": 1, "var": 2, "ivar": -2}
few = settings(max_examples=12, deadline=None, derandomize=True)


def wcs_cards(name):
    """Return one pixel grid, with ICRS's north up, as cards in another celestial frame."""
    frame, longitude, latitude, cards = FRAMES.get(name, ("icrs", "RA--", "DEC-", {}))
    centre = CENTRE.transform_to(frame)
    turn = centre.position_angle(CENTRE.directional_offset_by(0, PIXEL).transform_to(frame)).rad
    matrix = PIXEL.to_value(u.deg) * np.array(
        [[-np.cos(turn), np.sin(turn)], [np.sin(turn), np.cos(turn)]]
    )
    cards = cards | {f"CD{i + 1}_{j + 1}": value for (i, j), value in np.ndenumerate(matrix)}
    cards |= {"CRVAL1": centre.spherical.lon.deg, "CRVAL2": centre.spherical.lat.deg}
    return cards | {
        "CTYPE1": f"{longitude}-TAN",
        "CTYPE2": f"{latitude}-TAN",
        "CRPIX1": 9,
        "CRPIX2": 9,
    }


@pytest.fixture(scope="module")
def scene():
    """Return Hα and r in counts: stars, and a disc of 30 counts and 14 pixels' radius."""
    rng, stars = np.random.default_rng(0), np.zeros((160, 160))
    stars[tuple(rng.integers(8, 152, (2, 40)))] = 10 ** rng.uniform(3, 4.3, 40)
    disc = 30 * (np.hypot(*np.ogrid[-70:90, -95:65]) < 14)
    halpha, r = (ndimage.gaussian_filter(light, 1.5) for light in (stars + disc, 6 * stars))
    return halpha + rng.normal(0, 3, disc.shape), r + rng.normal(0, 9, disc.shape), disc.sum()


def search(scene, per_count, cards, frame="ICRS", error="err"):
    header = fits.Header(cards | wcs_cards(frame))
    sigma = np.sqrt(9 + scene[0].clip(0)) * per_count
    planes = (
        fits.ImageHDU(scene[0] * per_count, header),
        fits.ImageHDU(sigma ** ERRORS[error], name=error),
    )
    halpha = fits.HDUList([fits.PrimaryHDU(), *planes])
    r = scene[1], fits.Header(wcs_cards("ICRS"))
    return detect(halpha, r, backend="segmentation", leak=0, filter_width=WIDTH).table


@pytest.fixture(scope="module")
def plain(scene):
    table = search(scene, 1, {"BUNIT": "count", "EXPTIME": 1, "PHOTFLAM": ONE_COUNT.value})
    assert u.allclose(table["flux"], scene[2] * ONE_COUNT * WIDTH, rtol=0.05)
    return table


@st.composite
def expressions(draw):
    """Draw what a count is worth in a frame's pixels, and the cards that say so."""
    seconds, factor = draw(st.integers(2, 3000)), 10.0 ** draw(st.integers(-20, 20))
    rate = {"EXPTIME": seconds, "PHOTFLAM": ONE_COUNT.value * seconds}
    jansky = ONE_COUNT.to_value(u.Jy, u.spectral_density(6563 * u.AA))
    magnitude = {"EXPTIME": seconds, "MAGZPT": -2.5 * np.log10(jansky * seconds / 3631)}
    options = [
        (1, rate | {"BUNIT": "ELECTRONS"}),
        (1 / seconds, rate | {"BUNIT": "ELECTRONS/S"}),
        (1, magnitude),
        (1 / seconds, magnitude | {"BUNIT": "ADU/s"}),
        (ONE_COUNT.value / factor, {"BUNIT": f"{factor:.0e} erg/cm2/s/A"}),
        ((ONE_COUNT * WIDTH).to_value(u.W / u.m**2), {"BUNIT": "W/m2"}),
        ((jansky * u.Jy / PIXEL**2).to_value(u.MJy / u.sr), {"BUNIT": "MJy/sr"}),
        (jansky / 3631e-9, {"BUNIT": "nanomaggies"}),
    ]
    return draw(st.sampled_from(options))


@settings(few, max_examples=24)
@given(expressions(), st.sampled_from(list(FRAMES)), st.sampled_from(list(ERRORS)))
def test_a_frame_in_any_unit_and_frame(scene, plain, expression, frame, error):
    table = search(scene, *expression, frame, error)
    assert list(table["kind"]) == list(plain["kind"]) == ["nebula"]
    assert table["coord"].separation(plain["coord"]).max() < 0.05 * u.arcsec
    assert u.allclose(table["flux"], plain["flux"], rtol=0.005)
    assert u.allclose(table["flux_err"], plain["flux_err"], rtol=0.05)


def line_maps(scale, error, bunit=None, frame="ICRS"):
    rng, maps = np.random.default_rng(0), {}
    blob = np.exp(-(np.hypot(*np.ogrid[-20:30, -25:25]) ** 2) / 4)
    header = fits.Header(wcs_cards(frame) | ({"BUNIT": bunit} if bunit else {}))
    for line, peak in {"hb": 100, "ha": 290, "oiii5007": 1100, "nii6584": 30}.items():
        maps[line] = (peak * blob + rng.normal(0, 2, blob.shape)) * scale, header
        maps[f"{line}_{error}"] = np.full(blob.shape, 2.0 * scale) ** ERRORS[error], header
    return classify_regions(maps).table


@few
@given(
    st.integers(-32, 38),
    st.sampled_from(list(ERRORS)),
    st.sampled_from([None, "erg/s/cm2"]),
    st.sampled_from(list(FRAMES)),
)
def test_line_maps_at_any_scale(power, error, bunit, frame):
    table, plain = line_maps(10.0**power, error, bunit, frame), line_maps(1, "err")
    assert list(table["label"]) == list(plain["label"]) == ["PN"]
    assert table["coord"].separation(plain["coord"]).max() < 0.01 * u.arcsec
    for name in ("ha", "ha_err"):
        assert np.asarray(table[name]) / 10.0**power == pytest.approx(plain[name], rel=1e-3)


@few
@given(st.integers(-20, 38), st.sampled_from([*ERRORS, "log", "mag"]))
def test_a_table_at_any_scale_linear_or_not(power, form):
    rows = {"hb": [101, 102], "ha": [290, 340], "oiii5007": [1100, 50], "nii6584": [30, 90]}
    plain, table = Table(), Table()
    for line, flux in rows.items():
        plain[line], plain[f"{line}_err"] = flux, 0.05 * np.array(flux)
        flux = 10.0**power * np.array(flux)
        if form in ERRORS:
            table[line], table[f"{line}_{form}"] = flux, (0.05 * flux) ** ERRORS[form]
        else:
            slope = 1 if form == "log" else -2.5
            table[f"{line} [{form}]"] = slope * np.log10(flux)
            table[f"{line}_err"] = 0.05 * abs(slope) / np.log(10)
    result, expected = classify(table), classify(plain)
    assert list(result["label"]) == list(expected["label"]) == ["PN", "HII"]
    assert result["p_pn"] == pytest.approx(expected["p_pn"], abs=1e-4)


@few
@given(st.floats(0, 359), st.floats(-89, 89), st.sampled_from(["B1900", "B1950", "J1975", "J2050"]))
def test_a_catalogue_at_any_equinox(ra, dec, equinox):
    place = SkyCoord([ra], [dec], unit="deg")
    moved = place.transform_to((FK4 if equinox[0] == "B" else FK5)(equinox=equinox))
    known = Table({"ra": moved.ra.deg, "dec": moved.dec.deg}, meta={"EQUINOX": equinox})
    assert crossmatch(place, known)["match_separation"][0] < 1 * u.mas


def test_a_terminal_that_lacks_greek_gets_it_spelt_out():
    command = [sys.executable, "-m", "astro_nebula", "detect", "--help"]
    run = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert (run.returncode, b"Halpha" in run.stdout) == (0, True)


def test_an_image_too_large_for_this_machine_is_refused_unread(monkeypatch):
    monkeypatch.setattr("distributed.system.memory_limit", lambda: 2**30)
    with pytest.raises(InputError, match=r"needs 1.4 GiB of memory, and this machine has 1.0"):
        read_frame(np.broadcast_to(np.int16(1), (10_000, 10_000)))


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't allocate memory: 9 bytes")])
def test_a_full_memory_is_one_line(error, cli, monkeypatch, tmp_path):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("astro_nebula.crossmatch", fail)
    status, _, message = cli("crossmatch", __file__, "--match", "a.csv", "-o", tmp_path / "b.csv")
    assert (status, message.count("\n"), "memory" in message) == (2, 1, True)
