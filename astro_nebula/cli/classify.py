"""``astro-nebula classify``."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

import astro_nebula as library
from astro_nebula.cli import options
from astro_nebula.cli.options import given, pairs
from astro_nebula.cli.outputs import Outputs, tally
from astro_nebula.cli.spectra_options import (
    classifier_options,
    column_option,
    grid_option,
    redshift_option,
)
from astro_nebula.cli.summary import doubts


@click.command("classify")
@click.argument("files", type=options.FILE, nargs=-1, required=True)
@options.outputs("A table (.ecsv, .fits, ...) or BPT diagrams (.png, .pdf)", required=True)
@classifier_options
@column_option
@click.option("--limit-sigma", type=float, help="The σ of upper limits.  [default: 3]")
@click.option(
    "--default-error", type=float, help="Fractional, where none is given.  [default: 0.1]"
)
@redshift_option
@click.option("--join", type=options.FILE, help="Write this catalogue, with the spectra's labels.")
@grid_option
@click.option(
    "--option",
    "extra",
    multiple=True,
    metavar="KEY=VALUE",
    callback=pairs,
    help="Any other option of the backend, such as safe=false. May be repeated.",
)
@options.overwrite
def command(
    files: tuple[Path, ...],
    join: Path | None,
    redshift: str | None,
    outputs: tuple[Path, ...],
    extra: list[list[str]],
    overwrite: bool,
    **settings: Any,
) -> None:
    """Label as HII, PN or SNR the rows of one table of line fluxes, or FILES of spectra."""
    written = Outputs.checked(outputs, [join], overwrite)
    more = {name.replace("-", "_"): _literal(text) for name, text in extra}
    if taken := more.keys() & {*settings, "catalogue"}:
        raise click.UsageError(f"--option cannot set {', '.join(taken)}. See --help for the way.")
    settings = given(settings) | more
    source = files[0]
    if files[1:] or redshift:
        source = library.measure_lines(list(files), redshift=redshift)
    result = library.classify(source, **settings)
    table = library.join_labels(join, result) if join else result
    written.write(
        partial(library.write_table, table),
        lambda: library.plot_classes(result, columns=settings["columns"]),
    )

    click.echo(f"{', '.join(map(str, outputs))}: {tally(result['label'])}")
    for line in doubts(result):
        click.echo(line)


def _literal(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return text
