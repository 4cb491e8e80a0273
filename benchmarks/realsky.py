"""Score the detectors on real nebulae planted in real star fields.

python benchmarks/realsky.py [--seeds 11 12 13] [--weights FILE] [--dtype float32]
"""

import argparse
import os
import runpy
import tempfile
from pathlib import Path

from astropy.table import Table, vstack

from astro_nebula import detect
from astro_nebula.detection.api import create_detector

LOWEST_SCORE = 0.01  # AP needs the whole curve


def nebulae_in(scenes, detector):
    found = []
    for path in sorted(scenes.glob("*_ha.fits")):
        r = path.with_name(path.name.replace("_ha", "_r"))
        table = detect(path, r, backend=detector, threshold=LOWEST_SCORE).table
        table = table[table["kind"] == "nebula"]
        columns = {name: table[name].value for name in ("x", "y", "score")}
        columns |= {
            "diameter": table["diameter_pix"].value,
            "scene": [int(path.name[:3])] * len(table),
        }
        found += [Table(columns)] if len(table) else []
    return vstack(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--backends", nargs="+", default=["swin", "segmentation"])
    parser.add_argument("--weights")
    parser.add_argument("--dtype")
    parser.add_argument("--threshold", type=float, help="by default, the backend's")
    args = parser.parse_args()
    source = Path(os.environ["ASTRO_NEBULA_TEST_DATA"], "realsky")
    scorer = runpy.run_path(str(source / "realsky.py"))
    options = {"swin": {"weights": args.weights, "dtype": args.dtype}}
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as folder:
            scorer["render"](Path(folder), source, 300, seed)
            truth = Table.read(Path(folder, "truth.csv"))
            for name in args.backends:
                detector = create_detector(name, **options.get(name, {}))
                found = nebulae_in(Path(folder), detector)
                print(
                    f"seed {seed}, {name}:",
                    scorer["score"](truth, found, args.threshold or detector.default_threshold),
                )


if __name__ == "__main__":
    main()
