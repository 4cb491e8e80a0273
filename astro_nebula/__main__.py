"""Run the command line as ``python -m astro_nebula``."""

from astro_nebula.cli import main

if __name__ == "__main__":
    main()
