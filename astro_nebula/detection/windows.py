"""Search a large frame in overlapping windows, which bound the memory."""

import math
from itertools import pairwise
from typing import Any, NamedTuple


class Span(NamedTuple):
    """A window's pixels along one axis, and the part of the axis whose objects it reports."""

    pixels: slice
    low: float
    high: float

    def reports(self, centres: Any) -> Any:
        """Return whether objects with these centres, along the axis, are this window's."""
        return (centres >= self.low) & (centres < self.high)


def spans(size: int, window: int, overlap: int, multiple: int = 1, slack: float = 0) -> list[Span]:
    """Cover an axis with the fewest, and then the shortest, windows that overlap enough.

    Their length is a `multiple` of something, and both report what is within `slack` of a seam.
    """
    if size <= window:
        return [Span(slice(0, size), -math.inf, math.inf)]
    count = math.ceil((size - overlap) / (window - overlap))
    length = multiple * math.ceil(((size - overlap) / count + overlap) / multiple)
    starts = [round(index * (size - length) / (count - 1)) for index in range(count)]
    seams = [-math.inf, *((a + length + b) / 2 for a, b in pairwise(starts)), math.inf]
    return [
        Span(slice(start, start + length), low - slack, high + slack)
        for start, (low, high) in zip(starts, pairwise(seams), strict=True)
    ]
