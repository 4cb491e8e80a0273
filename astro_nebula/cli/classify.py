"""``astro-nebula classify``."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from astro_nebula.cli import options
from astro_nebula.cli.options import given, pairs
from astro_nebula.cli.spectra_options import classifier_options, column_option, grid_option


@click.command("classify")
@click.argument("table", type=options.FILE)
@click.option("-o", "--output", type=options.FILE, required=True, help="The table to write.")
@classifier_options
@column_option
@click.option("--limit-sigma", type=float, help="The σ of upper limits.  [default: 3]")
@click.option(
    "--default-error", type=float, help="Fractional, where none is given.  [default: 0.1]"
)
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
    table: Path,
    output: Path,
    columns: list[list[str]],
    extra: list[list[str]],
    overwrite: bool,
    **settings: Any,
) -> None:
    """Label the rows of a TABLE of line fluxes as HII, PN or SNR."""
    from astro_nebula.classification.api import classify
    from astro_nebula.classification.flags import ClassifyFlag
    from astro_nebula.tables import check_table_output, write_table

    check_table_output(output, overwrite=overwrite)
    more = {name.replace("-", "_"): _literal(text) for name, text in extra}
    if taken := more.keys() & {*settings, "catalogue", "columns"}:
        raise click.UsageError(f"--option cannot set {', '.join(taken)}. See --help for the way.")
    settings = given(settings) | more
    result = classify(table, columns={line: name or None for line, name in columns}, **settings)
    write_table(result, output, overwrite=overwrite)

    counts = Counter(result["label"].data.tolist()).most_common()
    click.echo(f"{output}: {', '.join(f'{n} {label}' for label, n in counts) or 'no rows'}")
    for flag in ClassifyFlag.MISSING_LINE, ClassifyFlag.NO_SIGNAL, ClassifyFlag.UNLIKE_MODELS:
        if count := (result["flags"] & flag != 0).sum():
            click.echo(f"  {count} flagged {flag.name}")


def _literal(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return text
