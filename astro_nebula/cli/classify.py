"""``astro-nebula classify``."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from astro_nebula.cli import options


def pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[list[str]]:
    """Split each ``KEY=VALUE`` of a repeated option."""
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"{text!r} is not of the form {option.metavar}.")
    return [text.split("=", 1) for text in texts]


def shares(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    """Read ``0.8,0.02,0.18`` or ``HII=0.8,PN=0.02,SNR=0.18``. The library checks the numbers."""
    if text is None or text == "estimate":
        return text
    parts = [part.strip() for part in text.split(",")]
    return dict(part.partition("=")[::2] for part in parts) if "=" in text else parts


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the options that were not given, so that the library's defaults hold."""
    return {name: value for name, value in settings.items() if value is not None}


def _by_class(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    sources: dict[str, list[str]] = {}
    for name, table in pairs(context, option, texts):
        sources.setdefault(name, []).append(table)
    return sources or None


grids = click.option(
    "--grid",
    "grids",
    multiple=True,
    metavar="CLASS=TABLE",
    callback=_by_class,
    help="A class's models to train on; TABLE may be 'packaged'. Repeat it for each class.",
)


@click.command("classify")
@click.argument("table", type=options.FILE)
@click.option("-o", "--output", type=options.FILE, required=True, help="The table to write.")
@click.option("--backend", default="amortized", show_default=True, help="See `backends`.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="LINE=NAME",
    callback=pairs,
    help="A line's column, or its value in every row (hb=100). May be repeated.",
)
@click.option("--priors", callback=shares, help="Class shares (0.8,0.02,0.18), or 'estimate'.")
@click.option("--distance", help="Such as '9.8 Mpc', or a column. Rules out too bright PNe.")
@click.option("--flux-unit", help="Such as '1e-20 erg/(s cm2)', if --distance needs it.")
@click.option("--limit-sigma", type=float, help="The σ of upper limits.  [default: 3]")
@click.option(
    "--default-error", type=float, help="Fractional, where none is given.  [default: 0.1]"
)
@options.weights
@grids
@click.option(
    "--option",
    "extra",
    multiple=True,
    metavar="KEY=VALUE",
    callback=pairs,
    help="Any other option of the backend, such as safe=false. May be repeated.",
)
@options.overwrite
def command(
    table: Path,
    output: Path,
    columns: list[list[str]],
    extra: list[list[str]],
    overwrite: bool,
    **settings: Any,
) -> None:
    """Label the rows of a TABLE of line fluxes as HII, PN or SNR."""
    from astro_nebula.classification.api import classify
    from astro_nebula.classification.flags import ClassifyFlag
    from astro_nebula.tables import check_table_output, write_table

    check_table_output(output, overwrite=overwrite)
    more = {name.replace("-", "_"): _literal(text) for name, text in extra}
    if taken := more.keys() & {*settings, "catalogue", "columns"}:
        raise click.UsageError(f"--option cannot set {', '.join(taken)}. See --help for the way.")
    settings = given(settings) | more
    result = classify(table, columns={line: name or None for line, name in columns}, **settings)
    write_table(result, output, overwrite=overwrite)

    counts = Counter(result["label"].data.tolist()).most_common()
    click.echo(f"{output}: {', '.join(f'{n} {label}' for label, n in counts) or 'no rows'}")
    for flag in ClassifyFlag.MISSING_LINE, ClassifyFlag.NO_SIGNAL, ClassifyFlag.UNLIKE_MODELS:
        if count := (result["flags"] & flag != 0).sum():
            click.echo(f"  {count} flagged {flag.name}")


def _literal(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return text
