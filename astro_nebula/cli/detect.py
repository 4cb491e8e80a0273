"""``astro-nebula detect``."""

from pathlib import Path
from typing import Any

import click

from astro_nebula.cli import options
from astro_nebula.cli.crossmatch import radius
from astro_nebula.cli.frame_options import photometry_options, search_options
from astro_nebula.cli.options import given, protect_inputs


@click.command("detect")
@click.argument("halpha")
@click.argument("r", nargs=-1, required=True)
@options.outputs(
    "A table (.ecsv, .fits, ...), regions (.reg, .crtf) or a picture (.png, .pdf). "
    "May be repeated.  [default: print the table]",
)
@search_options
@photometry_options
@click.option(
    "--shape",
    type=click.Choice(["ellipse", "outline", "box"]),
    default="ellipse",
    show_default=True,
    help="What to write to region files.",
)
@click.option("--segmentation", type=options.FILE, help="Also write a FITS image of the ids.")
@click.option(
    "--match",
    metavar="CATALOGUE",
    help="Match against a file with positions, or download 'hash' or 'vizier:ID' from VizieR.",
)
@radius
@options.overwrite
def command(
    halpha: str,
    r: tuple[str, ...],
    outputs: tuple[Path, ...],
    shape: str,
    segmentation: Path | None,
    match: str | None,
    radius: float,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Find nebulae in an Hα frame and its r frame.

    Name an extension as in 'run.fits[2]'. Give several r frames if each covers part of HALPHA.
    """
    from astro_nebula.images import REGION_SUFFIXES, check_image_output, write_image, write_regions
    from astro_nebula.plotting import PICTURE_SUFFIXES, save_figure
    from astro_nebula.tables import check_table_output

    pictures = [path for path in outputs if path.suffix.lower() in PICTURE_SUFFIXES]
    regions = [path for path in outputs if path.suffix.lower() in REGION_SUFFIXES]
    tables = [path for path in outputs if path not in (*pictures, *regions)]
    protect_inputs([*outputs, segmentation], [halpha, *r, match], overwrite)
    for path in tables:
        check_table_output(path, overwrite=overwrite)
    if segmentation:
        check_image_output(segmentation, overwrite=overwrite)

    found = _search(halpha, list(r), match, radius, given(settings))
    # Regions go first: they alone can be refused, and then nothing has been written.
    for path in sorted(regions, key=lambda path: path.suffix.lower() != ".crtf"):
        shapes = {"ellipse": "regions", "outline": "outlines", "box": "boxes"}[shape]
        write_regions(getattr(found, shapes), path, overwrite=overwrite)
    for path in tables:
        found.write(path, overwrite=overwrite)
    for path in pictures:
        save_figure(found.plot(), path, overwrite=overwrite)
    if segmentation:
        labels = found.segmentation_image().data
        write_image(labels, found.pair.wcs, segmentation, overwrite=overwrite)

    if not outputs:
        click.echo(_listing(found.table))
    nebulae = int((found.table["kind"] == "nebula").sum())
    written = ", ".join(str(path) for path in (*outputs, segmentation) if path)
    summary = f"Found {nebulae} resolved and {len(found) - nebulae} unresolved."
    click.echo(f"{summary} Wrote {written}." if written else summary)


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


def _search(
    halpha: str, r: list[str], match: str | None, radius: float, settings: dict[str, Any]
) -> Any:
    from astro_nebula.detection.api import detect

    found = detect(halpha, r, **settings)
    if match is None:
        return found
    from astro_nebula.catalogues import crossmatch

    return found.with_table(crossmatch(found, match, radius=f"{radius} arcsec"))
