"""Resample one frame onto another's pixel grid.

The map between two WCSs is smooth, so it is computed on a coarse lattice and interpolated.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from astropy.wcs import WCS
from astropy.wcs.utils import wcs_to_celestial_frame
from numpy.typing import NDArray
from torch.nn import functional

_TOLERANCE = 0.005  # The most, in pixels, that interpolating the lattice may cost.
_STRIP_PIXELS = 2**20  # Bounds the memory that coordinates take.


@dataclass(frozen=True, eq=False)
class PixelMap:
    """Where each pixel of a target grid lies in a source image.

    Attributes
    ----------
    shape : tuple of int
        The target's shape.
    step : int
        The lattice's spacing, in target pixels.
    nodes : numpy.ndarray
        ``[0]`` is the source's x and ``[1]`` its y at each node; NaN where there is none.
    """

    shape: tuple[int, ...]
    step: int
    nodes: NDArray[np.float64]

    @classmethod
    def between(
        cls,
        target: WCS | None,
        source: WCS | None,
        shape: tuple[int, ...],
        correction: NDArray[np.float64] | None = None,
    ) -> Self:
        """Return the map from one WCS to another, or the identity if either is None.

        `correction` is a (2, 3) matrix. It takes ``(1, x, y)`` to the offset that is added to a
        target pixel before the WCSs are applied.
        """
        for step in (64, 16, 4):
            y, x = np.mgrid[: shape[0] + step : step, : shape[1] + step : step].astype(float)
            nodes = np.array([x, y])
            if correction is not None:
                nodes += np.tensordot(correction, [np.ones_like(x), x, y], axes=1)
            if target is not None and source is not None:
                nodes = _transform(target, source, nodes)
            bends = [np.abs(np.diff(nodes, 2, axis)).ravel() for axis in (1, 2)]
            if sum(np.fmax.reduce(bend, initial=0) for bend in bends) / 8 < _TOLERANCE:
                break
        return cls(shape, step, nodes)

    def is_identity(self) -> bool:
        """Return whether every pixel stays where it is."""
        lattice = np.indices(self.nodes.shape[1:])[::-1] * self.step
        return bool(np.abs(self.nodes - lattice).max() < _TOLERANCE)

    def resample(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return `image` on the target grid: bilinear, and NaN beyond its edges."""
        source = torch.from_numpy(image)[None, None]
        extent = np.array(image.shape[::-1], float)
        if (binning := self._binning()) > 1:
            # Interpolation alone would skip most of the pixels of a much finer image.
            source = functional.avg_pool2d(source, binning)
            extent -= extent % binning
        # grid_sample puts the image's outer edges at -1 and 1.
        nodes = torch.from_numpy((2 * self.nodes + 1) / extent[:, None, None] - 1).float()

        height, width = self.shape
        result = torch.empty(height, width)
        cells = max(1, _STRIP_PIXELS // (self.step * width))
        for first in range(0, -(-height // self.step), cells):
            strip = result[first * self.step : (first + cells) * self.step]
            sampled = self._sample(source, nodes[:, first : first + cells + 1])
            strip.copy_(sampled[: len(strip)])
        return result.numpy()

    def _sample(self, source: torch.Tensor, nodes: torch.Tensor) -> torch.Tensor:
        """Sample the rows that lie between some rows of the lattice."""
        fractions = torch.arange(self.step) / self.step
        across = torch.lerp(nodes[..., :-1, None], nodes[..., 1:, None], fractions)
        across = across.flatten(2)[..., : self.shape[1]].permute(1, 2, 0).contiguous()
        # One batch entry for each row of cells, since grid_sample's threads split the batch.
        grid = torch.lerp(across[:-1, None], across[1:, None], fractions[:, None, None])
        sampled = functional.grid_sample(
            source.expand(len(grid), -1, -1, -1), grid, padding_mode="border", align_corners=False
        )[:, 0]
        inside = across.abs().amax(2) <= 1
        if len(doubtful := (~inside.all(0)).nonzero()):
            columns = slice(int(doubtful[0]), int(doubtful[-1]) + 1)
            x, y = grid[:, :, columns].abs_().unbind(3)
            sampled[:, :, columns].masked_fill_(~(torch.maximum(x, y) <= 1), torch.nan)
        return sampled.flatten(0, 1)

    def _binning(self) -> int:
        """Return how many whole source pixels fit across a target pixel."""
        spacing = np.hypot(*np.diff(self.nodes, axis=2)) / self.step
        spacing = spacing[np.isfinite(spacing)]
        return int(np.median(spacing) + 0.01) if spacing.size else 1


def _transform(target: WCS, source: WCS, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return target pixels as source pixels, NaN where the source's WCS does not reach."""
    world = _in_frame_of(source, target, pixels)
    if source.has_distortion:
        result = np.array(source.all_world2pix(*world, 0, quiet=True))
    else:
        result = np.array(source.wcs_world2pix(*world, 0))
    # Far from its frame, a projection or a distortion polynomial can fold back onto the frame.
    back = np.array(source.all_pix2world(*result, 0))
    error = np.abs((back - world + 180) % 360 - 180)
    error[source.wcs.lng] *= np.cos(np.radians(world[source.wcs.lat]))
    pixel = np.abs(source.pixel_scale_matrix).max()
    return np.where((error < 0.1 * pixel).all(0), result, np.nan)


def _in_frame_of(source: WCS, target: WCS, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return target pixels in the source's world coordinates, in the order of its axes."""
    frame = wcs_to_celestial_frame(source)
    sky = target.pixel_to_world(*pixels).transform_to(frame, merge_attributes=False).spherical
    angles = [sky.lon.deg, sky.lat.deg]
    return np.array(angles if source.wcs.lng == 0 else angles[::-1])
