import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from astro_nebula.detection.network.merge import merge
from astro_nebula.detection.network.model import Objects
from astro_nebula.detection.network.search import binned
from astro_nebula.detection.windows import spans


def survivors(*rows):
    """Merge squares of (x, y, side, logit), and return the sides of those kept."""
    x, y, side, logit = torch.tensor(rows, dtype=torch.float32).view(-1, 4).T
    boxes = torch.stack([x - side / 2, y - side / 2, x + side / 2, y + side / 2], 1)
    same = torch.zeros(len(rows), dtype=torch.long)
    kept = merge(Objects(same, boxes, same + 1, logit, torch.ones(len(rows), 2, 2))).boxes
    return (kept[:, 2] - kept[:, 0]).tolist()


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        pytest.param([], [], id="nothing"),
        pytest.param([(0, 0, 50, 2), (3, 0, 54, 4)], [54], id="duplicates"),
        pytest.param([(0, 0, 50, 2), (60, 0, 40, 4)], [40, 50], id="neighbours"),
        pytest.param([(0, 0, 600, 2), (200, 0, 150, 5)], [600], id="an arc of a ring"),
        pytest.param([(0, 0, 600, 2), (200, 0, 20, 1)], [600], id="a knot"),
        pytest.param([(0, 0, 600, 2), (200, 0, 20, 6)], [20, 600], id="a sure one in projection"),
        pytest.param([(0, 0, 100, -2), (10, 0, 40, 5)], [40], id="an unlikely blend"),
    ],
)
def test_one_row_an_object(rows, kept):
    assert survivors(*rows) == kept


@given(st.integers(16, 40_000))
def test_every_place_is_reported_by_a_window_that_sees_around_it(size):
    windows = spans(size, 4224, 384, 192, slack=48)
    places = np.arange(size) + 0.5
    reported = np.zeros(size, bool)
    for pixels, low, high in windows:
        assert 0 <= pixels.start < pixels.stop <= min(size, pixels.start + 4224)
        mine = places[(places >= low) & (places < high)]
        assert pixels.start == 0 or mine.min() - pixels.start >= 140
        assert pixels.stop == size or pixels.stop - mine.max() >= 140
        reported[mine.astype(int)] = True
    assert reported.all()


def test_binning_averages_the_unmasked_pixels():
    rng = np.random.default_rng(0)
    image, mask = rng.normal(size=(303, 50)).astype("f4"), rng.random((303, 50)) < 0.3
    [result], empty = binned([torch.from_numpy(image)], torch.from_numpy(mask), 4)
    blocks = np.ma.array(image, mask=mask)[:300, :48].reshape(75, 4, 12, 4)
    np.testing.assert_allclose(result, blocks.mean((1, 3)), atol=1e-5)
    np.testing.assert_array_equal(empty, blocks.count((1, 3)) < 8)
