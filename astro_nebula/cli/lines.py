"""``astro-nebula lines``."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from astro_nebula.cli import options
from astro_nebula.cli.options import given
from astro_nebula.cli.outputs import Outputs
from astro_nebula.cli.spectra_options import redshift_option


@click.command("lines")
@click.argument("files", nargs=-1, required=True)
@options.outputs("A table, a cube's maps (.fits) or a picture (.png, .pdf)", required=True)
@redshift_option
@click.option("--medium", type=click.Choice(["air", "vacuum"]), help="[default: as the file says]")
@click.option("--resolution", help="The resolving power, or a FWHM such as '2.5 AA'.")
@options.overwrite
def command(
    files: tuple[str, ...], outputs: tuple[Path, ...], overwrite: bool, **settings: Any
) -> None:
    """Measure the emission lines in FILES of spectra, or in one cube.

    A picture shows a cube's maps, or the fit of the first spectrum.
    """
    from astro_nebula.spectroscopy import LineFlag, MeasuredMaps, measure_lines, plot_lines
    from astro_nebula.tables import read_table, write_table

    written, settings = Outputs.checked(outputs, files, overwrite), given(settings)
    result = measure_lines(list(files), **settings)
    table = read_table(result)

    def write(path: Path, overwrite: bool) -> None:
        is_image = isinstance(result, MeasuredMaps) and ".fit" in path.name.lower()
        (result.write if is_image else partial(write_table, table))(path, overwrite=overwrite)

    written.write(write, getattr(result, "plot", partial(plot_lines, files[0], **settings)))
    click.echo(f"{', '.join(map(str, outputs))}: the lines of {len(table)} spectra")
    for flag in LineFlag:
        if count := (table["line_flags"] & int(flag) != 0).sum():
            click.echo(f"  {count} flagged {flag.name}")
