"""Options that several commands share."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

overwrite = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
seed = click.option("--seed", default=0, show_default=True, help="Seed of the random numbers.")
device = click.option("--device", help="cpu or cuda.  [default: a GPU if there is one]")
weights = click.option("--weights", type=FILE, help="Your own weights, in place of the shipped.")
