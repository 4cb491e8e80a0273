"""The entry point of ``astro-nebula`` and of ``python -m astro_nebula``."""

from astro_nebula.cli import main
from astro_nebula.startup import spare_the_collector


def run() -> None:
    """Run the command line in a process of its own."""
    spare_the_collector()
    main()


if __name__ == "__main__":
    run()
