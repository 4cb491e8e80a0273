import numpy as np
import pytest
from astropy.table import Table

from astro_nebula import classify
from astro_nebula.classification.flags import ClassifyFlag
from astro_nebula.tables import read_table


@pytest.fixture
def table():
    lines = {"hb": 100, "ha": 286, "oiii5007": 70, "nii6584": 80, "sii_sum": 50, "oi6300": 2}
    errors = {f"{line}_err": 1 for line in lines}
    return Table({name: np.full(3, value, float) for name, value in (lines | errors).items()})


def test_a_sentinel_and_a_failed_fit_flag_their_rows(table):
    table["oi6300"][1], table["sii_sum_err"][2] = -999, 0
    assert (classify(table)["flags"] & ClassifyFlag.UNMEASURED_LINE != 0).tolist() == [0, 1, 1]


def test_corrected_rows_survive_rounding_and_are_not_corrected_again(table):
    table["ha"], table["EBV"] = [286, 285.9, 280], 0.5
    result = classify(table)
    assert list(result["label"]) == ["HII"] * 3
    np.testing.assert_allclose(result["ebv"].value, 0, atol=1e-5)
    assert result["flags"][2] & ClassifyFlag.LOW_BALMER_DECREMENT
    assert "Balmer" in result.meta["dust"]


def test_a_real_file_without_balmer_lines_needs_hbeta_stated(real_data, tmp_path, cli):
    arguments = ["classify", real_data / "realspec/raw/NGC300.dat", "-o", tmp_path / "out.fits"]
    status, _, err = cli(*arguments)
    assert (status, "--column hb=100" in err) == (2, True)
    assert cli(*arguments, "--column", "hb=100")[0] == 0
    labels = read_table(tmp_path / "out.fits")["label"]
    assert len(labels) == 28
    assert np.mean(labels == "HII") > 0.9
