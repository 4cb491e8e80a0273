"""The amortized network: what it reads of a spectrum, and its layers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from astro_nebula.classification.protocol import Spectra
from astro_nebula.spectroscopy.lines import Floats

_PER_LINE = 3
_CACHED_ROWS = 4096
_DEX = np.float32(np.log10(np.e))  # NumPy's log is several times faster than its log10.
_LEAST_LOGIT = -50  # Leaves an answer if all else is ruled out, and spares slow subnormal numbers.


def describe(spectra: Spectra, lines: Sequence[str]) -> Floats:
    """Return the network's input, one row a spectrum: E(B-V), then three numbers a line.

    Each line gives its strength, its fractional error, and whether it is a measurement (1), an
    upper limit (-1) or absent (0). Strength is the logarithm of the flux for a clear detection,
    and passes smoothly through the logarithm of the error as the flux falls below zero.
    """
    x = np.zeros((1 + _PER_LINE * len(lines), len(spectra)), np.float32)
    blocks = x[1:].reshape(len(lines), _PER_LINE, -1)
    for line, (strength, fraction, state) in zip(lines, blocks, strict=True):
        flux, error = spectra.flux[line], spectra.error[line]
        measured = ~np.isnan(flux)
        if measured.any():
            half = 0.5 * np.maximum(flux, -4 * error)
            level = half + np.sqrt(half * half + error * error)
            np.clip(np.log(level) * _DEX, -4, 4, out=strength)
            np.subtract(2 * np.sqrt(error / level), 1, out=fraction)
            strength[~measured] = fraction[~measured] = 0
            np.subtract(measured, np.float32(2) * spectra.limit[line], out=state)
    np.fmin(np.fmax(spectra.ebv, 0), 5, out=x[0])
    return x.T


def forward(tensors: Mapping[str, Any], x: Any, silu: Callable[[Any], Any]) -> Any:
    """Return the logits of `x`, one column a spectrum. It trains in torch, and runs in NumPy."""
    for layer in range(0, len(tensors), 2):
        x = tensors[f"{layer}.weight"] @ (silu(x) if layer else x)
        x += tensors[f"{layer}.bias"][:, None]
    return x


def run_network(tensors: Mapping[str, Floats], x: Floats) -> tuple[Floats, Floats]:
    """Return the odds of each kind, ``(kinds, rows)``, and the log odds of being of no class.

    The odds are for equal class shares, each class having its kinds in their broad shares.
    """
    out = np.empty((len(tensors[f"{len(tensors) - 2}.bias"]), len(x)), np.float32)
    for start in range(0, len(x), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        with np.errstate(over="ignore"):
            logits = forward(tensors, x[rows].T, _silu)
        logits -= logits[:-1].max(0)
        odds = np.exp(logits[:-1].clip(_LEAST_LOGIT, 0, out=logits[:-1]), out=out[:-1, rows])
        out[-1, rows] = logits[-1] - np.log(odds.sum(0))
    return out[:-1], out[-1]


def _silu(x: Floats) -> Floats:
    """Return x / (1 + exp(-x)), in place."""
    divisor = np.negative(x)
    np.exp(divisor, out=divisor)
    divisor += 1
    return np.divide(x, divisor, out=x)
