"""``astro-nebula train classifier``."""

from pathlib import Path
from typing import Any

import click

import astro_nebula as library
from astro_nebula.cli import options
from astro_nebula.cli.options import given
from astro_nebula.cli.spectra_options import grid_option, shares


@click.command("classifier")
@click.option("-o", "--output", type=options.FILE, required=True, help="The weights to write.")
@grid_option
@click.option(
    "--backend", type=click.Choice(["amortized", "nn"]), default="amortized", show_default=True
)
@click.option("--priors", callback=shares, help="amortized: the default class shares.")
@click.option("--steps", type=int, help="amortized: batches to train on.  [default: 60000]")
@click.option("--noise", type=float, help="nn: the noise, in units of Hβ.  [default: 0.025]")
@options.seed
@options.overwrite
def command(output: Path, **settings: Any) -> None:
    """Train a classifier on the packaged model grids, or on your own."""
    library.train_classifier(output, **given(settings))
    click.echo(f"Wrote {output}. Use it with: --backend {settings['backend']} --weights {output}")
