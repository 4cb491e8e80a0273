"""``astro-nebula review``."""

from pathlib import Path

import click

from astro_nebula import review
from astro_nebula.cli import options

_DISPUTES_LISTED = 10


@click.command("review")
@click.argument("survey", metavar="OUT", type=options.FOLDER)
@click.option(
    "--verdicts",
    type=options.FILE,
    multiple=True,
    help="A CSV file from the page, to merge into the catalogue. May be repeated.",
)
@click.option(
    "--reviewer",
    metavar="NAME",
    help="Whose verdicts they are, where a file does not say.  [default: the file's name]",
)
@click.option("--min-score", default=0.0, help="Leave lower scores off the page.")
@click.option(
    "--targets",
    type=options.FILE,
    help="Write the candidates to this table, and their finder charts beside it.",
)
@click.option("--overwrite", is_flag=True, help="Replace a target list that exists.")
def command(
    survey: Path,
    verdicts: tuple[Path, ...],
    reviewer: str | None,
    min_score: float,
    targets: Path | None,
    overwrite: bool,
) -> None:
    """Write a page for vetting the survey in OUT by eye."""
    for path in verdicts:
        catalogue = review.merge_verdicts(survey, path, reviewer=reviewer)
        judged = (catalogue["verdict"] != "").sum()
        click.echo(f"Merged {path}: {judged} of {len(catalogue)} objects have a verdict.")
    if verdicts and len(disputed := catalogue[catalogue["verdict"] == "disputed"]):
        click.echo(f"Reviewers disagree on {len(disputed)}, marked 'disputed' in the catalogue:")
        for name, reviews in disputed[:_DISPUTES_LISTED].iterrows("id", "reviews"):
            click.echo(f"  {name}  {reviews}")
    click.echo(f"Open {review.write_review(survey, min_score=min_score)} in a browser.")
    if targets:
        listed = review.write_targets(survey, targets, overwrite=overwrite)
        charts = targets.parent / Path(listed["chart"][0]).parent
        click.echo(f"Wrote {len(listed)} targets to {targets}, and their charts to {charts}.")
