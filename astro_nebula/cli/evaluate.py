"""``astro-nebula evaluate``."""

from pathlib import Path
from typing import Any

import click

from astro_nebula.cli import options
from astro_nebula.cli.frame_options import search_options
from astro_nebula.cli.options import given, protect_inputs

_OUTPUTS = "detections.ecsv truth.ecsv precision_recall.png misses.png false_detections.png"


@click.command("evaluate")
@click.argument("frames", nargs=-1, required=True, metavar="HALPHA R [HALPHA R]...")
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
    frames: tuple[str, ...],
    truths: tuple[str, ...],
    output: Path | None,
    backend: str,
    threshold: float | None,
    refine: bool,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Score a detector against known nebulae: AP50, recall and precision."""
    if len(frames) % 2:
        raise click.UsageError("Give the frames in pairs: an Hα frame, then its r frame.")
    pairs = list(zip(frames[::2], frames[1::2], strict=True))
    if len(truths) not in (1, len(pairs)):
        raise click.UsageError(f"Give --truth once, or once for each of the {len(pairs)} pairs.")
    paths = [output / name for name in _OUTPUTS.split()] if output else []
    protect_inputs([*paths], [*frames, *truths], overwrite)

    from tqdm import tqdm

    from astro_nebula.detection.api import create_detector, detect
    from astro_nebula.detection.evaluation import LOWEST_SCORE, evaluate
    from astro_nebula.plotting import save_figure
    from astro_nebula.tables import write_table

    detector = create_detector(backend, **given(settings))
    threshold = detector.default_threshold if threshold is None else threshold
    found = (
        detect(*pair, backend=detector, threshold=min(threshold, LOWEST_SCORE), refine=refine)
        for pair in tqdm(pairs, unit="pair", disable=None, leave=False)
    )
    result = evaluate(found, list(truths) if truths[1:] else truths[0], threshold=threshold)
    click.echo(result)
    if output:
        for table, path in zip((result.detections, result.truth), paths[:2], strict=True):
            write_table(table, path, overwrite=overwrite)
        plots = result.plot, result.plot_misses, result.plot_false_detections
        for plot, path in zip(plots, paths[2:], strict=True):
            save_figure(plot(), path, overwrite=overwrite)
        click.echo(f"Wrote the tables, the curve and the sheets of mistakes to {output}.")
