"""Measure how faint a point a search finds, by planting some in the frames."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from astropy.modeling.models import Moffat2D
from numpy.typing import NDArray
from scipy.spatial import KDTree

from astro_nebula.detection import footprints
from astro_nebula.detection.pair import Pair
from astro_nebula.detection.protocol import Candidate

type Search = Callable[[Pair], list[Candidate]]

_PITCH_FWHMS, _LEAST_PITCH = 16, 64  # pixels
_PLANTED, _MOST_ROUNDS = 400, 12
_BETA = 3
_WINDOW = 0.15  # dex of flux, over which the shares are averaged


def recovered_shares(pair: Pair, search: Search, counts: NDArray, seed: int) -> NDArray:
    """Return the share of planted points that `search` finds, for each flux in `counts`."""
    rng, fwhm = np.random.default_rng(seed), pair.levels.fwhm[0]
    reach, pitch = int(4 * fwhm), max(int(_PITCH_FWHMS * fwhm), _LEAST_PITCH)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    stamp = Moffat2D(gamma=fwhm / 2 / np.sqrt(2 ** (1 / _BETA) - 1), alpha=_BETA)(across, down)
    planted, hits = [], []
    for _ in range(_MOST_ROUNDS):
        axes = (np.arange(reach + rng.integers(pitch), n - reach, pitch) for n in pair.shape)
        y, x = np.reshape(np.meshgrid(*axes), (2, -1))
        y, x = (axis[~pair.mask[y, x]] for axis in (y, x))
        fluxes, sown = rng.choice(counts, len(x)), pair.halpha.copy()
        for row, column, flux in zip(y, x, fluxes, strict=True):
            sown[row + down, column + across] += flux * stamp / stamp.sum()
        found = footprints.squares(search(replace(pair, halpha=sown)))[:, :2]
        planted += list(fluxes)
        hits += list(KDTree(found).query(np.c_[x, y])[0] < fwhm)
        if len(hits) >= _PLANTED:
            break
    near = np.abs(np.log10(np.divide.outer(counts, planted))) < _WINDOW
    return (near @ np.array(hits, float)) / np.maximum(near.sum(1), 1)
