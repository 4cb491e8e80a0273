import numpy as np
import pytest
from astropy.table import Table

from astro_nebula import classify, train_classifier
from astro_nebula.classification.grids import load_grids, split_by_model
from astro_nebula.exceptions import InputError, NebulaWarning, OutputExistsError


def toy_grid(oiii, nii, rows=60, seed=0):
    """Models around one spectrum, in absolute units and under 3MdB's names."""
    rng = np.random.default_rng(seed)
    ratios = {"O__3_500684A": oiii, "N__2_658345A": nii, "S__2_671644A": 0.3}
    ratios |= {"S__2_673082A": 0.2, "O__1_630030A": 0.05}
    table = Table({name: 1e35 * x * rng.lognormal(0, 0.2, rows) for name, x in ratios.items()})
    table["H__1_486133A"], table["H__1_656281A"] = 1e35, 2.86e35
    return table


@pytest.fixture
def toys():
    return {"WR": toy_grid(8, 0.2), "DIG": toy_grid(0.3, 2)}


def test_the_split_is_by_model(grids):
    parts = split_by_model(grids)
    groups = [set(part.group) for part in parts]
    assert sum(map(len, parts)) == len(grids)
    assert sum(map(len, groups)) == len(set(grids.group))
    pne = [len(set(part.group[part.label == 1])) for part in parts]
    assert pne == pytest.approx(114 * np.array([0.55, 0.2, 0.25]), abs=1)


def test_rows_are_drawn_by_their_weights():
    grid = Table({"oiii5007": [1.0, 2.0, 3.0], "weight": [3, 1, 0]})
    drawn = load_grids({"A": grid}).sample(4000).flux["oiii5007"]
    assert set(drawn) == {1, 2}
    assert np.mean(drawn == 1) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("backend", ["amortized", "nn"])
def test_own_classes_are_trained_saved_and_used(toys, tmp_path, backend):
    path = train_classifier(tmp_path / "w.safetensors", toys, backend=backend, steps=200)
    for name, table in {"WR": toy_grid(8, 0.2, seed=1), "DIG": toy_grid(0.3, 2, seed=1)}.items():
        result = classify(table, backend, weights=path)
        assert set(result["label"]) == {name}
        assert {"p_wr", "p_dig"} <= set(result.colnames)
    assert result.meta["weights"] != classify(table, backend).meta["weights"]
    with pytest.raises(OutputExistsError):
        train_classifier(path, toys)


def test_dann_adapts_own_classes(toys):
    assert set(classify(toy_grid(0.4, 3), "dann", grids=toys)["label"]) == {"DIG"}


def test_training_repeats_with_its_seed(toys, tmp_path):
    files = [
        train_classifier(tmp_path / name, toys, steps=5, seed=seed).read_bytes()
        for name, seed in [("a", 0), ("b", 0), ("c", 1)]
    ]
    assert files[0] == files[1] != files[2]


def test_incomplete_models_are_left_out_with_a_warning(toys):
    toys["WR"]["O__1_630030A"][:2] = np.nan
    with pytest.warns(NebulaWarning, match="Left out 2 rows"):
        assert len(load_grids(toys)) == 118


@pytest.mark.parametrize(
    ("grids", "message"),
    [
        ({"A": toy_grid(1, 1)}, "two classes"),
        ({"A": toy_grid(1, 1), "a": toy_grid(2, 2)}, "class names"),
        ({"A": toy_grid(1, 1), "B": "packaged"}, "No grid of 'B'"),
        ({"A": toy_grid(1, 1), "B": Table({"x": [1]})}, "no line fluxes"),
        ({"A": toy_grid(1, 1), "B": Table({"heii4686": [1]})}, "in common"),
        ({"A": toy_grid(1, 1), "B": Table({"oiii5007": [1] * 9})}, "need nii6584"),
        ({"A": toy_grid(1, 1), "B": toy_grid(2, 2, rows=1)}, "too few"),
    ],
)
def test_unusable_grids_are_refused(tmp_path, grids, message):
    with pytest.raises(InputError, match=message):
        train_classifier(tmp_path / "w.safetensors", grids, backend="nn")
    assert not list(tmp_path.iterdir())


def test_train_and_classify_commands(cli, toys, tmp_path):
    grid, weights, output = (tmp_path / name for name in ("wr.csv", "w.safetensors", "out.ecsv"))
    toys["WR"].write(grid)
    grids = "--grid", f"WR={grid}", "--grid", "SNR=packaged"
    assert cli("train", "classifier", "-o", weights, *grids, "--steps", 200)[0] == 0
    status, out, _ = cli("classify", grid, "-o", output, "--weights", weights)
    assert status == 0
    assert "60 WR" in out


def test_a_grid_s_weights_and_groups_are_read_in_any_letter_case():
    grid = Table({"oiii5007": [1.0, 2, 3, 4], "WEIGHT": [1, 1, 2, 4], "Group": ["a", "a", "", ""]})
    grids = load_grids({"A": grid})
    assert grids.weight.tolist() == [0.125, 0.125, 0.25, 0.5]
    assert grids.group.tolist() == [0, 0, 1, 2]


def test_a_blank_weight_does_not_drop_its_model():
    grid = Table({"oiii5007": [1.0, 2], "weight": np.ma.array([1.0, 1], mask=[0, 1])})
    with pytest.raises(InputError, match="Row 2 of a grid"):
        load_grids({"A": grid})
