"""Count false detections on simulated CCDs that hold every mimic and no emitter.

    python benchmarks/false_alarms.py [--ccds 100] [--seed 1000] [--weights FILE]

Each CCD draws its own seeing (2 to 8 pixels), crowding, halos, diffuse gas and defects.
"""

import argparse

import numpy as np
from astropy.table import vstack
from scipy.stats import sem

from astro_nebula import DetectFlag, detect
from astro_nebula.detection.backends.swin import SwinDetector
from astro_nebula.detection.simulate import simulate_field

SHAPE = (4096, 2048)
CONDITIONS = {"fwhm": (2, 8), "crowding": (0.001, 0.3), "mimics": True}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ccds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--weights")
    args = parser.parse_args()
    detector = SwinDetector(args.weights)
    tables, stars = [], 0
    for seed in range(args.seed, args.seed + args.ccds):
        field = simulate_field(SHAPE, seed=seed, nebulae=0, points=0, **CONDITIONS)
        stars += field.stars
        found = detect(field.halpha, field.r, backend=detector, threshold=0.5)
        tables.append(found.table["kind", "score", "flags"])
        tables[-1]["ccd"] = np.full(len(found), seed - args.seed)
    false = vstack(tables, metadata_conflicts="silent")
    print(f"{args.ccds} CCDs, {stars} stars above 5σ; the default is {detector.default_threshold}")
    for threshold in sorted({0.5, 0.8, 0.9, 0.95, 0.98, 0.99, detector.default_threshold}):
        kept = false[false["score"] >= threshold]
        nebulae = kept[kept["kind"] == "nebula"]
        counts = np.bincount(nebulae["ccd"], minlength=args.ccds)
        flagged = np.count_nonzero(nebulae["flags"] & DetectFlag.BRIGHT_STAR)
        print(
            f"score ≥ {threshold:.2f}: {counts.mean():.2f} ± {sem(counts):.2f} false nebulae a CCD "
            f"({np.mean(counts == 0):.0%} of CCDs have none; {flagged} of {len(nebulae)} are by a "
            f"bright star), {1e4 * (len(kept) - len(nebulae)) / stars:.2f} false points in 10,000 "
            "stars"
        )


if __name__ == "__main__":
    main()
