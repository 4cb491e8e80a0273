"""Share NumPy's work, which is mostly on one thread, between two."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits


def in_threads[Piece, Result](
    work: Callable[[Piece], Result], pieces: Sequence[Piece]
) -> list[Result]:
    """Return the result of `work` on each piece, in order."""
    if len(pieces) < 2:
        return list(map(work, pieces))
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(2) as pool:  # BLAS's would starve ours.
        return list(pool.map(work, pieces))
