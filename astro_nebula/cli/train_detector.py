"""``astro-nebula train detector``."""

from pathlib import Path
from typing import Any

import click

from astro_nebula.cli import options


@click.command("detector")
@click.option("-o", "--output", type=options.FILE, required=True, help="The weights to write.")
@click.option("--start", default="shipped")
@click.option("--preset", default="compact")
@click.option("--steps", default=500)
@click.option("--minutes", type=float)
@click.option("--batch", default=8)
@click.option("--learning-rate", type=float)
@options.seed
@options.device
@options.overwrite
def command(output: Path, **settings: Any) -> None:
    """Train the swin detector."""
    from astro_nebula.detection.training.api import train_detector

    train_detector(output, **settings)
