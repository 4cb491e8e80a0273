"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from astro_nebula.files import check_output

Decorator = Callable[..., Any]
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

overwrite = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
seed = click.option("--seed", default=0, show_default=True, help="Seed of the random numbers.")
device = click.option("--device", help="cpu or cuda.  [default: a GPU if there is one]")
weights = click.option("--weights", type=FILE, help="Your own weights, in place of the shipped.")


def outputs(help: str, *, required: bool = False) -> Decorator:
    """Return an ``-o`` that may be repeated, once for each kind of file."""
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


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the options that were not given, so that the library's defaults hold."""
    return {name: value for name, value in settings.items() if value is not None}


def protect_inputs(outputs: list[Path | None], inputs: list[Any], overwrite: bool) -> None:
    """Refuse, before any work, outputs that exist, are named twice, or are inputs."""
    used = {Path(str(name).partition("[")[0]).expanduser().resolve() for name in inputs if name}
    for path in filter(None, outputs):
        if (resolved := path.expanduser().resolve()) in used:
            raise click.UsageError(f"{path} is an input, or is named twice. Choose another name.")
        check_output(path, overwrite=overwrite)
        used.add(resolved)
