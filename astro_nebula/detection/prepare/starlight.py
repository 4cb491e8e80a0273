"""Stand in for a missing continuum frame, with the stars of the one band that there is."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from astro_nebula.detection.prepare.calibration import USUAL_FWHM, calibrate
from astro_nebula.detection.prepare.sky import mesh_weights

CELL = 0.48  # the side of the cells that the frame is binned to, in seeing widths
STAR_SIGMA = 2.5  # a cell that stands this far above its surroundings is part of a star
WINGS = 2  # cells that a star is followed beyond its peak
DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)


def own_stars(image: NDArray[np.float32], mask: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Return the `starlight` of a frame that still has its sky, and no data under `mask`."""
    found, pixels = calibrate(image, None, mask), torch.from_dlpack(image)
    down, across = map(mesh_weights, image.shape)
    pixels = torch.addmm(pixels, down, found.sky[0, 0] @ across.T, alpha=-1)
    return starlight(pixels[None], torch.from_numpy(~mask)[None], found.fwhm[:, 0])[0].numpy()


def starlight(images: Tensor, valid: Tensor, fwhm: Tensor) -> Tensor:
    """Return the light of everything in some frames that is compact in every direction.

    What is about four seeing widths long in any direction, as rims and filaments are, is not in it.

    Parameters
    ----------
    images : torch.Tensor
        ``(batch, y, x)``, without their sky.
    valid : torch.Tensor
        ``(batch, y, x)``: True where there are data.
    fwhm : torch.Tensor
        ``(batch,)``: the seeing in pixels, or NaN if it is not known.
    """
    sizes = (CELL * fwhm.nan_to_num(USUAL_FWHM)).round().long()
    sizes = sizes.clamp(max=min(images.shape[1:]) // 9).clamp(min=1)
    images = images.where(valid, 0)
    for size in sizes.unique().tolist():
        alike = sizes == size if len(sizes) > 1 else slice(None)  # A slice copies no frame.
        images[alike] = _compact_light(images[alike, None], size)[:, 0]
    return images.mul_(valid)


def _compact_light(images: Tensor, size: int) -> Tensor:
    """Do as `starlight` does for ``(batch, 1, y, x)`` images, in cells of one size."""
    cells = F.avg_pool2d(images, size, ceil_mode=True)
    smooth = F.avg_pool2d(cells, 3, 1, 1, count_include_pad=False)
    rough = (smooth + cells) / 2
    ridges = torch.stack([_opened(rough, [step]) for step in DIRECTIONS]).amax(0)
    floor = _opened(smooth, DIRECTIONS[:2])

    stride = max(1, round(rough[0].numel() ** 0.5 / 200))
    steps = (rough[..., ::stride, 2::stride] - rough[..., ::stride, :-2:stride]).abs()
    noise = 1.05 * _medians(steps, steps > 0)
    # A row of stars leaves a ridge too, but one that is far below its peaks.
    is_peak = rough - ridges > (ridges - floor).clamp(min=STAR_SIGMA * noise)
    is_star = is_peak.float()
    is_raised = smooth - floor > STAR_SIGMA * noise
    for _ in range(WINGS):
        is_star = F.max_pool2d(is_star, 3, 1, 1) * is_raised
    is_star = F.max_pool2d(is_star.maximum(is_peak), 3, 1, 1)
    # An opening runs under the noise, by an amount that the empty sky shows.
    sparse = ..., slice(None, None, stride), slice(None, None, stride)
    floor = floor + _medians((rough - floor)[sparse], is_star[sparse] == 0)
    layers = F.interpolate(torch.cat([is_star, floor], 1), scale_factor=size, mode="bilinear")
    weight, floor = layers[..., : images.shape[2], : images.shape[3]].split(1, 1)
    return (images - floor).mul_(weight)


def _medians(images: Tensor, chosen: Tensor) -> Tensor:
    """Return the median of each image's chosen pixels, or 0 if it has none."""
    values = F.pad(images.where(chosen, torch.nan).flatten(2), (0, 1), value=torch.nan)
    return values.nanmedian(2)[0].nan_to_num()[..., None, None]


def _opened(image: Tensor, directions: Sequence[tuple[int, int]]) -> Tensor:
    """Return the highest surface under an image of level lines, or squares, nine cells long."""
    result = F.pad(image, [8] * 4, "reflect")
    for pick, sign in ((torch.minimum, 1), (torch.maximum, -1)):
        for (down, across), length in product(directions, (sign, 2 * sign, 4 * sign, sign)):
            result = pick(result, result.roll((length * down, length * across), (2, 3)))
    return result[..., 8:-8, 8:-8]
