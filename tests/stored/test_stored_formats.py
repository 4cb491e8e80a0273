"""What a release wrote must open in every later one. Never rewrite these files: add a folder.

``version1`` is from commit 2391053: two classifiers, and a reviewed survey of simulated frames.
"""

import shutil
from pathlib import Path

import pytest
from astropy.table import Table

from astro_nebula import classify, run_survey
from astro_nebula.review import merge_verdicts, reviewed_frames, write_review

VERDICTS = {"J201956.6+380007": "candidate", "J201956.7+380024": "", "J201959.7+380007": ""}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "version1", tmp_path / "version1")


@pytest.mark.parametrize(
    ("backend", "then"), [("amortized", [0.043, 0.8032, 0.1538]), ("nn", [0.0427, 0.2217, 0.7356])]
)
def test_weights_answer_as_they_did(stored, backend, then):
    lines = {"hb": 100, "ha": 300, "oiii5007": 420, "nii6584": 150, "sii_sum": 70, "oi6300": 8}
    result = classify(Table([lines]), backend, weights=stored / f"{backend}.safetensors")
    assert list(result["p_hii", "p_pn", "p_snr"][0]) == pytest.approx(then, abs=1e-3)


def test_a_survey_can_be_reviewed_and_learnt_from(stored):
    page = write_review(stored / "survey")
    assert len(list(page.parent.glob("cutouts/*.png"))) == 3
    catalogue = merge_verdicts(stored / "survey", stored / "verdicts.csv")
    assert dict(catalogue.iterrows("id", "verdict")) == VERDICTS | {"J201956.7+380024": "CCD issue"}
    [frame] = reviewed_frames(stored / "survey")
    assert sorted(frame.objects["label"]) == ["ignored", "negative", "positive"]


def test_ids_verdicts_and_matches_outlast_a_new_search(stored):
    options = {"backend": "segmentation", "workers": 1, "overwrite": True}
    catalogue = run_survey(stored / "frames", stored / "survey", **options)
    assert dict(catalogue.iterrows("id", "verdict")) == VERDICTS
    assert dict(catalogue.iterrows("id", "match_name"))["J201959.7+380007"] == "Abc 1"
