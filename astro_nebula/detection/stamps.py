"""Cut small pieces from frames, and take statistics of many pieces at once."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from astro_nebula.robust import median

type Stack = NDArray[np.float32]


def cut(
    image: NDArray[Any], left: ArrayLike, bottom: ArrayLike, shape: tuple[int, int], fill: Any
) -> NDArray[Any]:
    """Return a stack of stamps with the given first pixels, holding `fill` beyond the image."""
    corners = np.column_stack([np.atleast_1d(left), np.atleast_1d(bottom)]).tolist()
    stamps = np.full((len(corners), *shape), fill, image.dtype)
    for stamp, (x, y) in zip(stamps, corners, strict=True):
        piece = image[max(y, 0) : max(y + shape[0], 0), max(x, 0) : max(x + shape[1], 0)]
        stamp[max(-y, 0) :, max(-x, 0) :][: piece.shape[0], : piece.shape[1]] = piece
    return stamps


def block_mean(stamps: NDArray[Any], size: int) -> NDArray[np.float32]:
    """Average the last two axes in square blocks, dropping what is left over at the far edges."""
    if size == 1:
        return stamps.astype(np.float32, copy=False)
    rows, columns = (length // size * size for length in stamps.shape[-2:])
    stamps = stamps[..., :rows, :columns]
    bands = stamps.reshape(*stamps.shape[:-2], rows // size, size, columns).sum(-2, np.float32)
    # Summing strided columns is far faster than reducing a short last axis.
    return reduce(np.add, (bands[..., start::size] for start in range(size))) / size**2


def bin_for_display(images: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    """Bin images that are in units of the noise, keeping them so. NaN is left out of each block."""
    known = ~np.isnan(images)
    share = block_mean(known, size)
    share[share == 0] = np.nan
    return block_mean(np.where(known, images, 0), size) / share * np.float32(size)


def medians(stamps: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each stamp's median, ignoring NaNs, with the shape (stamps, 1, 1)."""
    return median(stamps.reshape(len(stamps), stamps.shape[1] * stamps.shape[2]))[:, None, None]


def spreads(stamps: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each stamp's robust standard deviation, ignoring NaNs, as `medians` does."""
    return 1.4826 * medians(np.abs(stamps - medians(stamps)))
