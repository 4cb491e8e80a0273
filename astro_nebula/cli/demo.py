"""``astro-nebula demo``."""

from pathlib import Path

import click

from astro_nebula.cli import options


@click.command("demo")
@click.option("-o", "--output", type=options.FOLDER, default="demo", show_default=True)
@options.seed
@options.overwrite
def command(output: Path, seed: int, overwrite: bool) -> None:
    """Classify spectra and search a field, both simulated."""
    from astro_nebula.demo import OUTPUTS, run_demo

    click.echo("\n".join(run_demo(output, seed=seed, overwrite=overwrite)))
    click.echo(f"All of these data are simulated. Written to {output}:")
    for name, content in OUTPUTS.items():
        click.echo(f"  {name:<20}{content}")
