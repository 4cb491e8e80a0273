"""Keep prepared tiles, and serve each several times: making one costs more than learning it."""

from collections.abc import Callable

import torch
from torch import Tensor

from astro_nebula.detection.network.tiles import Tiles
from astro_nebula.detection.simulate.draws import Draws

type TileSource = Callable[[Draws, int], Tiles]

ECHOES = 4  # how often a tile is served, on average
BATCHES = 24  # that the pool holds, so that a tile returns only after many steps
FADING = 0.5  # a tile is this much less likely to be served after each time
HARD, HARDEST = 0.15, 2.0  # but more likely by this share of its false detection's loss, to a limit


class Pool:
    """The latest tiles of a source. New ones, and those that fooled the network, come first."""

    def __init__(self, source: TileSource, batch: int, device: torch.device) -> None:
        self._source, self._batch = source, batch
        # A GPU is fast only on many tiles at once, and a CPU on what stays in its cache.
        self._chunk = 2 * batch if device.type == "cuda" else 2
        self._urgency = torch.zeros(BATCHES * batch, device=device)
        self._made = self._served = 0

    def serve(self, draw: Draws, turn: int) -> Tiles:
        """Return a batch in one of its eight orientations, which `turn` counts through."""
        self._served += self._batch
        while self._made < self._batch + self._served // ECHOES:
            self._store(self._source(draw, self._chunk))
        self._rows = self._urgency.multinomial(self._batch, generator=draw.generator)
        tiles = self._tiles.take(self._rows)
        for flip in range(turn % 8):
            tiles = tiles.mirrored() if flip % 2 else tiles.transposed()
        return tiles._replace(pair=tiles.pair.float())

    def report(self, worst: Tensor) -> None:
        """Take the loss of the worst false detection in each tile of the last batch."""
        hardness = HARD * worst.nan_to_num().clamp(max=HARDEST)
        self._urgency[self._rows] = (FADING * self._urgency[self._rows] + hardness).clamp(min=1e-6)

    def _store(self, tiles: Tiles) -> None:
        tiles, size = tiles._replace(pair=tiles.pair.half()), len(self._urgency)
        if not self._made:
            self._tiles = Tiles(*(part.new_empty(size, *part.shape[1:]) for part in tiles))
        rows = slice(self._made % size, self._made % size + self._chunk)
        for stored, part in zip(self._tiles, tiles, strict=True):
            stored[rows] = part
        self._urgency[rows] = 1
        self._made += self._chunk
