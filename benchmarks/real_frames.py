"""Run the detectors on real frames: the resolved nebula Ou 5, and unresolved nebulae in the SMC.

python benchmarks/real_frames.py [--weights FILE]
"""

import argparse
import os
from pathlib import Path

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table

from astro_nebula import detect
from astro_nebula.detection.api import create_detector

OU5 = SkyCoord(318.58348, 43.69335, unit="deg")
NO_EXCESS = "JD2002_5", "JD2002_7", "JD2002_12", "SMP_SMC_7"  # at the listed position


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--weights")
    weights = parser.parse_args().weights
    images = Path(os.environ["ASTRO_NEBULA_TEST_DATA"], "images")
    for name, options in ("swin", {"weights": weights}), ("segmentation", {}):
        detector = create_detector(name, **options)
        frames = images / "ou5/ou5_ha.fits", images / "ou5/ou5_continuum.fits"
        table = detect(*frames, backend=detector, leak=0).table
        nebulae = table[table["kind"] == "nebula"]
        print(f"{name}: {len(nebulae)} nebulae and {len(table) - len(nebulae)} points beside Ou 5")
        for row in nebulae[:1]:
            offset = row["coord"].separation(OU5).arcsec
            print(
                f"  best: {offset:.2f} arcsec off, {row['diameter']:.1f} across, {row['score']:.3f}"
            )

        truth = Table.read(images / "smc/truth.csv")
        truth = truth[~np.isin(truth["name"], NO_EXCESS)]
        missed, others = [], 0
        for stem, x, y in truth.iterrows("name", "x_pix", "y_pix"):
            frames = (images / f"smc/{stem}_{band}.fits" for band in ("ha", "r"))
            table = detect(*frames, backend=detector).table
            hit = np.any(
                (np.hypot(table["x"] - x, table["y"] - y) < 3) & (table["kind"] == "point")
            )
            missed += [] if hit else [str(stem)]
            others += len(table) - hit
        found = len(truth) - len(missed)
        print(
            f"  SMC: {found} of {len(truth)} found as points, {others} other rows; missed {missed}"
        )


if __name__ == "__main__":
    main()
