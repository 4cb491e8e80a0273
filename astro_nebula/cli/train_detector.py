"""``astro-nebula train detector``."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import click

from astro_nebula import catalogues, detection, review
from astro_nebula.cli import options
from astro_nebula.cli.frame_options import in_pairs
from astro_nebula.cli.outputs import protect_inputs


@click.command("detector", context_settings={"show_default": True})
@click.argument("frames", nargs=-1, callback=in_pairs, metavar="[HALPHA R]...")
@click.option("-o", "--output", type=options.FILE, required=True, help="The weights to write.")
@click.option(
    "--labels",
    metavar="FILE",
    multiple=True,
    help="The known nebulae: a region file, or a table such as a HASH export. "
    "Give one for all the pairs, or one for each.",
)
@click.option(
    "--fetch",
    type=options.FOLDER,
    help="Download IPHAS and VPHAS+ cut-outs of the --labels table into this folder, to train on.",
)
@click.option("--survey", type=options.FOLDER, help="Train on the verdicts in a survey's folder.")
@click.option("--held-out", default=0.2, help="The share of the objects kept for validation.")
@click.option("--start", default="shipped", help="shipped, scratch, imagenet, or a weights file.")
@click.option("--average-with", help="Earlier weights, or shipped, to average the result with.")
@click.option("--preset", type=click.Choice(["compact", "paper"]), default="compact")
@click.option("--steps", default=500, help="Stop after this many steps.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Or after this long.")
@click.option("--batch", default=8, help="Tiles in a step.")
@click.option("--learning-rate", type=float, help="[default: the preset's; a tenth to fine-tune]")
@options.seed
@options.device
@options.overwrite
def command(
    frames: list[tuple[str, str]],
    output: Path,
    labels: tuple[str, ...],
    fetch: Path | None,
    survey: Path | None,
    held_out: float,
    **settings: Any,
) -> None:
    """Train the swin detector on simulations, and on labelled frames if any are given.

    An interrupted run resumes when the same command is given again.
    """
    allowed = {1} if fetch else {1, len(frames)} if frames else {0}
    if len(labels) not in allowed:
        raise click.UsageError(
            "Give frames with --labels (once, or once a pair), or --fetch with one --labels table."
        )
    protect_inputs([output], chain(*frames, labels), settings["overwrite"])
    if not (labels or survey):
        click.echo(f"Wrote {detection.train_detector(output, **settings)}, trained on simulations.")
        return

    examples = _examples(frames, labels, fetch, survey)
    labelled = detection.LabelledFrames(examples, held_out=held_out, seed=settings["seed"])
    click.echo(labelled)
    click.echo(f"Wrote {detection.train_detector(output, frames=labelled, **settings)}.")
    if labelled.can_validate:
        for name, weights in (("shipped", None), ("new", output)):
            click.echo(
                f"Held out, {name} weights: {labelled.validate(weights, settings['device'])}"
            )


def _examples(
    frames: list[tuple[str, str]], labels: tuple[str, ...], fetch: Path | None, survey: Path | None
) -> Iterator[tuple[Any, Any, Any]]:
    from astro_nebula.detection.truth import load_truth

    known = [load_truth(source) for source in labels]
    for index, (halpha, r) in enumerate(frames):
        yield halpha, r, known[index % len(known)]
    if fetch:
        for row in catalogues.fetch_cutouts(labels[0], fetch):
            yield row["halpha"], row["r"], known[0]
    if survey:
        for frame in review.reviewed_frames(survey):
            yield frame.halpha, frame.r, frame.objects
