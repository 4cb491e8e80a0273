"""What a detector backend is given, and what it returns."""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

type Kind = Literal["nebula", "point"]


@dataclass(frozen=True)
class Candidate:
    """One object that a detector found.

    Attributes
    ----------
    box : tuple of float
        ``(x_min, y_min, x_max, y_max)`` of the object's 10% isophote. Pixel centres are at whole
        numbers, counted from 0, so the first pixel alone is ``(-0.5, -0.5, 0.5, 0.5)``.
    kind : {"nebula", "point"}
        Whether the object is resolved.
    score : float
        Confidence, from 0 to 1.
    footprint : numpy.ndarray of bool
        Which parts of the box the object covers, as ``[y, x]``, at any resolution. It is
        stretched to fill the box.
    """

    box: tuple[float, float, float, float]
    kind: Kind
    score: float
    footprint: NDArray[np.bool_]


@runtime_checkable
class Detector(Protocol):
    """A detector backend. Its constructor takes the user's extra options as keywords.

    A backend may add ``find_in_one_band(halpha, mask, *, threshold)``, and a
    ``one_band_threshold``. Without that method, a frame that has no continuum is
    passed to `find` with a model of its own stars as `r`.

    Attributes
    ----------
    default_threshold : float
        The lowest score to report when the user gives none.
    weights_digest : str
        Identifies the weights in a result's ``meta``; empty if there are none.
    """

    default_threshold: float
    weights_digest: str

    def find(
        self,
        halpha: NDArray[np.float32],
        r: NDArray[np.float32],
        mask: NDArray[np.bool_],
        *,
        threshold: float,
    ) -> list[Candidate]:
        """Return one candidate for each object that scores at least `threshold`.

        Parameters
        ----------
        halpha, r : numpy.ndarray
            The two frames on one pixel grid, each in its own units and with its sky. They are
            C-contiguous and finite, and must not be changed.
        mask : numpy.ndarray of bool
            True where either frame has no data. The frames' values there mean nothing.
        threshold : float
            The lowest score to return.
        """
        ...
