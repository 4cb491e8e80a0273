"""Show how far long work has come."""

from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm


def progress_bar(
    items: Iterable[Any] | None, title: str, unit: str, *, shown: bool, **options: Any
) -> tqdm:
    """Return a bar that appears in a terminal or a notebook, and never fills a log."""
    return tqdm(items, title, unit=unit, disable=None if shown else True, **options)
