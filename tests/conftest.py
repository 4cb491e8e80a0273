import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

from astro_nebula.cli import main

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of evaluation data, which is other people's and is not shipped."""
    folder = os.environ.get("ASTRO_NEBULA_TEST_DATA")
    if not folder:
        pytest.skip("ASTRO_NEBULA_TEST_DATA does not name the folder of evaluation data")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Run the command line; return its exit status, stdout and stderr."""

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
