import numpy as np
import pytest
from astropy.table import Table, vstack
from hypothesis import given
from hypothesis import strategies as st

from astro_nebula import ClassifyFlag, classify, simulate_catalogue
from astro_nebula.classification.lines import PAPER_LINES

PROBABILITIES = ["p_hii", "p_pn", "p_snr"]


def probabilities(table, **options):
    result = classify(table, **options)
    return np.transpose([result[name] for name in PROBABILITIES])


def like(rows, oiii, nii, sii, seed=0):
    scatter = np.random.default_rng(seed).lognormal(0, 0.12, (3, rows))
    table = Table((scatter * np.c_[[oiii, nii, sii]]).T, names=("oiii5007", "nii6584", "sii_sum"))
    table["hb"], table["ha"] = 1.0, 2.86
    return table


def test_one_row_gets_the_broad_priors_and_a_few_nearly_do(catalogue):
    broad = probabilities(catalogue, priors="broad")
    for row in range(0, 60, 5):
        np.testing.assert_allclose(probabilities(catalogue[[row]]), broad[[row]], atol=1e-5)
        rows = slice(row, row + 4)
        np.testing.assert_allclose(probabilities(catalogue[rows]), broad[rows], atol=0.1)


def test_shares_are_found_at_each_depth(grids):
    deep = simulate_catalogue(3000, (0.9, 0.01, 0.09), 100, seed=1, grids=grids)
    shallow = simulate_catalogue(1000, (0.2, 0.7, 0.1), 4, seed=2, grids=grids)
    p_pn = probabilities(vstack([deep, shallow]))[:, 1]
    assert np.mean(p_pn[:3000]) == pytest.approx(0.01, abs=0.012)
    assert np.nanmean(p_pn[3000:]) == pytest.approx(0.7, abs=0.08)


def test_the_same_spectrum_is_judged_by_the_tables_own_hii_regions():
    doubtful, pne = like(1, 5.5, 0.2, 0.15), like(100, 12, 1, 0.1)
    among_dwarfs, among_discs = (
        probabilities(vstack([doubtful, pne, regions]))[0, 1]
        for regions in (like(900, 5, 0.12, 0.2), like(900, 0.5, 0.9, 0.5))
    )
    assert among_discs > 3 * among_dwarfs


def test_one_clear_member_of_a_class_is_found_in_a_large_table():
    table = vstack([like(1, 13, 1.5, 0.1), like(1, 2, 2.5, 2.8), like(5000, 0.8, 0.8, 0.5)])
    labels = classify(table)["label"]
    assert list(labels[:2]) == ["PN", "SNR"]
    assert np.mean(labels == "HII") > 0.99


@given(
    st.sampled_from(PAPER_LINES),
    st.floats(2, 8),
    st.sampled_from(["auto", "broad"]),
    st.integers(0, 1000),
)
def test_a_huge_error_is_as_good_as_a_blank(catalogue, line, power, priors, seed):
    rng = np.random.default_rng(seed)
    rows = rng.random(len(catalogue)) < rng.uniform(0.1, 0.9)
    blank, noisy = catalogue.copy(), catalogue.copy()
    blank[line][rows] *= np.nan
    error = 10**power * catalogue["hb"][rows]
    noisy[f"{line}_err"][rows] = error
    noisy[line][rows] += error * rng.uniform(-2.5, 2.5, rows.sum())
    expected = probabilities(blank, priors=priors)
    np.testing.assert_allclose(probabilities(noisy, priors=priors), expected, atol=0.03)


def test_the_answer_nears_a_blanks_as_the_error_grows():
    row = {"hb": 1, "ha": 2.86, "nii6584": 0.9, "sii_sum": 0.7, "oiii5007": 0.5}
    blank = probabilities(row | {"oiii5007": np.nan})
    for error, most in (3, 0.15), (10, 0.1), (14, 0.06), (100, 0), (1e4, 0):
        assert np.abs(probabilities(row | {"oiii5007_err": error}) - blank).max() <= most


def test_a_slow_shock_is_a_remnant_whose_decrement_may_be_no_dust():
    fluxes = {"hb": 1, "oiii5007": 0.05, "nii6584": 1.1, "sii_sum": 2.6, "oi6300": 1.0}
    result = classify(Table([fluxes | {"ha": 2.86}, fluxes | {"ha": 4.2}]))
    assert list(result["label"]) == ["SNR", "SNR"]
    assert list(result["flags"] & ClassifyFlag.EBV_UPPER_LIMIT != 0) == [False, True]
