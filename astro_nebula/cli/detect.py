"""``astro-nebula detect``."""

from pathlib import Path
from typing import Any

import click

import astro_nebula as library
from astro_nebula import images
from astro_nebula.cli import options
from astro_nebula.cli.frame_options import photometry_options, search_options
from astro_nebula.cli.options import given
from astro_nebula.cli.outputs import Outputs


@click.command("detect")
@click.argument("halpha")
@click.argument("r", nargs=-1)
@options.outputs("A table (.ecsv, .fits, ...), regions (.reg, .crtf) or a picture (.png, .pdf)")
@search_options
@photometry_options
@click.option(
    "--shape",
    type=click.Choice(["ellipse", "outline", "box"]),
    default="ellipse",
    show_default=True,
    help="What to write to region files.",
)
@options.segmentation
@options.match()
@options.overwrite
def command(
    halpha: str,
    r: tuple[str, ...],
    outputs: tuple[Path, ...],
    shape: str,
    segmentation: Path | None,
    match: str | None,
    radius: str | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Find nebulae in an Hα frame, or that of another --line, and its continuum frame R.

    Name an extension as in 'run.fits[2]', and a picture's plane as in 'm27.jpg[red]'. Give several
    R if each covers part of HALPHA. With none, only resolved nebulae are found. With no -o,
    the table is printed.
    """
    files = Outputs.checked(outputs, [halpha, *r, match], overwrite, regions=True, ids=segmentation)
    found = library.detect(halpha, list(r), **given(settings))
    if match is not None:
        found = found.with_table(library.crossmatch(found, match, **given({"radius": radius})))
    shapes = {"ellipse": "regions", "outline": "outlines", "box": "boxes"}[shape]
    files.write(found.write, found.plot, lambda: getattr(found, shapes))
    if segmentation:
        labels = found.segmentation_image().data
        images.write_image(labels, found.pair.wcs, segmentation, overwrite=overwrite)

    if not outputs:
        click.echo(_listing(found.table))
    nebulae = int((found.table["kind"] == "nebula").sum())
    written = ", ".join(str(path) for path in (*outputs, segmentation) if path)
    summary = f"Found {nebulae} resolved and {len(found) - nebulae} unresolved."
    click.echo(f"{summary} Wrote {written}." if written else summary)
    if near := int(found.table.meta["near_misses"]):
        click.echo(f"  {near} more fell just short. --threshold 0.5 lists them.")


def _listing(table: Any) -> str:
    """Return the columns that fit a terminal, rounded for reading."""
    formats = dict.fromkeys(("id", "kind", "coord"))
    formats |= dict.fromkeys(
        ("x", "y", "diameter" if "coord" in table.colnames else "diameter_pix"), ".1f"
    )
    formats |= {"score": ".2f", "flux": ".3g", "flux_err": ".2g", "magnitude": ".2f"}
    formats |= dict.fromkeys(("flags", "match_status", "match_name"))
    table = table[[name for name in formats if name in table.colnames]]
    if "coord" in table.colnames:
        table["coord"] = table["coord"].to_string("hmsdms", sep=":", precision=1)
    for name in table.colnames:
        table[name].info.format = formats[name]
    return "\n".join(table.pformat(max_lines=-1, max_width=-1))
