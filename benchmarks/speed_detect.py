"""Time ``detect`` from files to a finished table, beside the stock and the classical scripts.

    python benchmarks/speed_detect.py [--skip stock mosaic]

Each case runs in a process of its own, which gives its peak memory. Imports are left out of all
times but the command line's.
"""

import argparse
import multiprocessing
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from astropy.io import fits
from astropy.table import Table
from astropy.visualization import ZScaleInterval
from astropy.wcs import WCS
from photutils.background import Background2D
from photutils.segmentation import SourceCatalog, detect_sources
from reproject import reproject_interp
from stock import TILE, stock_network, tile_corners

from astro_nebula import detect
from astro_nebula.detection.simulate import simulate_field

CCD, MOSAIC, CUTOUT = (4096, 2048), (16_000, 16_000), (256, 256)


def header(shape, shift):
    """Return a WCS whose tangent point is `shift` pixels from the usual one."""
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [300, 30]
    wcs.wcs.crpix, wcs.wcs.cdelt = np.array(shape[::-1]) / 2, np.array([-0.33, 0.33]) / 3600
    wcs.wcs.crval = wcs.wcs_pix2world([wcs.wcs.crpix + shift], 1)[0]
    return wcs.to_header()


def write_pair(folder, name, shape, seed, **contents):
    """Simulate a pair whose r frame is offset by part of a pixel. A mosaic repeats one CCD."""
    field = simulate_field(np.minimum(shape, CCD).tolist(), seed=seed, **contents)
    r = np.roll(0.6 * field.r + 0.4 * np.roll(field.r, -1, 1), (-5, -7), (0, 1))
    paths = [Path(folder, f"{name}_{band}.fits") for band in ("ha", "r")]
    for path, image, shift in zip(paths, (field.halpha, r), ((0, 0), (7.4, 5)), strict=True):
        grown = np.pad(image, [(0, n - m) for n, m in zip(shape, image.shape, strict=True)], "wrap")
        fits.writeto(path, grown, header(shape, shift))
    return paths


def read_aligned(halpha, r, **options):
    (image, grid), (other, other_grid) = (fits.getdata(path, header=True) for path in (halpha, r))
    aligned = reproject_interp((other, WCS(other_grid)), WCS(grid), image.shape, **options)[0]
    return image.astype("f4"), aligned.astype("f4"), WCS(grid)


@torch.inference_mode()
def stock(halpha, r, network):
    halpha, r, wcs = read_aligned(halpha, r)
    rows = []
    for y, x in tile_corners(halpha.shape):
        blue, red = (
            np.nan_to_num(ZScaleInterval()(a[y : y + TILE, x : x + TILE])) for a in (halpha, r)
        )
        [found] = network([torch.from_numpy(np.stack([red, red, blue])).float()])
        rows.append(
            np.c_[found["boxes"].view(-1, 2, 2).mean(1).numpy() + np.array([x, y]), found["scores"]]
        )
    x, y, score = np.concatenate(rows).T
    return Table({"coord": wcs.pixel_to_world(x, y), "score": score})


def classical(halpha, r):
    halpha, r, wcs = read_aligned(halpha, r, roundtrip_coords=False)
    mask = np.isnan(r)
    first, second = (Background2D(band, 128, mask=mask) for band in (halpha, np.nan_to_num(r)))
    halpha, r = halpha - first.background, np.nan_to_num(r - second.background)
    stars = r > 30 * second.background_rms_median
    scale = np.median(halpha[stars] / r[stars])
    noise = np.hypot(first.background_rms_median, scale * second.background_rms_median)
    difference = halpha - scale * r
    segments = detect_sources(difference, 2 * noise, 20, mask=mask)
    return SourceCatalog(difference, segments, wcs=wcs).to_table(
        columns=["sky_centroid", "area", "segment_flux"]
    )


def run_case(name, pairs):
    """Return the median seconds a pair, and the process's peak memory in GB."""
    network = stock_network() if name == "stock" else None
    work = {
        "stock": lambda *pair: stock(*pair, network),
        "classical": classical,
        "float32": lambda *pair: detect(*pair, device="cpu", dtype="float32").table,
    }.get(name, lambda *pair: detect(*pair, device="cpu").table)
    times = []
    for pair in pairs:
        start = time.perf_counter()
        work(*pair)
        times.append(time.perf_counter() - start)
    # The first call also loads the weights, once for all later ones.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return statistics.median(times[1:] or times), times[0], peak


def apart(function, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def wall_time(*arguments):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--skip", nargs="+", default=[])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    busy = {"nebulae": 10, "points": 10, "mimics": True}
    with tempfile.TemporaryDirectory() as folder:
        ccds = [apart(write_pair, folder, f"ccd{i}", CCD, args.seed + i, **busy) for i in range(5)]
        cases = {"ours": ccds[:1] + ccds, "float32": ccds[:1] + ccds, "classical": ccds[:1] + ccds}
        cases["stock"] = ccds[:1]
        cases["cut-out"] = [write_pair(folder, i, CUTOUT, i, nebulae=1) for i in range(50)]
        if "mosaic" not in args.skip:
            cases["mosaic"] = [apart(write_pair, folder, "mosaic", MOSAIC, args.seed, **busy)]
            cases["its CCD"] = ccds[:1] * 4
        seconds = {}
        for name, pairs in cases.items():
            if name not in args.skip:
                seconds[name], first, peak = apart(run_case, name, pairs)
                print(f"{name:<10}{seconds[name]:8.3f} s (first call {first:.2f} s), {peak:.2f} GB")
        output = Path(folder, "found.ecsv")
        command = wall_time("-m", "astro_nebula", "detect", *ccds[0], "-o", output, "--overwrite")
        print(f"astro-nebula detect, with imports: {command:.2f} s")

    for peer in sorted({"stock", "classical"} & set(seconds)):
        ratios = (seconds[peer] / seconds[name] for name in ("ours", "float32"))
        print("{}: {:.1f} times ours, {:.1f} times ours in float32".format(peer, *ratios))
    if "stock" in seconds:
        print(f"a cut-out costs {seconds['cut-out'] / seconds['stock']:.3%} of stock's CCD")
    if "mosaic" in seconds:
        ratio = seconds["mosaic"] / np.prod(MOSAIC) / (seconds["its CCD"] / np.prod(CCD))
        print(f"the mosaic costs {ratio:.2f} times as much per pixel as the CCD that it repeats")
    for code in "import astro_nebula", "import astropy.table":
        print(f"{code}: {wall_time('-c', code):.3f} s")
    print(f"astro-nebula --help: {wall_time('-m', 'astro_nebula', '--help'):.3f} s")


if __name__ == "__main__":
    main()
