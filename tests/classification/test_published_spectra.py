import runpy

import numpy as np
import pytest

from astro_nebula import classify
from astro_nebula.exceptions import InputError


@pytest.mark.parametrize(
    ("snr", "even", "floor"), [(None, False, 0.92), (None, True, 0.95), (10, False, 0.88)]
)
def test_accuracy_on_published_spectra(real_data, snr, even, floor):
    scorer = runpy.run_path(str(real_data / "realspec" / "realspec.py"))
    truth = scorer["load"](real_data / "realspec", 0)
    truth = scorer["even_out"](truth) if even else truth
    table = scorer["mix"](truth, snr, 0)
    score = {
        backend: scorer["score"](truth, classify(table, backend))["balanced"]
        for backend in ("amortized", "nn", "dann", "bpt")
    }
    assert score["amortized"] >= max(floor, score["bpt"])
    assert score["dann"] >= score["nn"] - 0.01


def test_a_file_without_balmer_columns(real_data):
    path = real_data / "realspec" / "raw" / "NGC300.dat"
    with pytest.raises(InputError, match="hb=100"):
        classify(path)
    assert np.sum(classify(path, columns={"hb": 100})["label"] == "HII") >= 26
