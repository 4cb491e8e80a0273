from io import BytesIO

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import QTable
from astropy.wcs import WCS

from astro_nebula.catalogues import fetch_cutouts
from astro_nebula.exceptions import NebulaWarning, ServiceError


def objects(longitudes, latitudes=0):
    coord = SkyCoord(longitudes * u.deg, latitudes * u.deg, frame="galactic")
    return QTable({"coord": coord, "Name": [f"../{index}" for index in range(len(coord))]})


def like_hips2fits(request, value=5.0):
    side = int(request["width"])
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = "RA---TAN", "DEC--TAN"
    wcs.wcs.crval = float(request["ra"]), float(request["dec"])
    wcs.wcs.crpix = [(side + 1) / 2] * 2
    wcs.wcs.cdelt = np.array([-1, 1]) * float(request["fov"]) / side
    file = BytesIO()
    fits.PrimaryHDU(np.full((side, side), value), wcs.to_header()).writeto(file)
    return 200, file.getvalue()


def test_each_object_comes_from_the_survey_that_covers_it(service, tmp_path):
    service.reply = like_hips2fits
    wanted = objects([100, 300, 100], [0, 0, 60])
    wanted["MajDiam"] = [99999.9, 21.3, 5]
    table = fetch_cutouts(wanted, tmp_path / "out", size=64)
    assert table["survey"].tolist() == ["iphas", "vphas"]
    assert [request["hips"] for request in service.requests] == [
        "CDS/P/IPHAS/DR2/halpha",
        "CDS/P/IPHAS/DR2/r",
        "CDS/P/VPHAS/DR4/Halpha",
        "CDS/P/VPHAS/DR4/r",
    ]
    for row, side, scale in zip(table, (64, 200), (0.333, 0.213), strict=True):
        header = fits.getheader(row["halpha"])
        assert (header["NAXIS1"], header["FILTER"]) == (side, "Halpha")
        assert header["CDELT2"] * 3600 == pytest.approx(scale)
        assert WCS(header).world_to_pixel(row["coord"]) == pytest.approx([(side - 1) / 2] * 2)
        assert fits.getval(row["r"], "FILTER") == "r"
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_blank_sky_is_left_out_and_not_asked_for_twice(service, tmp_path):
    service.reply = lambda request: like_hips2fits(
        request, np.nan if "IPHAS" in request["hips"] else 1
    )
    for _ in range(2):
        table = fetch_cutouts(objects([100, 35]), tmp_path / "out", size=32)
        assert table["survey"].tolist() == ["vphas"]
        assert len(service.requests) == 4


@pytest.mark.parametrize(
    "failure",
    [
        lambda request: (500, b'{"title": "Internal error"}'),
        lambda request: (502, b"<html>Bad gateway</html>"),
        lambda request: (200, b"<html>Maintenance</html>"),
        lambda request: (200, b""),
        lambda request: (200, like_hips2fits(request)[1][:4000]),
        lambda request: None,
    ],
)
def test_an_outage_stops_early_and_the_next_call_resumes(service, tmp_path, failure):
    wanted, folder = objects(np.arange(100, 110)), tmp_path / "out"
    service.reply = lambda r: like_hips2fits(r) if len(service.requests) <= 5 else failure(r)
    with pytest.raises(ServiceError, match="resume"):
        fetch_cutouts(wanted, folder, size=32)
    assert len(service.requests) == 8
    service.reply = like_hips2fits
    assert len(fetch_cutouts(wanted, folder, size=32)) == 10
    assert len(service.requests) == 8 + 15


def test_one_failure_stops_nothing_else(service, tmp_path):
    service.reply = lambda r: (500, b"") if len(service.requests) == 1 else like_hips2fits(r)
    with pytest.warns(NebulaWarning, match="1 of 3"):
        assert len(fetch_cutouts(objects([100, 101, 102]), tmp_path / "out", size=32)) == 2
