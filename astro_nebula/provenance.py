"""Record how a result was made."""

from typing import Any

from astro_nebula import __version__


def provenance(backend: str, weights: str = "", **settings: Any) -> dict[str, str]:
    """Return a result's ``meta`` as flat strings, which every table format can hold."""
    record = {"version": __version__, "backend": backend, "weights": weights or "none", **settings}
    return {name: str(value) for name, value in record.items()}
