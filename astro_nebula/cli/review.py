"""``astro-nebula review``."""

from pathlib import Path

import click

from astro_nebula.cli import options


@click.command("review")
@click.argument("survey", metavar="OUT", type=options.FOLDER)
@click.option(
    "--verdicts",
    type=options.FILE,
    multiple=True,
    help="A CSV file from the page, to merge into the catalogue. May be repeated.",
)
@click.option("--min-score", default=0.0, help="Leave lower scores off the page.")
def command(survey: Path, verdicts: tuple[Path, ...], min_score: float) -> None:
    """Write a page for vetting the survey in OUT by eye."""
    from astro_nebula.review import merge_verdicts, write_review

    for path in verdicts:
        catalogue = merge_verdicts(survey, path)
        judged = (catalogue["verdict"] != "").sum()
        click.echo(f"Merged {path}: {judged} of {len(catalogue)} objects have a verdict.")
    click.echo(f"Open {write_review(survey, min_score=min_score)} in a browser.")
