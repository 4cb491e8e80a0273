"""The README's and the tutorials' commands, run as written on the demo's files."""

import contextlib
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from astropy.table import QTable
from regions import Regions

from astro_nebula.cli import main

ROOT = Path(__file__).parents[1]


def commands(page):
    text = re.sub(r"\\\n\s*", " ", page.read_text("utf-8"))
    return [
        shlex.split(line, comments=True)
        for line in re.findall(r"^\s*\$ ((?:astro-nebula|python -c) .*)", text, re.M)
    ]


PAGES = [
    p for p in [ROOT / "README.rst", *sorted(ROOT.glob("docs/tutorials/*.rst"))] if commands(p)
]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "demo"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the demo used the network"))
        main(["demo", "-o", str(folder)])
    return folder


def test_the_demo_gets_both_jobs_right(demo):
    classified = QTable.read(demo / "classified.ecsv")
    assert (classified["label"] == classified["true_label"]).mean() > 0.85
    found = QTable.read(demo / "detections.ecsv")
    truth = Regions.read(demo / "truth.reg")
    assert len(found) == len(truth) == len(Regions.read(demo / "detections.reg"))
    assert all(found["coord"].separation(circle.center).min() < circle.radius for circle in truth)


def test_the_demo_overwrites_nothing(demo, cli):
    status, _, error = cli("demo", "-o", demo)
    assert status == 2
    assert error.count("\n") == 1
    assert "exists" in error


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_run_as_written(page, demo, tmp_path, cli):
    shutil.copytree(demo, tmp_path / "demo")
    with contextlib.chdir(tmp_path):
        for program, *arguments in commands(page):
            if program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
                continue
            status, _, error = cli(*arguments)
            assert status == 0, (arguments, error)
