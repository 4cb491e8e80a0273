"""``astro-nebula train classifier``."""

from pathlib import Path
from typing import Any

import click

from astro_nebula.cli import options
from astro_nebula.cli.classify import pairs, shares


@click.command("classifier")
@click.option("-o", "--output", type=options.FILE, required=True, help="The weights to write.")
@click.option(
    "--grid",
    "grids",
    multiple=True,
    metavar="CLASS=TABLE",
    callback=pairs,
    help="A class's models; TABLE may be 'packaged'. Repeat it.  [default: the packaged grids]",
)
@click.option(
    "--backend", type=click.Choice(["amortized", "nn"]), default="amortized", show_default=True
)
@click.option("--priors", callback=shares, help="amortized: the default class shares.")
@click.option("--steps", type=int, help="amortized: batches to train on.  [default: 40000]")
@click.option("--noise", type=float, help="nn: the noise, in units of Hβ.  [default: 0.025]")
@options.seed
@options.overwrite
def command(output: Path, grids: list[list[str]], **settings: Any) -> None:
    """Train a classifier on the packaged model grids, or on your own."""
    from astro_nebula.classification.models import train_classifier

    sources: dict[str, list[str]] = {}
    for name, table in grids:
        sources.setdefault(name, []).append(table)
    settings = {name: value for name, value in settings.items() if value is not None}
    train_classifier(output, sources or None, **settings)
    click.echo(f"Wrote {output}. Use it with: --backend {settings['backend']} --weights {output}")
