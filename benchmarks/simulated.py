"""Precision, recall, calibration and flagging, on simulated observations of held-out models.

    python benchmarks/simulated.py [--weights DIR] [--steps 60000] [--seed 0] [--backends ...]

The shipped weights have seen every packaged model, so this trains their recipe four times, each
without a quarter of the models, and pools its answers for those quarters: a few models of the
sparse grids decide any one quarter's figures. --weights keeps the networks for the next run. With
$ASTRO_NEBULA_TEST_DATA it also adds held-out slow shocks to the published spectra.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import realspec_scorer as scorer
from astropy.table import Table, vstack
from realspec import scores, spell

from astro_nebula import ClassifyFlag, classify, select, simulate_catalogue, train_classifier
from astro_nebula.classes import CLASSES
from astro_nebula.classification import load_grids
from astro_nebula.classification.lines import PAPER_LINES
from astro_nebula.classification.population import packaged_tables
from astro_nebula.classification.simulate import observe, vary
from astro_nebula.classification.training import DEFAULT_STEPS

SHARES = 0.805, 0.015, 0.18  # of the paper's sample
FOLDS, ROWS = 4, 40_000


def split_tables(seed, fold):
    """Return each class's tables of models for training, and those for testing."""
    rng, train, test = np.random.default_rng(seed), {}, {}
    for name in CLASSES:
        for table in packaged_tables(name):
            groups = rng.permutation(np.unique(table["group"]))
            held = np.isin(table["group"], groups[fold::FOLDS])
            train.setdefault(name, []).append(table[~held])
            test.setdefault(name, []).append(table[held])
    return train, test


def calibration_error(result, bins=15):
    """Return the mean gap between the chosen class's probability and how often it is right."""
    result = result[result["label"] != "unknown"]
    confidence = np.max([result[name] for name in ("p_hii", "p_pn", "p_snr")], axis=0)
    gap = confidence - (result["label"] == result["true_label"])
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    return np.abs(np.bincount(which, gap)).sum() / len(result)


def with_noise(flux, snr, rng):
    """Return models as they are, with noise of Hβ / `snr` on the paper's lines."""
    table = Table()
    for line in PAPER_LINES:
        table[line] = flux[line] + rng.normal(size=len(flux[line])) / snr
        table[f"{line}_err"] = 1 / snr
    return table


def any_catalogue(grids, rng):
    """Return observations with every kind of depth, gap and limit."""
    models = grids.sample(ROWS, SHARES, rng)
    table = Table({"true_label": np.array(grids.classes)[models.label]})
    parts = observe(vary(models, grids, rng), rng)
    for suffix, part in zip(("", "_err", "_limit"), parts, strict=True):
        table.update({line + suffix: values for line, values in part.items()})
    return table


def classified(test, options, rng):
    """Return each backend's answers for each table, with the rows that `select` takes."""
    tables = {
        f"S/N {snr}": simulate_catalogue(ROWS, SHARES, snr, seed=rng, grids=test)
        for snr in (100, 10, 3)
    }
    tables["any catalogue"] = any_catalogue(test, rng)
    results = {}
    for (backend, settings), (name, table) in product(options.items(), tables.items()):
        result = results[backend, name] = classify(table, backend, **settings)
        result["row"] = np.arange(ROWS)
        for label in () if backend == "bpt" else ("PN", "SNR"):
            result[label] = np.isin(result["row"], select(result, label, 0.95)["row"])
    return results


def describe(folds):
    result = vstack(folds, metadata_conflicts="silent")
    cells = [spell(scores(result["label"], result["true_label"], c)) for c in CLASSES]
    cells.append(f"{calibration_error(result):.3f}")
    for label in sorted({"PN", "SNR"} & set(result.colnames)):
        pooled, *each = (np.mean(r["true_label"][r[label]] == label) for r in (result, *folds))
        cells.append(f"{label} {pooled:.3f} ({min(each):.3f} to {max(each):.3f})")
    return "  ".join(cells)


def flagged(test, weights, rng):
    """Yield the shares of several tables that are flagged as unlike the models."""
    tables = {
        "nebulae": simulate_catalogue(ROWS, SHARES, 100, seed=rng, grids=test),
        "AGN models": with_noise(load_grids({"AGN": "packaged"}).sample(5000).flux, 50, rng),
    }
    for factor in 10, 100:
        typos, wrong = tables["nebulae"].copy(), rng.choice(PAPER_LINES, ROWS)
        for line in PAPER_LINES:
            typos[line][wrong == line] *= factor
        tables[f"rows with one line {factor} times too bright"] = typos
    for name, table in tables.items():
        flags = classify(table, weights=weights)["flags"]
        yield f"Flagged {name}", [np.mean(flags & ClassifyFlag.UNLIKE_MODELS != 0)]


def shocks(fast, slow, weights, rng):
    """Yield the recall of shocks by themselves, and their scores among real spectra."""
    sulphur = (slow["sii6717"] + slow["sii6731"]) / slow["ha"] > 0.4
    slow = slow[
        sulphur & (slow["shock_velocity_kms"] >= 50) & (slow["final_temperature_K"] <= 6000)
    ]
    for name, models in ("fast", fast), ("slow", slow):
        models["hb"] = 1.0
        table = with_noise(models[rng.integers(len(models), size=2000)], 10, rng)
        found = classify(table, weights=weights, priors="broad")["label"] == "SNR"
        yield f"Recall of {name} shocks at S/N 10, each row for itself", [found.mean()]
    if "ASTRO_NEBULA_TEST_DATA" not in os.environ:
        return
    truth = scorer.load(Path(os.environ["ASTRO_NEBULA_TEST_DATA"], "realspec"), 0)
    # Few of the published rows have [O I], so it can betray the shocks. They are tried without too.
    for count, columns, seed in product((300, 15), ({}, {"oi6300": None}), range(100, 105)):
        added = with_noise(slow[rng.integers(len(slow), size=count)], 10, rng)
        table = vstack([scorer.mix(truth.copy(), 10, seed), added])
        labels = classify(table, weights=weights, columns=columns)["label"]
        figures = scores(labels, np.append(truth["label"], ["SNR"] * count), "SNR")
        yield f"{count} slow shocks among real rows {columns or ''}", figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backends", nargs="*", default=["dann", "bpt"], help="beside amortized")
    args = parser.parse_args()
    rng, results, figures = np.random.default_rng(args.seed), defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for fold in range(FOLDS):
            train, test = split_tables(args.seed, fold)
            weights = Path(args.weights or folder, f"{args.seed}-{fold}.safetensors")
            if not weights.exists():
                train_classifier(weights, train | {"DIG": "packaged"}, steps=args.steps)
            known = {"amortized": {"weights": weights}, "dann": {"grids": train}, "bpt": {}}
            options = {name: known[name] for name in ("amortized", *args.backends)}
            grids = load_grids(test)
            for key, result in classified(grids, options, rng).items():
                results[key].append(result)
            for name, values in *flagged(grids, weights, rng), *shocks(*test["SNR"], weights, rng):
                figures[name].append(values)
    print("Precision/recall/F1 of H II, PN and SNR; calibration error; true purity at 0.95")
    for (backend, name), folds in results.items():
        print(f"{backend:10}{name:14}{describe(folds)}")
    for name, runs in figures.items():
        print(f"{name}: {spell(np.mean(runs, 0))}, at least {spell(np.min(runs, 0))}")


if __name__ == "__main__":
    main()
