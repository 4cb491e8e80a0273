"""A detector backend."""

import numpy as np
from astropy.stats import mad_std
from numpy.typing import NDArray
from scipy import ndimage

from astro_nebula.detection.protocol import Candidate


class Blobs:
    """Patches that are bright in Hα and not in r.

    Parameters
    ----------
    n_sigma : float
        How far above the noise a patch must stand.
    """

    default_threshold = 0.5
    weights_digest = ""

    def __init__(self, n_sigma: float = 5) -> None:
        self.n_sigma = n_sigma

    def find(
        self,
        halpha: NDArray[np.float32],
        r: NDArray[np.float32],
        mask: NDArray[np.bool_],
        *,
        threshold: float,
    ) -> list[Candidate]:
        """Return the patches that score at least `threshold`."""
        line, continuum = (self._significance(frame, mask) for frame in (halpha, r))
        labels, _ = ndimage.label((line > self.n_sigma) & (line > 3 * continuum) & ~mask)
        candidates = []
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
            footprint = labels[rows, columns] == label
            score = float(footprint.sum() / (footprint.sum() + 100))
            if score >= threshold:
                # Pixel centres are at whole numbers, so their edges are at halves.
                box = columns.start - 0.5, rows.start - 0.5, columns.stop - 0.5, rows.stop - 0.5
                candidates.append(Candidate(box, "nebula", score, footprint))
        return candidates

    @staticmethod
    def _significance(frame: NDArray[np.float32], mask: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Remove the sky and the unit, which differ from frame to frame."""
        smooth = ndimage.gaussian_filter(np.where(mask, 0, frame - np.median(frame[~mask])), 1.5)
        return smooth / (mad_std(smooth[~mask]) or 1)
