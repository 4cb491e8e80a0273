"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

type Decorator = Callable[..., Any]
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

overwrite = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
seed = click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Seed of the random numbers.",
)
device = click.option("--device", help="cpu or cuda.  [default: a GPU if there is one]")
segmentation = click.option("--segmentation", type=FILE, help="Also write a FITS image of the ids.")
weights = click.option("--weights", type=FILE, help="Your own weights, in place of the shipped.")


def outputs(kinds: str, *, required: bool = False) -> Decorator:
    """Return an ``-o`` that may be repeated, once for each of the `kinds` of file."""
    help = f"{kinds}. May be repeated."
    return click.option(
        "-o", "--output", "outputs", type=FILE, multiple=True, required=required, help=help
    )


def together(*decorators: Decorator) -> Decorator:
    """Join several options into one decorator."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[list[str]]:
    """Split each ``KEY=VALUE`` of a repeated option."""
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"{text!r} is not of the form {option.metavar}.")
    return [text.split("=", 1) for text in texts]


def line_names(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Read each ``LINE=NAME`` of a repeated option. With no name, the line is left out."""
    return {line: name or None for line, name in pairs(context, option, texts)}


def match(*, required: bool = False) -> Decorator:
    """Return ``--match``, and a ``--radius`` that is passed on as an angle."""
    return together(
        click.option(
            "--match",
            metavar="CATALOGUE",
            required=required,
            help="Match against a file with positions, or 'hash' or 'vizier:ID' from VizieR.",
        ),
        click.option(
            "--radius",
            type=float,
            callback=lambda _context, _option, size: None if size is None else f"{size} arcsec",
            help="The farthest match, in arcseconds.  [default: 20]",
        ),
    )


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the options that were not given, so that the library's defaults hold."""
    return {name: value for name, value in settings.items() if value is not None}
