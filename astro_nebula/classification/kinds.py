"""Kinds within a class, such as highly excited H II regions, whose numbers a table can reveal."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from astro_nebula.classes import class_named
from astro_nebula.classification.grids import Grids, Indices
from astro_nebula.classification.simulate import vary
from astro_nebula.spectroscopy.lines import Floats, with_sii_sum

# Kinds are cells in these ratios, each with a scale and a power that make the cells small where
# the classes meet.
_AXES = {"oiii5007": (0.75, 0.75), "nii6584": (1.5, 0.5), "sii_sum": (2.0, 0.5)}
_EXAMPLES = 10_000  # of each class


class Kinds(NamedTuple):
    """For each kind: its class's index, its broad share of that class, and its cell's centre."""

    label: Indices
    share: Floats
    centre: Floats

    def assign(self, flux: Mapping[str, Floats], label: Indices) -> Indices:
        """Return the kind of each true spectrum, given its class."""
        nearness = 2 * _coordinates(flux) @ self.centre.T - np.sum(self.centre**2, axis=1)
        return np.where(label[:, None] == self.label, nearness, -np.inf).argmax(1)


def find_kinds(grids: Grids, rng: np.random.Generator) -> Kinds:
    """Divide each class's simulated nebulae into kinds, by k-means."""
    from sklearn.cluster import KMeans  # Slow to import, and only training needs it.

    parts = []
    for label, name in enumerate(grids.classes):
        flux = vary(grids.sample_classes(np.full(_EXAMPLES, label), rng), grids, rng, widely=True)
        count = class_named(name).kinds
        cells = KMeans(count, random_state=rng.integers(2**31)).fit(_coordinates(flux))
        share = np.bincount(cells.labels_) / _EXAMPLES
        parts.append((np.full(count, label), share, cells.cluster_centers_))
    return Kinds(*map(np.concatenate, zip(*parts, strict=True)))


def _coordinates(flux: Mapping[str, Floats]) -> Floats:
    flux = with_sii_sum(dict(flux))
    axes = {line: _AXES[line] for line in _AXES if line in flux} or dict.fromkeys(flux, (1, 0.5))
    return np.column_stack([scale * flux[line] ** power for line, (scale, power) in axes.items()])
