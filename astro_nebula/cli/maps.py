"""``astro-nebula maps``."""

from pathlib import Path
from typing import Any

import click

import astro_nebula as library
from astro_nebula import images
from astro_nebula.classes import UNKNOWN
from astro_nebula.cli import options
from astro_nebula.cli.options import given
from astro_nebula.cli.outputs import Outputs, tally
from astro_nebula.cli.spectra_options import classifier_options, redshift_option
from astro_nebula.cli.summary import doubts


@click.command("maps")
@click.argument("files", nargs=-1, required=True)
@options.outputs("A table (.ecsv, ...), regions (.reg, .crtf) or a picture (.png)", required=True)
@click.option("--pixels", is_flag=True, help="Classify each pixel, and write maps (.fits).")
@options.segmentation
@click.option(
    "--map",
    "names",
    multiple=True,
    metavar="LINE=NAME",
    callback=options.line_names,
    help="The extension that holds a line, where it is not recognised. May be repeated.",
)
@click.option("--fwhm", help="The seeing, in pixels or as in '0.8 arcsec'.  [default: measured]")
@click.option("--threshold", type=float, help="The σ of a peak, or of a pixel.  [default: 5]")
@click.option("--places", type=options.FILE, help="Measure there: a table's positions, or regions.")
@redshift_option
@classifier_options
@options.overwrite
def command(
    files: tuple[str, ...],
    outputs: tuple[Path, ...],
    pixels: bool,
    segmentation: Path | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Find, measure and classify the nebulae in a cube, or on maps of emission lines.

    FILES is a cube, a FITS file with a map in each extension, files whose names say their lines, or
    a LINE=FILE for each map, such as ha=halpha.fits ha_err=halpha_error.fits.
    """
    if pixels and (segmentation or settings["places"] or settings["redshift"]):
        raise click.UsageError("--segmentation, --places and --redshift do not go with --pixels.")
    sources = _sources(files)
    inputs = list(sources.values() if isinstance(sources, dict) else sources)
    kinds: Any = {"regions": not pixels, "maps": pixels, "ids": segmentation}
    written = Outputs.checked(outputs, [*inputs, settings["places"]], overwrite, **kinds)

    settings["min_snr" if pixels else "threshold"] = settings.pop("threshold")
    classify: Any = library.classify_maps if pixels else library.classify_regions
    result = classify(sources, **given(settings))
    written.write(result.write, result.plot, lambda: result.regions)
    if segmentation:
        ids = result.segmentation.data
        images.write_image(ids, result.image.wcs, segmentation, overwrite=overwrite)
    counts = tally(result["label"].data, (UNKNOWN, *result.classes) if pixels else ())
    click.echo(f"{'Pixels' if pixels else 'Nebulae'}: {counts}.")
    if not pixels:
        for line in _remarks(result.table) + doubts(result.table):
            click.echo(line)


def _remarks(table: Any) -> list[str]:
    if "field" in table["kind"]:
        return [
            "  One nebula or galaxy fills the field, and is measured whole. --pixels looks inside."
        ]
    count = int(table.meta["seeing_points"])
    source = f"from {count} points" if count else "not measured"
    return [f"  seeing: {table.meta['seeing_pix']} pixels ({source})"]


def _sources(files: tuple[str, ...]) -> dict[str, str] | list[str]:
    named = ["=" in file and not Path(file).exists() for file in files]
    if any(named) and not all(named):
        raise click.UsageError("Give every map as LINE=FILE, or none.")
    return dict(file.partition("=")[::2] for file in files) if all(named) else list(files)
