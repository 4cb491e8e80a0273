"""``astro-nebula backends``."""

import inspect

import click

from astro_nebula.exceptions import BackendError
from astro_nebula.plugins import CLASSIFIERS, DETECTORS, backend_names, load_backend


@click.command("backends")
def command() -> None:
    """List the installed classifiers and detectors."""
    for title, group in (("Classifiers", CLASSIFIERS), ("Detectors", DETECTORS)):
        click.echo(f"{title}:")
        for name in backend_names(group):
            try:
                summary = (inspect.getdoc(load_backend(group, name)) or "").partition("\n")[0]
            except BackendError as error:
                summary = f"BROKEN. {error}"
            click.echo(f"  {name:<14}{summary}")
