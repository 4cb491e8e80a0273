"""Runs on real worker processes, which must give the catalogue of a plain run to the byte."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import psutil
from distributed import Client, KilledWorker

from astro_nebula.survey.cluster import connect, run_all

SETTINGS = "--backend", "segmentation", "--threshold", "0.8"


@contextmanager
def started(*arguments):
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert process is None or process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.002)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def same_catalogue(plain, out):
    return (out / "catalogue.ecsv").read_bytes() == (plain[0] / "out/catalogue.ecsv").read_bytes()


def test_killed_twice_and_resumed(plain, frames, tmp_path):
    out = tmp_path / "out"

    def done():
        return {path: path.stat().st_mtime_ns for path in out.glob("pairs/*/*.npz")}

    for _ in range(2):
        before = len(done())
        command = "-m", "astro_nebula", "survey", frames, "-o", out, "--workers", 1, *SETTINGS
        with started(*command) as process:
            wait_for(lambda before=before: len(done()) > before, process)
            psutil.Process(process.pid).suspend()
            workers = psutil.Process(process.pid).children(recursive=True)
        wait_for(lambda workers=workers: not any(map(is_running, workers)))
    kept = done()
    assert 2 <= len(kept) < 8
    assert not (out / "catalogue.ecsv").exists()

    # A script with no `if __name__ == "__main__"` guard, as astronomers write them.
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, astro_nebula\n"
        "astro_nebula.run_survey(*sys.argv[1:], backend='segmentation', threshold=0.8, workers=1)\n"
        "assert 'torch' not in sys.modules\n"
    )
    finished = subprocess.run([sys.executable, script, frames, out], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert kept.items() < done().items()
    assert same_catalogue(plain, out)


def test_a_separate_scheduler_with_two_workers(plain, frames, tmp_path, cli):
    file = tmp_path / "scheduler.json"
    shared = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            started("-m", "dask", "scheduler", "--port", 0, "--scheduler-file", file, *shared)
        )
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            worker = "-m", "dask", "worker", address, "--nthreads", 1, "--no-nanny"
            stack.enter_context(started(*worker, *shared))
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=300)
        out = tmp_path / "out"
        status, _, err = cli("survey", frames, "-o", out, "--scheduler", address, *SETTINGS)
    assert (status, err) == (0, "")
    assert same_catalogue(plain, out)


def test_an_item_that_crashes_its_worker_stops_nothing_else():
    environment = dict(os.environ)
    programs = ["1", "__import__('os')._exit(1)", "3", "4"]
    with connect(None, 1, len(programs)) as client:
        assert client.scheduler.address.startswith("tls://127.0.0.1")
        results = dict(run_all(client, eval, programs))
    assert isinstance(results.pop(programs[1]), KilledWorker)
    assert results == {"1": 1, "3": 3, "4": 4}
    assert dict(os.environ) == environment
