"""``astro-nebula evaluate``."""

from itertools import chain
from pathlib import Path
from typing import Any

import click

import astro_nebula as library
from astro_nebula.cli import options
from astro_nebula.cli.frame_options import in_pairs, search_options
from astro_nebula.cli.options import given
from astro_nebula.cli.outputs import protect_inputs
from astro_nebula.figures import save_figure

_OUTPUTS = "detections.ecsv truth.ecsv precision_recall.png misses.png false_detections.png"


@click.command("evaluate")
@click.argument(
    "frames", nargs=-1, required=True, callback=in_pairs, metavar="HALPHA R [HALPHA R]..."
)
@click.option(
    "--truth",
    "truths",
    metavar="FILE",
    multiple=True,
    required=True,
    help="The known nebulae: a region file, or a table with positions and diameters. "
    "Give one for all the pairs, or one for each.",
)
@click.option("-o", "--output", type=options.FOLDER, help="A folder for tables and pictures.")
@search_options
@options.overwrite
def command(
    frames: list[tuple[str, str]],
    truths: tuple[str, ...],
    output: Path | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Score a detector against known nebulae: AP50, recall and precision."""
    if len(truths) not in (1, len(frames)):
        raise click.UsageError(f"Give --truth once, or once for each of the {len(frames)} pairs.")
    paths = [output / name for name in _OUTPUTS.split()] if output else []
    protect_inputs(paths, chain(*frames, truths), overwrite)

    from astro_nebula.progress import progress_bar

    bar = progress_bar(frames, "Searching", "pair", shown=True, leave=False)
    known = list(truths) if truths[1:] else truths[0]
    result = library.evaluate_search(bar, known, **given(settings))
    click.echo(result)
    if output:
        for table, path in zip((result.detections, result.truth), paths[:2], strict=True):
            library.write_table(table, path, overwrite=overwrite)
        plots = result.plot, result.plot_misses, result.plot_false_detections
        for plot, path in zip(plots, paths[2:], strict=True):
            save_figure(plot(), path, overwrite=overwrite)
        click.echo(f"Wrote the tables, the curve and the sheets of mistakes to {output}.")
