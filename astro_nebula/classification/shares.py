"""The classes' shares of a catalogue: stating them and estimating them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from astro_nebula.classes import CLASSES, class_named
from astro_nebula.exceptions import InputError
from astro_nebula.spectroscopy.lines import Floats

type Shares = Mapping[str, float] | Sequence[float] | Floats


def as_shares(shares: Shares | None, classes: Sequence[str]) -> Floats:
    """Return shares in the order of `classes`, scaled to sum to 1. None means equal shares."""
    values: object = [1] * len(classes) if shares is None else shares
    if isinstance(shares, Mapping):
        named = {str(name).lower(): share for name, share in shares.items()}
        values = [named.pop(name.lower(), np.nan) for name in classes] + list(named.values())
    try:
        array = np.array(values, float)
    except TypeError, ValueError:
        array = np.array([])
    if array.shape != (len(classes),) or not (array.min() >= 0 and 0 < array.sum() < np.inf):
        raise InputError(
            f"Cannot use the class shares {shares!r}. Give one number, 0 or more, for each of "
            f"{', '.join(classes)}."
        )
    return array / array.sum()


def default_shares(classes: Sequence[str]) -> Floats:
    """Return the packaged classes' priors, or equal shares for any other set of classes."""
    usual = set(classes) == set(CLASSES)
    return as_shares([class_named(name).prior or 0 for name in classes] if usual else None, classes)


def spell(names: Iterable[str], values: Iterable[float]) -> str:
    """Return ``name=value`` pairs, for a result's ``meta``."""
    return ",".join(f"{name}={value:.3g}" for name, value in zip(names, values, strict=True))


def estimate_shares(probabilities: Floats, start: Floats) -> Floats:
    """Return the most probable shares, given probabilities that assume equal ones.

    This is the EM algorithm of Saerens et al. (2002), with one row a class, on average, drawn
    from `start` added to the table, so that a short table rules no class out.
    """
    likelihood, shares = probabilities.astype(float) + 1e-30, start
    for _ in range(500):
        counts = shares * ((1 / (likelihood @ shares)) @ likelihood) + len(start) * start
        shares, previous = counts / counts.sum(), shares
        if np.abs(shares - previous).max() < 1e-6:
            break
    return shares
