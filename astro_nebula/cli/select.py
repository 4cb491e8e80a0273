"""``astro-nebula select``."""

from functools import partial
from pathlib import Path

import click

import astro_nebula as library
from astro_nebula.cli import options
from astro_nebula.cli.outputs import Outputs


@click.command("select")
@click.argument("table", type=options.FILE)
@click.argument("label")
@options.outputs("A table (.ecsv, .fits, ...) or BPT diagrams (.png, .pdf)", required=True)
@click.option("--purity", default=0.95, show_default=True, help="The least expected purity.")
@options.overwrite
def command(
    table: Path, label: str, outputs: tuple[Path, ...], purity: float, overwrite: bool
) -> None:
    """Draw from a classified TABLE the largest sample of one LABEL that is pure enough."""
    files = Outputs.checked(outputs, [table], overwrite)
    sample = library.select(table, label, purity)
    files.write(partial(library.write_table, sample), lambda: library.plot_classes(sample))
    if len(sample):
        expected = "purity {expected_purity:.3f}, completeness {expected_completeness:.3f}"
        click.echo(f"{len(sample)} {label}: expected {expected.format_map(sample.meta)}")
    else:
        click.echo(f"No row is as likely as {purity} to be {label}.")
