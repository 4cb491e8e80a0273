from collections import Counter
from itertools import count

import pytest
import torch

from astro_nebula.detection.network.tiles import NEBULA, Tiles
from astro_nebula.detection.simulate.draws import Draws
from astro_nebula.detection.training.pool import Pool


def numbered_pool():
    """A pool whose tiles each hold their own number, in one labelled pixel off every diagonal."""
    numbers = count(1)

    def source(draw, size):
        pair = torch.zeros(size, 2, 8, 8)
        pair[:, 0, 1, 3] = torch.tensor([next(numbers) for _ in range(size)])
        boxes = torch.tensor([3.0, 1, 4, 2]).expand(size, 1, 4)
        return Tiles(pair, pair[:, :1] >= 0, pair[:, :1] > 0, boxes, torch.full((size, 1), NEBULA))

    return Pool(source, 4, torch.device("cpu")), Draws.seeded(0)


def test_labels_follow_their_pixels_through_all_eight_orientations():
    (pool, draw), places = numbered_pool(), set()
    for turn in range(8):
        tiles = pool.serve(draw, turn)
        x, y = tiles.boxes[0, 0, :2].long().tolist()
        assert (tiles.pair[:, 0, y, x] > 0).all()
        assert tiles.footprints[:, 0, y, x].all()
        places.add((x, y))
    assert len(places) == 8


def test_tiles_are_used_four_times_and_those_that_fool_the_network_more():
    (pool, draw), served = numbered_pool(), Counter()
    for turn in range(400):
        numbers = pool.serve(draw, turn).pair.amax((1, 2, 3)).long()
        served.update(numbers.tolist())
        pool.report(2.0 * (numbers % 10 == 0))
    assert served.total() / max(served) == pytest.approx(4, abs=0.1)
    hard, easy = (sum(served[n] for n in range(first, 300, 10)) for first in (100, 101))
    assert hard > 2 * easy > 2 * 20
