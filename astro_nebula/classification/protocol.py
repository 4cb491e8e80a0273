"""What a classifier backend is given, and what it returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from astro_nebula.spectroscopy.lines import Flags, Floats, Mask, take_rows


@dataclass(frozen=True)
class Spectra:
    """Dereddened line fluxes, in units of each row's Hβ.

    Each dictionary has every name in ``LINES`` as a key, and one value a row. The arrays must
    not be changed. Where Hβ is unmeasured or below 1σ, the unit is Hα / 2.86.

    Attributes
    ----------
    flux : dict of numpy.ndarray
        NaN where a line was not measured. Noise can make it negative. ``sii_sum`` is filled in
        from the two [S II] lines where both are known.
    error : dict of numpy.ndarray
        The 1σ error, which is positive wherever the flux is not NaN.
    limit : dict of numpy.ndarray of bool
        True where only an upper limit is known. The flux there equals the 1σ error.
    ebv : numpy.ndarray
        The E(B-V) that was removed, in magnitudes; NaN where it could not be measured.
    evidence : dict of numpy.ndarray
        By class, the likelihood of the row's size, luminosity and so on; empty if none is known.
        `~astro_nebula.classify` multiplies it into the answer, so a backend must not. It serves
        one that learns from the whole table.
    """

    flux: dict[str, Floats]
    error: dict[str, Floats]
    limit: dict[str, Mask]
    ebv: Floats
    evidence: dict[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ebv)

    def __getitem__(self, rows: Any) -> Spectra:
        flux, error, limit = (take_rows(part, rows) for part in (self.flux, self.error, self.limit))
        return Spectra(flux, error, limit, self.ebv[rows], take_rows(self.evidence, rows))

    def chunks(self, size: int = 32_768) -> Iterator[Spectra]:
        """Yield the rows in order, in pieces that fit the processor's cache."""
        for start in range(0, len(self), size):
            yield self[start : start + size]


@dataclass(frozen=True)
class Prediction:
    """A backend's answer.

    Attributes
    ----------
    probabilities : numpy.ndarray
        One row a spectrum and one column a class. A row sums to 1, or is NaN for ``unknown``.
    flags : numpy.ndarray of int, optional
        ``ClassifyFlag`` bits to add to each row.
    settings : dict, optional
        Anything that the result's ``meta`` should record.
    priors : numpy.ndarray, optional
        The priors that are in `probabilities`, in its shape. Rows that they decide are flagged.
    """

    probabilities: Floats
    flags: Flags | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    priors: Floats | None = None


@runtime_checkable
class Classifier(Protocol):
    """A classifier backend. Its constructor takes the user's extra options as keywords.

    Attributes
    ----------
    classes : tuple of str
        The labels, in the order of the probabilities' columns.
    required_lines : tuple of str
        Lines that it cannot do without. A table that lacks one is refused, and a row that lacks
        one is ``unknown`` and never reaches the backend. One Balmer line is always required.
    independent_rows : bool
        Whether a row's answer is free of the other rows. If so, a long table arrives in pieces.
    weights_digest : str
        Identifies the weights in a result's ``meta``; empty if there are none.
    """

    classes: tuple[str, ...]
    required_lines: tuple[str, ...]
    independent_rows: bool
    weights_digest: str

    def predict(self, spectra: Spectra) -> Prediction:
        """Classify a table's usable rows, of which there is at least one."""
        ...
