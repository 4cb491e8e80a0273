import numpy as np
import pytest

from astro_nebula import detect
from astro_nebula.detection.protocol import Candidate


class Generous:
    """Draws the nebula's box 15% too large, and off centre."""

    default_threshold, weights_digest = 0.5, ""

    def find(self, halpha, r, mask, *, threshold):
        y, x = np.ogrid[-1:1:32j, -1:1:32j]
        return [Candidate((107, 104, 199, 196), "nebula", 1.0, np.hypot(x, y) < 1)]


@pytest.mark.parametrize(("peak", "x", "diameter"), [(300, 150, 80), (1, 153, 92)])
def test_the_pixels_give_the_size_only_where_the_isophote_is_clear(peak, x, diameter):
    rows, columns = np.ogrid[:300, :300]
    disc = peak * (np.hypot(columns - 150, rows - 150) < 40)
    halpha, r = np.random.default_rng(0).normal(size=(2, 300, 300))
    [row] = detect(halpha + disc, r + 0.07 * disc, backend=Generous()).table
    assert row["x"] == pytest.approx(x, abs=1)
    assert row["diameter_pix"] == pytest.approx(diameter, abs=2)
