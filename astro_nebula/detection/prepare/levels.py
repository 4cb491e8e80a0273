"""One pair's calibration, as plain numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from astro_nebula.detection.prepare.calibration import calibrate

_USUAL_FWHM = 3.0  # Pixels. Assumed where a frame has no star to measure.


@dataclass(frozen=True)
class Levels:
    """What `calibrate` measures of a pair. Each tuple holds Hα, then r.

    Attributes
    ----------
    sky, noise : tuple of float
        In each band's own unit.
    fwhm : tuple of float
        The seeing, in pixels.
    scale : float
        The factor on r that makes a typical star as bright as it is in Hα.
    n_stars : int
        How many stars gave the scale.
    """

    sky: tuple[float, float]
    noise: tuple[float, float]
    fwhm: tuple[float, float]
    scale: float
    n_stars: int

    @classmethod
    def measure(
        cls, halpha: NDArray[np.float32], r: NDArray[np.float32], mask: NDArray[np.bool_]
    ) -> Self:
        """Measure two aligned frames. `mask` is True where there is no data."""
        found = calibrate(halpha, r, mask)
        return cls(
            tuple(found.sky[0].flatten(1).quantile(0.5, dim=1).tolist()),  # type: ignore[arg-type]
            tuple(found.noise[0].tolist()),  # type: ignore[arg-type]
            tuple(found.fwhm[0].nan_to_num(_USUAL_FWHM).tolist()),  # type: ignore[arg-type]
            found.star_scale.item(),
            int(found.stars),
        )

    def normalise(self, halpha: NDArray[np.float32], r: NDArray[np.float32]) -> NDArray[np.float32]:
        """Stack pieces of both bands without sky, with equal stars, in units of the Hα noise."""
        bands = np.empty((2, *halpha.shape), np.float32)
        for band, raw, sky, scale in zip(
            bands, (halpha, r), self.sky, (1, self.scale), strict=True
        ):
            np.subtract(raw, sky, out=band)
            band *= scale / self.noise[0]
        return bands
