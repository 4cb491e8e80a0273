"""``astro-nebula reproduce``."""

from pathlib import Path
from typing import Any

import click

from astro_nebula.cli import options
from astro_nebula.cli.options import pairs
from astro_nebula.cli.spectra_options import column_option, grid_option


@click.group("reproduce")
def command() -> None:
    """Run a paper's experiments on your own data."""


@command.command()
@click.argument("table")
@click.option(
    "-o",
    "--output",
    type=options.FOLDER,
    default="reproduced",
    show_default=True,
    help="The folder for the tables and figures.",
)
@click.option(
    "--only",
    help="A list from: bpt,backends,networks,embeddings,specialised,strength,noise.",
)
@column_option
@click.option("--labels", help="The column of known classes.  [default: true_label or label]")
@click.option("--cuts", is_flag=True, help="Apply the paper's sample cuts.")
@grid_option
@click.option(
    "--specialised",
    multiple=True,
    metavar="CLASS=FILE",
    callback=pairs,
    help="A catalogue to match within 0.4″. PN=scheuermann and SNR=li come from VizieR.",
)
@click.option("--members", default=20, show_default=True, help="The size of each ensemble.")
@click.option("--max-epochs", default=500, show_default=True, help="If early stopping never acts.")
@options.seed
@options.overwrite
def classification(
    table: str,
    output: Path,
    only: str | None,
    grids: dict[str, list[str]] | None,
    specialised: list[list[str]],
    **settings: Any,
) -> None:
    """Run the experiments of Belfiore et al. (2025) on a TABLE, labelled or not.

    TABLE is a file of line fluxes, or "congiu" to download the paper's catalogue from VizieR.
    """
    from astro_nebula.catalogues.phangs import PUBLISHED
    from astro_nebula.classification.experiments import reproduce_classification
    from astro_nebula.classification.grids import PAPER_GRIDS, load_grids

    def load(name: str) -> Any:
        return PUBLISHED[name]() if name in PUBLISHED and not Path(name).exists() else name

    if only:
        settings["experiments"] = [name.strip() for name in only.split(",")]
    tables = reproduce_classification(
        load(table),
        output,
        grids=load_grids(PAPER_GRIDS | (grids or {})),
        specialised={name: (label, load(name)) for label, name in specialised},
        **settings,
    )
    for name in sorted(tables.keys() & {"backends", "scores"}):
        shown = tables[name].copy()
        shown.round(3)
        click.echo("\n".join(shown.pformat(max_lines=-1, max_width=-1)) + "\n")
    click.echo(f"Wrote the tables and figures to {output}")
