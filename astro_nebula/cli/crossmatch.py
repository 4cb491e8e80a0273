"""``astro-nebula crossmatch``."""

from pathlib import Path
from typing import Any

import click

import astro_nebula as library
from astro_nebula.cli import options
from astro_nebula.cli.outputs import protect_inputs, tally


@click.command("crossmatch")
@click.argument("table", type=options.FILE)
@options.match(required=True)
@click.option("-o", "--output", type=options.FILE, required=True, help="The table to write.")
@click.option("--within-diameter", is_flag=True, help="Also match inside large listed nebulae.")
@options.overwrite
def command(table: Path, match: str, output: Path, overwrite: bool, **settings: Any) -> None:
    """Say which objects in TABLE are already known."""
    from astro_nebula.tables.writing import check_table_output

    protect_inputs([output], [match], overwrite)
    check_table_output(output, overwrite=overwrite)
    result = library.crossmatch(table, match, **options.given(settings))
    library.write_table(result, output, overwrite=overwrite)
    click.echo(f"Wrote {output}: {tally(result['match_status'])}.")
