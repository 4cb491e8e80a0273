"""Time all that `detect` does around its backend, and check the alignment against reproject.

    python benchmarks/frame_stages.py [--mosaic]

A detector that knows the answer stands in for the network, so the times are those of reading,
aligning, measuring and building the table. --mosaic adds a 16,000² pair: 2 GB of scratch files.
Each case runs in a process of its own, so that its peak memory can be read.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from astro_nebula import detect
from astro_nebula.detection.prepare.warping import PixelMap
from astro_nebula.detection.protocol import Candidate
from astro_nebula.detection.simulate import simulate_field

CCD = (4096, 2048)
SHIFT = 7, -5  # Whole pixels, so that the r frame can be made by rolling.


class Known:
    """Reports discs at random places."""

    default_threshold, weights_digest = 0.5, ""

    def __init__(self, count, kind):
        self.count, self.kind = count, kind

    def find(self, halpha, r, mask, *, threshold):
        """Return the same candidates each time."""
        rng = np.random.default_rng(0)
        disc = np.hypot(*(np.indices((28, 28)) - 13.5)) < 14
        centres = rng.uniform(0, mask.shape[::-1], (self.count, 2))
        radii = np.geomspace(6, 100, self.count) if self.kind == "nebula" else [4] * self.count
        return [
            Candidate((*(centre - radius), *(centre + radius)), self.kind, 1.0, disc)
            for centre, radius in zip(centres, radii, strict=True)
        ]


def make_wcs(shape, shift=(0, 0), angle=0.0, projection="TAN"):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = [f"RA---{projection}", f"DEC--{projection}"], [280, -5]
    wcs.wcs.crpix = np.array(shape[::-1]) / 2 + shift
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    wcs.wcs.cd = np.array([[-cos, sin], [sin, cos]]) * 0.333 / 3600
    if projection == "ZPN":
        wcs.wcs.set_pv([(2, 1, 1.0), (2, 3, 220.0)])
    return wcs


def write_pair(folder, field, shape, wcs_error):
    """Tile a field, which wraps at its edges, to any shape."""
    paths = folder / "halpha.fits", folder / "r.fits"
    bands = field.halpha, np.roll(field.r, SHIFT[::-1], (0, 1))
    for path, band, shift in zip(paths, bands, ((0, 0), np.add(SHIFT, wcs_error)), strict=True):
        data = np.tile(band, np.array(shape) // band.shape + 1)[: shape[0], : shape[1]]
        fits.writeto(path, data, make_wcs(shape, shift).to_header(), overwrite=True)
    return paths


def run(paths, detector):
    """Return the best wall and CPU times, and the peak memory in GB (on Linux)."""
    times = []
    for _ in range(3):
        start = np.array([time.perf_counter(), time.process_time()])
        detect(*paths, backend=detector)
        times.append([time.perf_counter(), time.process_time()] - start)
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text())[1] if status.exists() else "nan"
    return *np.min(times, axis=0), float(peak) / 2**20


def compare_with_reproject():
    """Resample images of x and y, which show where each pixel was taken from."""
    from reproject import reproject_interp

    target, source = make_wcs(CCD, projection="ZPN"), make_wcs(CCD, (40.3, -25.6), 0.7, "ZPN")
    source.wcs.crval = [280.01, -5.02]
    worst = 0.0
    for ramp in np.indices(CCD, np.float32):
        start = time.perf_counter()
        ours = PixelMap.between(target, source, CCD).resample(ramp)
        middle = time.perf_counter()
        theirs = reproject_interp((ramp, source), target, CCD, roundtrip_coords=False)[0]
        end = time.perf_counter()
        worst = max(worst, np.nanmax(np.abs(ours - theirs)))
    print(f"Aligning a ZPN CCD: {middle - start:.3f} s; reproject {end - middle:.2f} s.")
    print(f"Largest difference from reproject: {worst:.4f} pixel.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mosaic", action="store_true")
    cases = {
        "256² cut-out, 1 nebula": ((256, 256), Known(1, "nebula"), 0.1),
        "CCD, 20 nebulae": (CCD, Known(20, "nebula"), 0.1),
        "CCD, WCS off by 3 pixels": (CCD, Known(20, "nebula"), 2.1),
        "CCD, 2,000 points": (CCD, Known(2000, "point"), 0.1),
    }
    if parser.parse_args().mosaic:
        cases["16,000², 600 nebulae"] = ((16_000, 16_000), Known(600, "nebula"), 0.1)
    field = simulate_field((1024, 1024), seed=0, nebulae=2)
    print(f"{'':28}{'wall s':>8}{'CPU s':>8}{'ns/pixel':>10}{'peak GB':>9}")
    for name, (shape, detector, wcs_error) in cases.items():
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as folder, fresh:
            paths = write_pair(Path(folder), field, shape, wcs_error)
            wall, cpu, peak = fresh.submit(run, paths, detector).result()
        print(f"{name:28}{wall:8.3f}{cpu:8.3f}{1e9 * wall / np.prod(shape):10.1f}{peak:9.2f}")
    compare_with_reproject()


if __name__ == "__main__":
    main()
