"""The share of plain emitters that is found, as more and more of them share a patch of sky.

    python benchmarks/crowds.py [--seeds 21 22 23 24] [--weights FILE]

The fields have no mimics, and every emitter is far above the noise. A patch is 384² pixels.
"""

import argparse

import numpy as np
from scipy.spatial import KDTree

from astro_nebula import detect, simulate_field

PATCHES = 9
KINDS = {
    "point": lambda count: {"nebulae": 0, "points": count, "brightness": (15, 60)},
    "nebula": lambda count: {"nebulae": count, "diameter": (8, 24), "brightness": (5, 60)},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23, 24])
    parser.add_argument("--weights")
    args = parser.parse_args()
    for kind, emitters in KINDS.items():
        for a_patch in (1, 5, 15, 30, 60):
            hits = []
            for seed in args.seeds:
                field = simulate_field((1152, 1152), seed=seed, **emitters(PATCHES * a_patch))
                found = detect(field.halpha, field.r, weights=args.weights)
                truth = np.c_[field.truth["x"], field.truth["y"]][field.truth["kind"] == kind]
                hits.extend(KDTree(np.c_[found["x"], found["y"]]).query(truth)[0] < 4)
            density = len(hits) / PATCHES / len(args.seeds)
            print(f"{kind:7}{density:5.1f} a patch: {np.mean(hits):.2f} of {len(hits)}", flush=True)


if __name__ == "__main__":
    main()
