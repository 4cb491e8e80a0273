"""The entry point of ``astro-nebula`` and of ``python -m astro_nebula``."""

from astro_nebula.cli import main
from astro_nebula.startup import tune_process


def run() -> None:
    """Run the command line in a process of its own."""
    tune_process()
    main()


if __name__ == "__main__":
    run()
