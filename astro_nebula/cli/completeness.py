"""``astro-nebula completeness``."""

from pathlib import Path
from typing import Any

import click

import astro_nebula as library
from astro_nebula.cli import options
from astro_nebula.cli.frame_options import photometry_options, search_options
from astro_nebula.cli.options import given
from astro_nebula.cli.outputs import Outputs


def _numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else [float(word) for word in text.replace(",", " ").split()]
    except ValueError as error:
        raise click.BadParameter(f"{text!r} is no list of numbers, such as 10,20,40.") from error


@click.command("completeness")
@click.argument("halpha")
@click.argument("r", nargs=-1)
@options.outputs("A table (.ecsv, .fits, ...) or a plot (.png, .pdf)")
@click.option(
    "--diameters", callback=_numbers, metavar="LIST", help="In pixels.  [default: 10,20,40,80,160]"
)
@click.option(
    "--brightness",
    callback=_numbers,
    metavar="LIST",
    help="In units of one Hα pixel's noise.  [default: 0.25,0.5,1,2,4,8]",
)
@click.option("--repeats", default=10, show_default=True, help="Nebulae a size and brightness.")
@options.seed
@search_options
@photometry_options
@options.overwrite
def command(
    halpha: str, r: tuple[str, ...], outputs: tuple[Path, ...], overwrite: bool, **settings: Any
) -> None:
    """Plant nebulae in your frames, and count how many a search recovers."""
    files = Outputs.checked(outputs, [halpha, *r], overwrite)
    result = library.completeness(halpha, list(r), progress=True, **given(settings))
    files.write(result.write, result.plot)

    sizes = result.table.group_by("diameter_pix").groups
    click.echo("Share recovered, by diameter and by surface brightness in units of the noise:")
    click.echo(" " * 11 + "".join(f"{level:7.3g}" for level in sizes[0]["brightness_sigma"]))
    for rows in sizes:
        shares = "".join(f"{share:7.2f}" for share in rows["completeness"])
        click.echo(f"{rows['diameter_pix'][0]:4.0f} pixels{shares}")
    if outputs:
        click.echo(f"Wrote {', '.join(map(str, outputs))}.")
