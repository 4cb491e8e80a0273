"""``astro-nebula pnlf``."""

import warnings
from pathlib import Path
from typing import Any

import click

from astro_nebula.cli import options
from astro_nebula.cli.options import given
from astro_nebula.cli.outputs import Outputs


@click.command("pnlf")
@click.argument("file")
@options.outputs("A table (.ecsv, .fits, ...) or a picture (.png, .pdf)")
@click.option("--limit", type=float, help="The m5007 down to which the sample is complete.")
@click.option("--ebv", type=float, help="The foreground E(B-V).  [default: 0]")
@click.option("--m-star", type=float, help="The cutoff's absolute magnitude.  [default: -4.53]")
@options.seed
@options.overwrite
def command(file: str, outputs: tuple[Path, ...], overwrite: bool, **settings: Any) -> None:
    """Find a galaxy's distance from its PNe. FILE is a table with m5007, or a cube."""
    from astro_nebula import classify_regions, fit_pnlf
    from astro_nebula.spectroscopy.fitting.recognise import holds_spectra

    written = Outputs.checked(outputs, [file], overwrite)
    nebulae = classify_regions(file) if holds_spectra(file) else file
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The brightest object")  # The result says so itself.
        fit = fit_pnlf(nebulae, **given(settings))
    written.write(fit.write, fit.plot)
    click.echo(str(fit))
