"""Count false detections on simulated CCDs that hold every mimic and no emitter.

    python benchmarks/false_alarms.py [--ccds 100] [--seed 1000] [--weights FILE]

Each CCD draws its own seeing (2 to 8 pixels), crowding, halos, diffuse gas and defects.
"""

import argparse

import numpy as np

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
    scores, stars = {"nebula": [], "point": []}, 0
    for seed in range(args.seed, args.seed + args.ccds):
        field = simulate_field(SHAPE, seed=seed, nebulae=0, points=0, **CONDITIONS)
        stars += field.stars
        for found in detector.find(field.halpha, field.r, np.zeros(SHAPE, bool), threshold=0.5):
            scores[found.kind].append(found.score)
    print(f"{args.ccds} CCDs, {stars} stars above 5σ; the default is {detector.default_threshold}")
    for threshold in sorted({0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, detector.default_threshold}):
        nebulae, points = (np.sum(np.array(values) >= threshold) for values in scores.values())
        print(
            f"score ≥ {threshold:.2f}: {nebulae / args.ccds:.3f} false nebulae a CCD, "
            f"{1e4 * points / stars:.3f} false points in 10,000 stars"
        )


if __name__ == "__main__":
    main()
