"""Balanced accuracy of every classifier on published spectra of H II regions and PNe.

    python benchmarks/realspec.py [--backends amortized nn dann bpt] [--seeds 5] [--detail]

The catalogues and their scorer are in $ASTRO_NEBULA_TEST_DATA/realspec. Seeds shuffle the rows
and draw the added noise; each figure is their mean, with the range where they differ.
"""

import argparse
import os
import runpy
import sys
from pathlib import Path

import numpy as np

from astro_nebula import classify

CASES = {"as published": (None, False), "S/N 10": (10, False), "even": (None, True)}


def scores(folder, backend, snr, even, seed, **options):
    scorer = runpy.run_path(str(folder / "realspec.py"))
    truth = scorer["load"](folder, seed)
    truth = scorer["even_out"](truth) if even else truth
    return scorer["score"](truth, classify(scorer["mix"](truth, snr, seed), backend, **options))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backends", nargs="+", default=["amortized", "nn", "dann", "bpt"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--detail", action="store_true", help="give each catalogue's recall")
    args = parser.parse_args()
    if "ASTRO_NEBULA_TEST_DATA" not in os.environ:
        print("Skipped: ASTRO_NEBULA_TEST_DATA does not name the folder of evaluation data.")
        sys.exit()
    folder = Path(os.environ["ASTRO_NEBULA_TEST_DATA"], "realspec")

    print(f"{'backend':<11}{'case':<14}{'H II':>6}{'PN':>7}  balanced")
    for backend in args.backends:
        for case, (snr, even) in CASES.items():
            runs = [scores(folder, backend, snr, even, s) for s in range(args.seeds if snr else 1)]
            hii, pn, both = ([run[key] for run in runs] for key in ("HII", "PN", "balanced"))
            spread = f" ({min(both):.3f} to {max(both):.3f})" if len(runs) > 1 else ""
            recalls = f"{np.mean(hii):6.3f}{np.mean(pn):7.3f}"
            print(f"{backend:<11}{case:<14}{recalls}  {np.mean(both):.3f}{spread}", flush=True)
            if args.detail:
                for name in runs[0]["recall"]:
                    print(f"    {name:<26}{np.mean([run['recall'][name] for run in runs]):.3f}")


if __name__ == "__main__":
    main()
