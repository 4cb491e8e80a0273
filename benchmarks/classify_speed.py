"""Time `classify` on large tables, beside `Table.read` of the same rows as CSV.

    python benchmarks/classify_speed.py [--backends amortized nn bpt] [--no-huge]

Two tables are tried: a full one of seven lines with errors, and a lean one of four-digit fluxes
without errors, which is the quickest kind to read. Times are the best of three.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.table import Table

from astro_nebula import classify
from astro_nebula.classification.simulate import simulate_catalogue

MILLION = 1_000_000


def timed(function, *arguments, repeats=3):
    runs = []
    for _ in range(repeats):
        start = time.perf_counter(), time.process_time()
        function(*arguments)
        runs.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return min(runs)


def show(name, seconds, baseline=None):
    ratio = f"   {seconds[0] / baseline[0]:.2f} times Table.read" if baseline else ""
    print(f"  {name:<34}{seconds[0]:7.3f} s   (CPU {seconds[1]:.3f} s){ratio}", flush=True)


def write_csv(table, path, digits):
    table.to_pandas().to_csv(path, index=False, float_format=f"%.{digits}g")


def command_line(path, output):
    command = "classify", str(path), "-o", str(output), "--overwrite"
    subprocess.run(
        [sys.executable, "-m", "astro_nebula", *command], check=True, capture_output=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backends", nargs="+", default=["amortized", "nn", "bpt"])
    parser.add_argument("--no-huge", action="store_true", help="leave out ten million rows")
    args = parser.parse_args()
    full = Table(simulate_catalogue(MILLION, seed=1))
    full.remove_column("true_label")
    lean = Table({n: full[n].data * 1e18 for n in full.colnames[1:] if not n.endswith("_err")})

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lines.csv")
        for name, source, digits in ("lean", lean, 4), ("full", full, 8):
            write_csv(source, path, digits)
            print(f"A million rows, {name} ({path.stat().st_size / 1e6:.0f} MB):")
            table, reading = Table.read(path), timed(Table.read, path)
            show("Table.read", reading)
            for backend in args.backends:
                show(f"classify, {backend}", timed(classify, table, backend), reading)
        show("classify(path)", timed(classify, path, repeats=1), reading)
        show("command line, to FITS", timed(command_line, path, Path(folder, "a.fits"), repeats=1))
        print("A hundred rows:")
        write_csv(table[:100], path, 8)
        show("classify", timed(classify, table[:100]))
        show("command line", timed(command_line, path, Path(folder, "a.ecsv")))

    if not args.no_huge:
        del full, lean, source
        one = timed(classify, table)
        table = Table({name: np.tile(table[name].data, 10) for name in table.colnames}, copy=False)
        ten = timed(classify, table, repeats=1)
        print("Ten million rows:")
        show("classify", ten, reading)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"  {ten[0] / one[0]:.1f} times a million; peak memory {peak:.1f} GB, table included")


if __name__ == "__main__":
    main()
