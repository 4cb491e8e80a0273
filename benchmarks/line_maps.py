"""How many of a simulated galaxy's nebulae `classify_regions` finds and labels rightly.

    python benchmarks/line_maps.py [--seeds 10] [--distance '9.8 Mpc'] [--depth 1] [--separation 1]
                                   [--real]

A nebula is found if a row lies within its radius, or one FWHM, of its centre; each row counts
once. With --real, the H II regions and PNe take published spectra from $ASTRO_NEBULA_TEST_DATA
in place of the models on which the classifier was trained.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack
from scipy.optimize import linear_sum_assignment

from astro_nebula import classify, classify_regions
from astro_nebula.classification.simulate import simulate_catalogue
from astro_nebula.maps import simulate_galaxy

LINES = ["hb", "ha", "oiii5007", "nii6584", "sii6717", "sii6731", "oi6300"]
CLASSES = ("HII", "PN", "SNR")


def match(truth, found, fwhm):
    """Return each nebula's row, or -1."""
    distance = np.hypot(*(np.subtract.outer(truth[k].data, found[k].data) for k in "xy"))
    near = distance <= np.maximum(truth["radius_pix"].data, fwhm)[:, None]
    nebulae, rows = linear_sum_assignment(np.where(near, distance, 1e6))
    index = np.full(len(truth), -1)
    index[nebulae] = np.where(near[nebulae, rows], rows, -1)
    return index


def published_spectra(seed):
    """Draw 96 H II regions and 40 PNe from the catalogues, and add 24 shock models."""
    rng, folder = (
        np.random.default_rng(seed),
        Path(os.environ["ASTRO_NEBULA_TEST_DATA"], "realspec"),
    )
    parts = [simulate_catalogue(24, (0, 0, 1), 1e6, rng)[["true_label", *LINES]].to_pandas()]
    for count, names in (
        (96, "bresolin2009_ngc300_hii sokal2016_hii garciarojas2006_hii"),
        (40, "magellanic_pn garciarojas2012_pn single_pn muse_integrated_pn"),
    ):
        rows = vstack([Table.read(folder / f"{n}.csv")[["label", *LINES]] for n in names.split()])
        rows = rows.to_pandas().rename(columns={"label": "true_label"})
        rows = rows.fillna({"ha": 2.86 * rows["hb"], "oi6300": 0.02 * rows["hb"]}).dropna()
        parts.append(rows.sample(count, replace=True, random_state=rng))
    spectra = vstack(
        [Table.from_pandas(part.astype(dict.fromkeys(LINES, float))) for part in parts]
    )
    return spectra[rng.permutation(len(spectra))]


def accuracy(arguments):
    results, extra = [], 0
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        spectra = published_spectra(seed) if arguments.real else None
        galaxy = simulate_galaxy(
            fwhm=arguments.fwhm,
            depth=arguments.depth,
            separation=arguments.separation,
            spectra=spectra,
            seed=seed,
        )
        found = classify_regions(
            galaxy.maps, arguments.backend, fwhm=arguments.fwhm, distance=arguments.distance
        ).table
        truth = galaxy.truth
        index = match(truth, found, arguments.fwhm)
        extra += len(found) - (index >= 0).sum()
        truth["found"] = index >= 0
        truth["right"] = truth["found"] & (found["label"][index] == truth["true_label"])
        truth["ideal"] = classify(truth, arguments.backend)["label"] == truth["true_label"]
        results.append(truth)
    results = vstack(results)
    print(f"{'class':6}{'number':>8}{'found':>8}{'and right':>11}{'right from true fluxes':>25}")
    for name in CLASSES:
        rows = results[results["true_label"] == name]
        found, right, ideal = (rows[column].mean() for column in ("found", "right", "ideal"))
        print(f"{name:6}{len(rows):8}{found:8.3f}{right:11.3f}{ideal:25.3f}")
    print(f"Rows that match no nebula: {extra / arguments.seeds:.1f} a galaxy")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--separation", type=float, default=1)
    parser.add_argument("--depth", type=float, default=1, help="divides the noise")
    parser.add_argument("--fwhm", type=float, default=3)
    parser.add_argument("--distance", help="such as '9.8 Mpc', at which the fluxes are realistic")
    parser.add_argument("--backend", default="amortized")
    parser.add_argument("--real", action="store_true", help="use published spectra")
    arguments = parser.parse_args()
    if arguments.real and "ASTRO_NEBULA_TEST_DATA" not in os.environ:
        print("Skipped: ASTRO_NEBULA_TEST_DATA does not name the folder of evaluation data.")
    else:
        accuracy(arguments)


if __name__ == "__main__":
    main()
