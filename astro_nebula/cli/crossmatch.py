"""``astro-nebula crossmatch``."""

from collections import Counter
from pathlib import Path

import click

from astro_nebula.cli import options

radius = click.option(
    "--radius", default=20.0, show_default=True, help="The farthest match, in arcseconds."
)


@click.command("crossmatch")
@click.argument("table", type=options.FILE)
@click.option(
    "--match",
    metavar="CATALOGUE",
    required=True,
    help="A file with positions, or 'hash' or 'vizier:ID' to download from VizieR.",
)
@click.option("-o", "--output", type=options.FILE, required=True, help="The table to write.")
@radius
@click.option("--within-diameter", is_flag=True, help="Also match inside large listed nebulae.")
@options.overwrite
def command(
    table: Path, match: str, output: Path, radius: float, within_diameter: bool, overwrite: bool
) -> None:
    """Say which objects in TABLE are already known."""
    from astro_nebula.catalogues import crossmatch
    from astro_nebula.tables import check_table_output, write_table

    check_table_output(output, overwrite=overwrite)
    result = crossmatch(table, match, radius=f"{radius} arcsec", within_diameter=within_diameter)
    write_table(result, output, overwrite=overwrite)
    counts = Counter(result["match_status"]).most_common()
    summary = ", ".join(f"{count} {status}" for status, count in counts) or "no rows"
    click.echo(f"Wrote {output}: {summary}.")
