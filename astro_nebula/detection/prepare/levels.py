"""One pair's calibration, as plain numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from astro_nebula.detection.prepare.calibration import USUAL_FWHM, calibrate
from astro_nebula.detection.prepare.sky import mesh_weights


@dataclass(frozen=True, eq=False)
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
    colour_scatter : float
        That of the logarithm of their Hα/r ratios; NaN if they are too few.
    trend : numpy.ndarray
        Each band's sky with its slope or vignette, on a mesh from corner to corner.
    shape : tuple of int
        That of the frames.
    """

    sky: tuple[float, float]
    noise: tuple[float, float]
    fwhm: tuple[float, float]
    scale: float
    n_stars: int
    colour_scatter: float
    trend: NDArray[np.float32]
    shape: tuple[int, ...]

    @classmethod
    def measure(
        cls, halpha: NDArray[np.float32], r: NDArray[np.float32] | None, mask: NDArray[np.bool_]
    ) -> Self:
        """Measure two aligned frames, or one, whose own stars then stand for r.

        `mask` is True where there is no data.
        """
        found = calibrate(halpha, r, mask)
        sky, noise = found.sky[0].flatten(1).quantile(0.5, dim=1).tolist(), found.noise[0].tolist()
        fwhm = found.fwhm[0].nan_to_num(USUAL_FWHM).tolist()
        rest = (found.sky - found.trend)[0].flatten(1).quantile(0.5, dim=1)
        trend = (found.trend[0] + rest[:, None, None]).numpy()
        return cls(
            (sky[0], 0.0 if r is None else sky[1]),
            (noise[0], 0.0 if r is None else noise[1]),
            (fwhm[0], fwhm[-1]),
            found.star_scale.item(),
            int(found.stars),
            found.colour_scatter.item(),
            np.array([trend[0], 0 * trend[0] if r is None else trend[1]]),
            mask.shape,
        )

    @property
    def r_noise(self) -> float:
        """The noise of the scaled r, in units of that of Hα."""
        return self.scale * self.noise[1] / self.noise[0]

    def normalise(
        self,
        halpha: NDArray[np.float32],
        r: NDArray[np.float32],
        left: ArrayLike = 0,
        bottom: ArrayLike = 0,
        binning: int = 1,
    ) -> NDArray[np.float32]:
        """Stack pieces of both bands without sky, with equal stars, in units of the Hα noise.

        The pieces are images, or stacks of them, with their first pixels at `left` and `bottom`.
        """
        down, across = (
            mesh_weights(
                size, torch.tensor(np.add.outer(start, (np.arange(length) + 0.5) * binning - 0.5))
            ).numpy()
            for start, length, size in zip(
                (bottom, left), halpha.shape[-2:], self.shape, strict=True
            )
        )
        bands = np.empty((2, *halpha.shape), np.float32)
        for band, raw, sky, scale in zip(
            bands, (halpha, r), self.trend, (1, self.scale), strict=True
        ):
            np.subtract(raw, down @ sky @ across.mT, out=band)
            band *= scale / self.noise[0]
        return bands
