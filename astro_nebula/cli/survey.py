"""``astro-nebula survey``."""

import math
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from astro_nebula import survey
from astro_nebula.cli import options
from astro_nebula.cli.frame_options import photometry_options, search_options
from astro_nebula.cli.outputs import tally

_BAND_HELP = "A file pattern or filter name for {}, where headers do not say. May be repeated."


@click.command("survey")
@click.argument("frames", metavar="DIR", type=options.FOLDER)
@click.option("-o", "--output", type=options.FOLDER, required=True, help="The folder to write.")
@click.option("--dry-run", is_flag=True, help="List the pairs and the time, and write nothing.")
@click.option("--halpha", metavar="PATTERN", multiple=True, help=_BAND_HELP.format("Hα"))
@click.option("--r", metavar="PATTERN", multiple=True, help=_BAND_HELP.format("r"))
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Files or folders to leave out.")
@options.match()
@search_options
@photometry_options
@click.option("--scheduler", metavar="ADDRESS", help="A dask scheduler.  [default: run here]")
@click.option("--workers", type=int, help="How many to start here.  [default: one a core]")
@click.option("--overwrite", is_flag=True, help="Search every frame again. Verdicts are kept.")
def command(
    frames: Path,
    output: Path,
    dry_run: bool,
    match: str | None,
    radius: str | None,
    **settings: Any,
) -> None:
    """Search all the frames in DIR, and make one catalogue. Run it again to resume."""
    if dry_run:
        _print_plan(survey.plan_survey(frames, output, **settings))
        return
    catalogue = survey.run_survey(frames, output, match=match, radius=radius, **settings)
    click.echo(f"Wrote {output / 'catalogue.ecsv'}. Objects: {tally(catalogue['match_status'])}.")
    click.echo(f"To vet them: astro-nebula review {output}")


def _print_plan(plan: Any) -> None:
    for halpha, r, done in plan.pairs.iterrows():
        click.echo(f"{'done' if done else 'pair':<9}{halpha}{f' + {r}' if r else ' alone'}")
    for frame, status, cause in plan.frames.iterrows("frame", "status", "cause"):
        if status not in ("paired", "alone"):
            click.echo(f"{status:<9}{frame}: {cause}")
    waiting, seconds = len(plan.pairs) - plan.pairs["done"].sum(), plan.time.value
    time = "unknown" if math.isnan(seconds) else timedelta(seconds=math.ceil(seconds))
    click.echo(
        f"{waiting} of {len(plan.pairs)} pairs to search. "
        f"Expected time with {plan.workers} worker{'s' * (plan.workers > 1)}: {time}."
    )
