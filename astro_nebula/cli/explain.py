"""``astro-nebula explain``."""

from pathlib import Path
from typing import Any

import click

import astro_nebula as library
from astro_nebula.cli import options
from astro_nebula.cli.outputs import Outputs
from astro_nebula.cli.spectra_options import column_option


@click.command("explain")
@click.argument("table", type=options.FILE)
@click.argument("row", type=int)
@options.outputs("A plot (.png, .pdf) or a table of the ratios")
@column_option
@options.overwrite
def command(
    table: Path, row: int, outputs: tuple[Path, ...], columns: dict[str, Any], overwrite: bool
) -> None:
    """Say why a ROW of a classified TABLE, counted from 0, has its label."""
    files = Outputs.checked(outputs, [table], overwrite)
    explanation = library.explain(table, row, columns=columns)
    files.write(explanation.write, explanation.plot)
    click.echo(explanation)
