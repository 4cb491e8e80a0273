"""Show that the detector learns from labelled frames, and that the paper's recipe trains.

    python benchmarks/fine_tune.py leak [--steps 150]
    python benchmarks/fine_tune.py paper [--steps 100]

`leak` fine-tunes the shipped weights on a camera that they were not made for: its continuum filter
is so narrow that 70% of the line gets in. `paper` trains Swin-T from ImageNet weights, which it
downloads. Both score nebulae that training never saw.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from astropy.table import Table

from astro_nebula import simulate_field, train_detector
from astro_nebula.detection.simulate import nebula_stamp
from astro_nebula.detection.training.frames import LabelledFrames


def example(seed, leak):
    """Return a pair of frames with one nebula, and its label."""
    rng = np.random.default_rng(seed)
    field = simulate_field((400, 400), seed=seed, nebulae=0)
    stamp, diameter = nebula_stamp(rng.uniform(15, 60), field.fwhm[0], seed=seed)
    x, y = rng.integers(80, 320, 2)
    light = np.zeros((800, 800), "f4")
    top, left = y + 200 - len(stamp) // 2, x + 200 - len(stamp) // 2
    light[top : top + len(stamp), left : left + len(stamp)] = stamp * rng.uniform(20, 200)
    light = light[200:600, 200:600]
    known = Table({"x": [x], "y": [y], "diameter_pix": [diameter]})
    return field.halpha + light, field.r + leak * light / field.star_scale, known


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("case", choices=["leak", "paper"])
    parser.add_argument("--steps", type=int)
    args = parser.parse_args()
    paper = args.case == "paper"
    frames = LabelledFrames((example(s, 0.07 if paper else 0.7) for s in range(100)), held_out=0.3)
    print(frames)
    settings = {"preset": "paper", "start": "imagenet", "batch": 2} if paper else {}
    with tempfile.TemporaryDirectory() as folder:
        for steps in (1, args.steps or 100) if paper else (0, args.steps or 150):
            output = Path(folder, f"{steps}.safetensors")
            weights = (
                train_detector(output, frames=frames, steps=steps, **settings) if steps else None
            )
            print(f"after {steps} steps: {frames.validate(weights)}")


if __name__ == "__main__":
    main()
