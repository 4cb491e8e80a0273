"""Grids of model spectra, packaged or the user's own, and their division into sets."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from astro_nebula.classes import CLASSES, UNKNOWN
from astro_nebula.classification.population import packaged_tables
from astro_nebula.classification.shares import Shares, as_shares
from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.spectroscopy.lines import CASE_B, LINES, SII_LOW_DENSITY_SHARE, Floats, take_rows
from astro_nebula.spectroscopy.reading import extract_lines, read_spectra
from astro_nebula.tables.columns import as_floats, as_text, find_column, list_names, split_mask

type Seed = int | np.random.Generator
type Indices = NDArray[np.integer]
#: The default grids of ``nn``, of the plain DANN and of the paper's experiments.
PAPER_GRIDS = dict.fromkeys(CLASSES, "paper")


@dataclass(frozen=True)
class Grids:
    """Model spectra of several classes, one value a row in each array.

    Attributes
    ----------
    classes : tuple of str
        The classes' names.
    flux : dict of numpy.ndarray
        Ratios to Hβ of the lines that every grid has.
    label : numpy.ndarray of int
        The index of the row's class.
    group : numpy.ndarray of int
        Shared by near-duplicates of one model.
    weight : numpy.ndarray
        How common the row is within its class.
    """

    classes: tuple[str, ...]
    flux: dict[str, Floats]
    label: Indices
    group: Indices
    weight: Floats

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: Any) -> Grids:
        flux = take_rows(self.flux, rows)
        return Grids(self.classes, flux, self.label[rows], self.group[rows], self.weight[rows])

    def sample(self, n: int, shares: Shares | None = None, seed: Seed = 0) -> Grids:
        """Draw `n` rows by their weights, with the classes in `shares` (by default, equal)."""
        rng = np.random.default_rng(seed)
        counts = np.diff(np.round(n * np.cumsum([0, *as_shares(shares, self.classes)])))
        labels = np.repeat(np.arange(len(self.classes)), counts.astype(int))
        return self.sample_classes(rng.permutation(labels), rng)

    def sample_classes(self, labels: Indices, seed: Seed = 0) -> Grids:
        """Draw one row, by weight, of each of the classes in `labels`."""
        rng = np.random.default_rng(seed)
        chosen = np.empty(len(labels), int)
        for label in np.unique(labels):
            rows, wanted = np.flatnonzero(self.label == label), labels == label
            chance = self.weight[rows] / self.weight[rows].sum()
            chosen[wanted] = rng.choice(rows, wanted.sum(), p=chance)
        drawn = self[chosen]
        drawn.weight[:] = 1
        return drawn


def load_grids(sources: Grids | Mapping[str, Any] | None = None) -> Grids:
    """Read model grids.

    Parameters
    ----------
    sources : dict or Grids, optional
        Each class's grid, or a list of its grids, which then count equally. A grid is a path, a
        table, or ``"packaged"`` for our own of ``HII``, ``PN``, ``SNR``, ``DIG`` or ``AGN``;
        ``"paper"`` is the part of those on which ``nn`` is trained, without slow shocks. It holds
        unreddened line fluxes in any unit, or ratios to Hβ if it has no Hβ column. An optional
        ``group`` column ties near-duplicates together, and ``weight`` says how common each row
        is. By default, the packaged H II regions, PNe and SNRs.

    Returns
    -------
    Grids
    """
    if isinstance(sources, Grids):
        return sources
    sources = dict.fromkeys(CLASSES, "packaged") if sources is None else sources
    if not isinstance(sources, Mapping) or not sources:
        raise InputError("Give the grids by class, as in {'HII': 'packaged', 'WR': 'wr.csv'}.")
    _check_names(list(sources))
    parts = []
    for label, (name, given) in enumerate(sources.items()):
        for source in given if isinstance(given, list | tuple) else [given]:
            if isinstance(source, str) and source in ("packaged", "paper"):
                tables = packaged_tables(name, paper=source == "paper")
            else:
                tables = [read_spectra(source)]
            parts += [(label, *_read_models(table, name)) for table in tables]
    labels, fluxes, groups, weights = zip(*parts, strict=True)
    shared = [line for line in LINES if all(line in flux for flux in fluxes)]
    if shared == ["hb", "ha"]:
        raise InputError("The grids have only Hα and Hβ in common. Give them all the same lines.")
    first_group = np.cumsum([0, *(group.max() + 1 for group in groups)])
    return Grids(
        tuple(sources),
        {line: np.concatenate([flux[line] for flux in fluxes]) for line in shared},
        np.repeat(labels, [len(group) for group in groups]),
        np.concatenate([group + first for group, first in zip(groups, first_group, strict=False)]),
        np.concatenate(weights),
    )


def split_by_model(
    grids: Grids, fractions: Sequence[float] = (0.55, 0.20, 0.25), seed: Seed = 0
) -> tuple[Grids, ...]:
    """Divide each class's models at random, keeping every group on one side."""
    rng = np.random.default_rng(seed)
    part = np.empty(grids.group.max() + 1, int)
    for label, name in enumerate(grids.classes):
        groups = rng.permutation(np.unique(grids.group[grids.label == label]))
        ends = np.round(np.cumsum(fractions) / np.sum(fractions) * len(groups))
        part[groups] = np.searchsorted(ends, np.arange(len(groups)), side="right")
        if len(set(part[groups])) < len(fractions):
            raise InputError(
                f"The class {name!r} has {len(groups)} models, too few to hold some out. Add more."
            )
    return tuple(grids[part[grids.group] == index] for index in range(len(fractions)))


def _check_names(names: list[str]) -> None:
    lower = {str(name).lower() for name in names}
    plain = all(isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w*", name) for name in names)
    if not plain or len(lower) < len(names) or UNKNOWN in lower:
        raise InputError(
            f"Cannot use the class names {names}. Each becomes a column's name, so give distinct "
            "words of letters, digits and underscores, other than 'unknown'."
        )


def _read_models(table: Table, name: str) -> tuple[dict[str, Floats], Indices, Floats]:
    """Return one grid's complete rows as ratios to Hβ, with their groups and weights."""
    flux = {k: v for k, v in extract_lines(table).flux.items() if not np.isnan(v).all()}
    if not flux.keys() - {"hb", "ha"}:
        raise InputError(
            f"A grid of {name!r} has no line fluxes that we recognise. Name its columns from "
            f"{', '.join(LINES)}. It has: {list_names(table.colnames)}."
        )
    hb = flux.setdefault("hb", flux["ha"] / CASE_B if _is_unscaled(flux) else np.ones(len(table)))
    flux.setdefault("ha", CASE_B * hb)
    if "sii_sum" in flux:
        blend = flux.pop("sii_sum")
        flux.setdefault("sii6717", SII_LOW_DENSITY_SHARE * blend)
        flux.setdefault("sii6731", blend - flux["sii6717"])

    column = find_column(table, "weight")
    weight = as_floats(table, column) if column else np.ones(len(table))
    if (wrong := np.flatnonzero(~((weight >= 0) & np.isfinite(weight)))).size:
        raise InputError(
            f"Row {wrong[0] + 1} of a grid of {name!r} has the weight {weight[wrong[0]]}. "
            "The weights must be numbers, 0 or more."
        )
    keep = np.all([values >= 0 for values in flux.values()], axis=0) & (hb > 0) & (weight > 0)
    if not keep.any():
        raise InputError(
            f"No row in a grid of {name!r} has all of {', '.join(flux)}. Fill them in."
        )
    if dropped := np.sum(~keep & (weight > 0)):
        message = f"Left out {dropped} rows of a grid of {name!r} that lack one of its lines."
        warnings.warn(message, NebulaWarning, stacklevel=3)
    group = model_groups(table)
    return (
        {line: np.maximum(values[keep] / hb[keep], 1e-7) for line, values in flux.items()},
        np.unique(group[keep], return_inverse=True)[1],
        weight[keep] / weight[keep].sum(),
    )


def model_groups(table: Table) -> Indices:
    """Return a number that near-duplicates share. A row that names no ``group`` is alone."""
    column, rows = find_column(table, "group"), np.arange(len(table))
    if column is None:
        return rows
    groups = np.unique(split_mask(table[column])[0], return_inverse=True)[1]
    return np.where(as_text(table, column) == "", len(table) + rows, groups)


def _is_unscaled(flux: dict[str, Floats]) -> bool:
    """Say whether Hα shows that a grid without Hβ is on some other scale than Hβ = 1."""
    return "ha" in flux and not 2.5 < np.nanmedian(flux["ha"]) < 4
