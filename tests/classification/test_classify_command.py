import numpy as np
import pytest
from astropy.table import Table
from matplotlib import pyplot as plt

from astro_nebula import plot_classes


@pytest.fixture
def source(textbook, tmp_path):
    textbook.rename_column("oiii5007", "green")
    textbook.rename_column("oiii5007_err", "green_sigma")
    textbook.write(tmp_path / "lines.csv")
    return tmp_path / "lines.csv"


GREEN = "--column", "oiii5007=green", "--column", "oiii5007_err=green_sigma"


@pytest.mark.parametrize(
    ("arguments", "key", "value"),
    [
        (["--priors", "HII=2, PN=1, SNR=1"], "priors", "HII=0.5,PN=0.25,SNR=0.25"),
        (["--priors", "2,1,1"], "priors", "HII=0.5,PN=0.25,SNR=0.25"),
        (["--priors", "estimate"], "estimated", "True"),
        (["--backend", "bpt", "--option", "sii-cut=0.5"], "sii_cut", "0.5"),
        (["--distance", "1 kpc", "--flux-unit", "1e-15 erg/(s cm2)"], "distance", "1 kpc"),
    ],
)
def test_options_reach_the_result(cli, source, arguments, key, value):
    output = source.with_name("out.ecsv")
    status, out, _ = cli("classify", source, "-o", output, *GREEN, *arguments)
    result = Table.read(output)
    assert (status, list(result["label"])) == (0, ["HII", "PN", "SNR"])
    assert "1 HII, 1 PN, 1 SNR" in out
    assert result.meta[key] == value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--backend", "nn"], "--column oiii5007=NAME"),
        (["--backend", "nonesuch"], "Choose from: amortized, bpt, dann"),
        (["--column", "green"], "LINE=NAME"),
        ([*GREEN, "--priors", "a,b,c"], "class shares"),
        ([*GREEN, "--backend", "bpt", "--option", "sii_cut=high"], "sii_cut"),
        ([*GREEN, "--option", "catalogue=1"], "--option"),
        ([*GREEN, "--weights", "nonesuch.safetensors"], "Cannot read weights"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(cli, source, arguments, message):
    status, _, err = cli("classify", source, "-o", source.with_name("out.ecsv"), *arguments)
    assert (status, err.count("\n")) == (2, 1)
    assert message in err
    assert list(source.parent.iterdir()) == [source]


def test_an_existing_output_is_kept(cli, source):
    before = source.read_bytes()
    status, _, err = cli("classify", source, "-o", source, *GREEN)
    assert (status, source.read_bytes()) == (2, before)
    assert "--overwrite" in err


def test_the_diagrams_show_each_row_at_its_ratios_where_it_has_the_lines(cli, tmp_path):
    lines = {"hb": [1.0], "ha": [2.86], "oiii5007": [10.0], "nii6584": [0.286], "sii_sum": [0.0286]}
    Table(lines).write(tmp_path / "in.csv")
    outputs = "-o", tmp_path / "out.csv", "-o", tmp_path / "out.png"
    assert cli("classify", tmp_path / "in.csv", *outputs)[0] == 0
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    figure = plot_classes(tmp_path / "out.csv")
    points = [axes.lines[0].get_xydata()[0] for axes in figure.axes]
    plt.close(figure)
    np.testing.assert_allclose(points, [[-1, 1], [-2, 1], [np.nan, 1]], atol=1e-4)
