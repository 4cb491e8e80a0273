import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table

from astro_nebula.detection.pair import load_pair
from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.review import merge_verdicts, reviewed_frames
from astro_nebula.survey.verdicts import iso_times, read_verdicts
from astro_nebula.tables import read_table


def verdicts_in(out):
    return [text or "" for text in read_table(out / "catalogue.ecsv")["verdict"].tolist()]


def test_verdicts_reach_the_catalogue_and_outlast_a_rerun(cli, run, plain, frames, out):
    a, b = plain[2]["id"][:2]
    file = out / "verdicts.csv"
    text = f"\ufeffMy notes;;\r\nID;Verdict;Note\r\n{a};Candidate;ring\r\n;;\r\n{b};ccd_issue;\r\n"
    file.write_bytes(text.encode())
    status, said, _ = cli("review", out, "--verdicts", file)
    assert (status, "2 of" in said) == (0, True)
    assert verdicts_in(out)[:3] == ["candidate", "CCD issue", ""]
    assert file.read_bytes() == text.encode()
    assert run(frames, out)["verdict"][:3].tolist() == ["candidate", "CCD issue", ""]


def test_the_newest_verdict_stands(plain, out):
    def on(day, verdict):
        time = f"2026-01-{day:02}T12:00:00.000Z"
        return Table({"id": plain[2]["id"][:1], "verdict": [verdict], "time": [time]})

    merge_verdicts(out, on(2, "star"))
    with pytest.warns(NebulaWarning, match="newer ones"):
        assert merge_verdicts(out, on(1, "spike"))["verdict"][0] == "star"
    assert merge_verdicts(out, on(2, "moving"))["verdict"][0] == "moving"
    assert merge_verdicts(out, on(3, ""))["verdict"][0] == ""


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"verdict": ["comet"]}, "is 'comet'. Choose from: candidate"),
        ({"verdict": ["?"]}, r"is '\?'. Choose from"),
        ({"verdict": ["candidate?"]}, r"is 'candidate\?'. Choose from"),
        ({"class": ["star"]}, "columns id and verdict"),
        ({"verdict": ["star"], "format": [2]}, "newer astro_nebula"),
        ({"verdict": ["star"], "id": ["J000000.0+000000"]}, "this survey's review page"),
    ],
)
def test_bad_verdicts_change_nothing(plain, out, columns, message):
    with pytest.raises(InputError, match=message):
        merge_verdicts(out, Table({"id": plain[2]["id"][:1], **columns}))
    assert not any(verdicts_in(out))


def test_training_labels(plain, out):
    with pytest.raises(InputError, match="no verdicts"):
        reviewed_frames(out)
    catalogue = plain[2]
    verdicts = ["candidate", "spike", "very faint", *["very faint"] * (len(catalogue) - 4), ""]
    merge_verdicts(out, Table({"id": catalogue["id"], "verdict": verdicts}))
    expected = {catalogue["id"][0]: "positive", catalogue["id"][1]: "negative"}
    reviewed = reviewed_frames(out)
    labels = np.concatenate([frame.objects["label"] for frame in reviewed])
    assert sum(labels == "positive") == catalogue["n_detected"][0]
    assert "ignored" in labels
    for frame in reviewed:
        objects = frame.objects
        assert objects["label"].tolist() == [expected.get(i, "ignored") for i in objects["id"]]
        assert set(objects["label"]) != {"ignored"}
        sky = load_pair(frame.halpha, frame.r).wcs.pixel_to_world(objects["x"], objects["y"])
        assert all(sky.separation(objects["coord"]) < 0.01 * u.arcsec)
        assert u.allclose(objects["diameter"], objects["diameter_pix"] * 0.333 * u.arcsec)


def test_only_a_finished_survey_can_be_reviewed(cli, tmp_path):
    status, _, err = cli("review", tmp_path)
    assert status == 2
    assert "no finished survey" in err


@pytest.mark.parametrize(
    "times",
    [
        ("2027-01-02 15:04", "2027-01-13 09:00:00"),
        ("02/01/2027 15:04", "13/01/2027 09:00"),
        ("1/2/2027 3:04 PM", "1/13/27 9:00 AM"),
        ("02.01.2027 15:04", "2027-01-13T10:00+01:00"),
        ("2 Jan 2027 15:04", "January 13, 2027 9:00"),
    ],
)
def test_times_as_a_spreadsheet_respells_them(times):
    read = read_verdicts(Table({"id": ["a", "b"], "verdict": ["star"] * 2, "time": times}))
    assert iso_times(read) == ["2027-01-02T15:04:00.000Z", "2027-01-13T09:00:00.000Z"]


@pytest.mark.parametrize(
    ("time", "cause"), [("01/02/2027 15:04", "its day or its month first"), ("soon", "is no time")]
)
def test_an_unclear_time_cannot_overrule_other_verdicts(time, cause):
    with pytest.raises(InputError, match=f"verdict on a, .*{cause}"):
        read_verdicts(Table({"id": ["a"], "verdict": ["star"], "time": [time]}))
