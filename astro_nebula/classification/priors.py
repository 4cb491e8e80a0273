"""Priors that fit a table: the classes' shares at each depth, and the kinds within each class."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from astro_nebula.classes import class_named
from astro_nebula.classification.grids import Indices
from astro_nebula.classification.protocol import Spectra
from astro_nebula.classification.shares import Shares, as_shares, spell
from astro_nebula.classification.spectra import USELESS_ERROR
from astro_nebula.spectroscopy.lines import Floats

type PriorChoice = Shares | Literal["auto", "broad", "estimate"] | None

_SAMPLE = 16_384  # A longer table is judged by a sample of this many rows.
_DEPTH_LINES = ("oiii5007", "nii6584", "sii_sum")
_BLANK_DEPTH = -1.0
_DEPTHS = np.arange(_BLANK_DEPTH, 3, dtype=np.float32)  # Shares are fitted here, a dex apart.
_FEW_ROWS = 30  # At this many, a table's rows count for half.
# How many rows' worth of belief holds a table's shares to the broad ones, its shares at one depth
# to its shares overall, and a class's kinds to their broad mix.
_TABLE_PULL, _DEPTH_PULL, _MIX_PULL = 10, 1, 20
#: However long the table, only this much of a class's mix is taken from it. No model is exact, so
#: with more freedom one class's rare kinds would stand in for the members of another.
FREE_MIX = 0.5
_ITERATIONS = 30


@dataclass(frozen=True)
class Priors:
    """The classes' shares of a table.

    Attributes
    ----------
    classes : tuple of str
    overall : numpy.ndarray
        One share a class.
    fitted : bool
        Whether they are, or are to be, fitted to the table.
    by_depth : numpy.ndarray or None
        Once fitted, one row a class and one column a depth.
    lines : tuple of str
        The forbidden lines by which depth is judged.
    """

    classes: tuple[str, ...]
    overall: Floats
    fitted: bool = False
    by_depth: Floats | None = None
    lines: tuple[str, ...] = ()

    @classmethod
    def chosen(cls, choice: PriorChoice, classes: tuple[str, ...], broad: Shares) -> Priors:
        """Return the priors that a ``priors`` option asks for, or that a fit starts from."""
        word = "auto" if choice is None else choice if isinstance(choice, str) else ""
        shares: Any = broad if word in ("auto", "broad", "estimate") else choice
        return cls(classes, as_shares(shares, classes), word in ("auto", "estimate"))

    @classmethod
    def recorded(cls, meta: dict[str, Any], classes: tuple[str, ...]) -> Priors | None:
        """Return the priors that `settings` put in a result's ``meta``, if they are there."""
        if "priors" not in meta:
            return None
        overall = as_shares(dict(pair.split("=") for pair in meta["priors"].split(",")), classes)
        if "priors_by_depth" not in meta:
            return cls(classes, overall)
        lines, shares = json.loads(meta["priors_by_depth"])
        return cls(classes, overall, True, np.array(shares), tuple(lines))

    def settings(self) -> dict[str, Any]:
        """Return what a result's ``meta`` records."""
        record = {"priors": spell(self.classes, self.overall), "estimated": self.fitted}
        if self.by_depth is not None:
            record["priors_by_depth"] = json.dumps([self.lines, self.by_depth.round(5).tolist()])
        return record

    def at(self, spectra: Spectra) -> Floats:
        """Return each row's priors, ``(classes, rows)``."""
        if self.by_depth is None:
            return np.repeat(self.overall.astype(np.float32)[:, None], len(spectra), axis=1)
        return self.by_depth.astype(np.float32) @ _depth_weights(spectra, self.lines)


def fit_priors(
    broad: Priors, sample: Spectra, odds: Floats, owner: Indices, mix: Floats
) -> tuple[Priors, Floats]:
    """Fit a table's priors by expectation-maximisation, with Dirichlet priors at each level.

    Parameters
    ----------
    broad : Priors
        The shares that hold for a few rows.
    sample : Spectra
        The table's rows, or a sample of them.
    odds : numpy.ndarray
        Each kind's probability for equal class shares, ``(kinds, rows)``, on any scale in a row.
    owner, mix : numpy.ndarray
        Each kind's class, and its broad share of that class.

    Returns
    -------
    priors : Priors
    boost : numpy.ndarray
        How much commoner each kind is within its class here than it is broadly.
    """
    classes, size = broad.classes, len(sample)
    lines = tuple(line for line in _DEPTH_LINES if not np.isnan(sample.flux[line]).all())
    member = owner == np.arange(len(classes))[:, None]
    evidence = np.array([sample.evidence.get(name, np.ones(size)) for name in classes])
    odds = odds * (evidence[owner].astype(float) + 1e-12)
    near = _depth_weights(sample, lines).astype(float)
    # A row must not vote for its own prior, and so one row alone changes nothing.
    votes = near * (trust(size) * (1 - 1 / np.maximum(near.sum(1, keepdims=True), 1)))

    overall, boost = broad.overall, np.ones(len(owner))
    shares = np.repeat(overall[:, None], len(near), axis=1)
    for _ in range(_ITERATIONS):
        prior, likelihood = shares @ near, (member * boost) @ odds
        prior /= (prior * likelihood).sum(0)
        kinds = trust(size) * boost * (member * (prior @ odds.T)).sum(0)
        counts = member @ kinds
        free = FREE_MIX / (counts[owner] + _MIX_PULL)
        boost = 1 + free * (kinds / mix - counts[owner])
        overall = (counts + _TABLE_PULL * broad.overall) / (counts.sum() + _TABLE_PULL)
        shares = _shares_by_depth((prior * likelihood) @ votes.T, overall, classes)

    least = np.minimum([class_named(name).least_share for name in classes], broad.overall)
    shares = np.maximum(shares, least[:, None])
    return replace(broad, overall=overall, by_depth=shares / shares.sum(0), lines=lines), boost


def _shares_by_depth(counts: Floats, overall: Floats, classes: Sequence[str]) -> Floats:
    """Return shares from counts, ``(classes, depths)``. Having [O I] tells only of shocks."""
    shocks = [class_named(name).collisional for name in classes]
    pooled = np.tile(sum(np.hsplit(counts, 2)), 2)
    apart, pooled = (values + _DEPTH_PULL * overall[:, None] for values in (counts, pooled))
    others = np.logical_not(shocks)
    apart[others] = pooled[others] * apart[others].sum(0) / (pooled[others].sum(0) + 1e-30)
    return apart / apart.sum(0)


def trust(rows: int) -> float:
    """Return how much each of a table's rows counts in its priors: from 0 for one row, up to 1."""
    return max(rows - 1, 0) / (rows + _FEW_ROWS)


def sample_rows(spectra: Spectra) -> Indices:
    """Return the rows by which to judge a table, chosen by value, so that order changes nothing."""
    key = np.zeros(len(spectra))  # In single precision, different rows would tie.
    for index, values in enumerate([*spectra.flux.values(), spectra.error["hb"]]):
        if not np.isnan(values).all():
            key += np.fmax(values, -1) * np.sqrt(index + 2)
    picks = np.linspace(0, len(key) - 1, min(len(key), _SAMPLE)).round().astype(int)
    return np.argsort(key)[picks]


def _depth_weights(spectra: Spectra, lines: Sequence[str]) -> Floats:
    """Return the weights that interpolate between `_DEPTHS`, one column a spectrum.

    A row's depth is log(Hβ / σ) for the worst measured of the lines that decide a class. A blank
    is the shallowest of all, as a huge error is. The error of a line brighter than Hβ is taken
    relative to that line, since it may only be a share of the flux.

    Each depth comes twice, with [O I] and without. Many catalogues list that faint line only where
    they detect it, so shocks may be far commoner among the rows that have it.
    """
    error = np.where(np.isnan(spectra.error["hb"]), spectra.error["ha"], spectra.error["hb"])
    for line in lines:
        error = np.maximum(error, spectra.error[line] / np.maximum(spectra.flux[line], 1))
    depth = np.fmin(np.fmax(-np.log10(error), _BLANK_DEPTH), _DEPTHS[-1], dtype=np.float32)
    weights = np.maximum(1 - np.abs(depth - _DEPTHS[:, None]), 0)
    has_oi = np.fmax(1 - (spectra.error["oi6300"] / USELESS_ERROR["oi6300"]) ** 2, 0)
    return np.vstack([weights * has_oi, weights * (1 - has_oi)])
