import re

import numpy as np
import pytest
from astropy import units as u
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import label
from torch import tensor
from torchvision.ops import box_iou

from astro_nebula import completeness, detect
from astro_nebula.detection.evaluation import evaluate, square_iou
from astro_nebula.detection.pair import load_pair
from astro_nebula.detection.truth import read_truth
from astro_nebula.exceptions import InputError
from astro_nebula.tables import read_table

squares = st.tuples(st.floats(0, 50), st.floats(0, 50), st.floats(1, 60))


@pytest.fixture(scope="module")
def pair(frames):
    return load_pair(*frames)


def table_of(*rows):
    return Table(rows=rows, names=("x", "y", "diameter_pix", "kind")[: len(rows[0])])


@given(st.lists(squares, min_size=2, max_size=5))
def test_overlap_agrees_with_torchvision(rows):
    rows = np.array(rows)
    boxes = tensor(np.hstack([rows[:, :2] - rows[:, 2:] / 2, rows[:, :2] + rows[:, 2:] / 2]))
    assert_allclose(square_iou(rows[0], rows), box_iou(boxes, boxes)[0], atol=1e-9)


def test_a_worked_example(pair, fixed):
    truth = table_of(
        *[(x, 50, 30, "nebula") for x in (40, 100, 160, 220)],
        (40, 200, 7, "point"),
        (150, 200, 60, "ignored"),
    )
    claims = [
        (40, 50, 30, "nebula", 0.9),  # right
        (41, 50, 30, "nebula", 0.8),  # a repeat
        (160, 50, 44, "nebula", 0.7),  # too large
        (100, 59, 30, "nebula", 0.6),  # right
        (220, 50, 30, "nebula", 0.2),  # right, but below the threshold
        (41, 200, 12, "nebula", 0.95),  # the rest do not count
        (160, 210, 15, "nebula", 0.95),
        (90, 120, 6, "point", 0.95),
    ]
    result = evaluate(detect(pair, backend=fixed(claims), threshold=0), truth)
    assert result.ap50 == pytest.approx((1 + 3 / 5 + 3 / 5) / 4)
    assert (result.recall, result.precision) == (0.5, 0.5)
    assert list(result.misses["x"]) == [160, 220]
    assert list(result.false_detections["x"]) == [41, 160]


def test_figures_are_not_claimed_below_the_search_s_threshold(pair, fixed):
    found = detect(pair, backend=fixed([]), threshold=0.8)
    assert evaluate(found, table_of((50, 50, 30))).threshold == 0.8


def test_frames_are_matched_apart_and_ranked_together(pair, fixed):
    truths = [table_of((50, 50, 30)), table_of((150, 50, 30))]
    found = [detect(pair, backend=fixed([(50, 50, 30, "nebula", score)])) for score in (0.6, 0.9)]
    result = evaluate(iter(found), truths)
    assert result.ap50 == 0.25
    assert list(result.false_detections["frame"]) == [1]
    for wrong in truths[:1], truths * 2:
        with pytest.raises(InputError, match="one for each"):
            evaluate(found, wrong)


def test_nothing_found_scores_zero_and_nothing_known_is_refused(pair, fixed):
    nothing = detect(pair, backend=fixed([]))
    result = evaluate(nothing, table_of((50, 50, 30)))
    assert (result.ap50, result.recall) == (0, 0)
    with pytest.raises(InputError, match="No known nebula"):
        evaluate(nothing, table_of((500, 50, 30)))


def test_truth_from_a_hash_export(pair, sky, tmp_path):
    coords = sky.wcs.pixel_to_world([150, 60, 30, 200, 900], [100, 190, 30, 200, 100])
    export = Table(
        {
            "DRAJ2000": [*coords.ra.deg, 100.0],
            "DDECJ2000": [*coords.dec.deg, 5.0],
            "MajDiam": [16, 1, 99999.9, 30, 16, 16],
            "PNstat": ["T", "L", "T", "HII", "T", "T"],
        }
    )
    export.write(tmp_path / "hash.csv")
    truth = read_truth(tmp_path / "hash.csv", pair)
    assert list(truth["kind"]) == ["nebula", "point", "ignored", "ignored"]
    assert_allclose(list(truth[0])[:3], [150, 100, 40], atol=1e-3)
    assert np.isfinite(truth["diameter_pix"]).all()


def test_truth_from_regions_of_every_shape(pair, sky, tmp_path):
    centre = sky.wcs.pixel_to_world(150, 100).to_string(precision=8).replace(" ", ",")
    shapes = f"""image
        circle(11,21,15)
        ellipse(51,61,20,10,90)
        box(101,101,30,30,45)
        polygon(1,1,41,1,41,21)
        annulus(71,71,5,12)
        point(31,31)
        line(1,1,5,5)
        text(9,9) text={{a note}}
        icrs
        circle({centre},8")
        circle(100,5,8")"""
    (tmp_path / "a.reg").write_text(shapes)
    truth = read_truth(tmp_path / "a.reg", pair)
    assert list(truth["kind"]) == ["nebula"] * 5 + ["point", "nebula"]
    expected = [
        (10, 20, 30),
        (50, 60, 40),
        (100, 100, 42.43),
        (20, 10, 40),
        (70, 70, 24),
        (150, 100, 40),
    ]
    assert_allclose(
        [list(row)[:3] for row in truth if row["kind"] == "nebula"], expected, atol=0.01
    )


def test_a_kind_in_the_user_s_own_words_does_not_drop_the_row(pair):
    rows = [(50, 50, 30, kind) for kind in ("PN", "Nebula", "point", "Ignored")]
    assert list(read_truth(table_of(*rows), pair)["kind"]) == ["nebula"] * 2 + ["point", "ignored"]


def test_truth_that_cannot_be_placed_is_refused(frames, pair):
    with pytest.raises(InputError, match="has no WCS"):
        read_truth(Table({"ra": [280], "dec": [-5]}), load_pair(frames[0][0], frames[1][0]))
    with pytest.raises(InputError, match="x, y and diameter_pix"):
        read_truth(Table({"x": [1], "y": [1]}), pair)


def test_the_evaluate_command(cli, files, tmp_path):
    table_of((150, 100, 43), (50, 50, 30)).write(tmp_path / "truth.csv")
    options = "--truth", tmp_path / "truth.csv", "--backend", "segmentation", "-o", tmp_path / "out"
    status, out, err = cli("evaluate", *files, *files, *options)
    assert (status, err) == (0, "")
    assert "AP50 0.500 on 4 nebulae" in out
    assert len(list((tmp_path / "out").iterdir())) == 5
    assert "exists" in cli("evaluate", *files, *options)[2]
    assert "in pairs" in cli("evaluate", files[0], *options)[2]


def test_bright_nebulae_are_recovered_and_invisible_ones_are_not(make_sky):
    sky = make_sky(discs=(), n_stars=60)
    pair = load_pair(sky.halpha(), sky.r())
    before = pair.halpha.copy()
    settings = {"diameters": [8, 16] * u.arcsec, "brightness": [0.01, 30], "repeats": 6}
    result = completeness(pair, backend="segmentation", **settings)
    table = result.table
    assert_allclose(table["diameter_pix"], [20, 20, 40, 40])
    assert (table["completeness"][::2] == 0).all()
    assert (table["completeness"][1::2] > 0.8).all()
    assert (
        (table["lower"] <= table["completeness"] + 1e-9) & (table["upper"] > table["lower"])
    ).all()
    assert len(result.planted) == table["planted"].sum() == 24
    assert_array_equal(pair.halpha, before)
    assert_array_equal(
        completeness(pair, backend="segmentation", **settings).planted, result.planted
    )


def test_a_planted_nebula_has_the_stated_surface_brightness(make_sky):
    class Spy:
        default_threshold, weights_digest = 0.5, ""

        def find(self, halpha, r, mask, *, threshold):
            self.frames = halpha, r
            return []

    sky, spy = make_sky(discs=()), Spy()
    pair = load_pair(sky.halpha(), sky.r())
    brightness = [500] * u.ct / u.arcsec**2
    result = completeness(pair, backend=spy, diameters=[60], brightness=brightness, repeats=1)
    assert u.allclose(result.table["surface_brightness"], brightness)
    added, added_to_r = spy.frames[0] - pair.halpha, spy.frames[1] - pair.r
    assert added[added > 0.1 * added.max()].mean() == pytest.approx(500 * 0.16, rel=0.3)
    assert added_to_r.sum() / added.sum() == pytest.approx(3 * 0.07, rel=0.05)


def test_what_the_frame_already_holds_is_not_counted_as_recovered(pair, fixed):
    everywhere = fixed([(x, 128, 100, "nebula", 1) for x in (70, 128, 186)])
    result = completeness(pair, backend=everywhere, diameters=[90], brightness=[1], repeats=4)
    assert result.table["recovered"][0] == 0


@pytest.mark.parametrize(
    "option",
    [
        {"diameters": [900]},
        {"diameters": []},
        {"brightness": [-1]},
        {"brightness": 3 * u.m},
        {"repeats": 0},
    ],
    ids=str,
)
def test_senseless_plantings_are_refused(option, pair, fixed):
    with pytest.raises(InputError, match=next(iter(option))):
        completeness(pair, backend=fixed([]), **option)


def test_the_completeness_command(cli, files, tmp_path):
    options = "--backend", "segmentation", "--diameters", "20", "--brightness", "0.01,20"
    outputs = "-o", tmp_path / "a.ecsv", "-o", tmp_path / "a.png"
    status, out, err = cli("completeness", *files, *options, "--repeats", 3, *outputs)
    assert (status, err) == (0, "")
    assert re.search(r"20 pixels +0.00 +(0.67|1.00)", out)
    assert read_table(tmp_path / "a.ecsv").meta["backend"] == "segmentation"
    assert (tmp_path / "a.png").exists()


@pytest.mark.parametrize(
    ("column", "values", "kinds"),
    [
        ("Label", ["positive", "Negative", "ignored"], ["nebula", "negative", "ignored"]),
        ("verdict", ["Candidate", "spike", ""], ["nebula", "negative", "ignored"]),
        ("verdict", ["", "", ""], ["nebula"] * 3),
        ("label", [1, 2, 3], ["nebula"] * 3),  # As in a photutils catalogue.
    ],
)
def test_what_was_judged_a_mimic_is_no_known_nebula(pair, tmp_path, column, values, kinds):
    table = Table({"X": [50] * 3, "Y": [50] * 3, "Diameter (pix)": [30] * 3, column: values})
    table.write(tmp_path / "known.csv")
    assert list(read_truth(tmp_path / "known.csv", pair)["kind"]) == kinds


def test_a_bad_position_is_refused_though_there_are_pixels_too(pair):
    table = Table({"ra": ["soon"], "dec": [-5], "x": [50], "y": [50], "diameter_pix": [30]})
    with pytest.raises(InputError, match="Row 1 has ra"):
        read_truth(table, pair)


def test_small_nebulae_are_planted_alone_and_not_in_a_crowd():
    class Counter:
        default_threshold, weights_digest, most = 0.5, "", 0

        def find(self, halpha, r, mask, *, threshold):
            self.most = max(self.most, label(halpha > 30)[1])
            return []

    halpha, r = np.random.default_rng(0).normal(size=(2, 384, 384))
    counter = Counter()
    completeness(halpha, r, backend=counter, diameters=[6], brightness=[1000], repeats=12)
    assert 1 <= counter.most <= 4
