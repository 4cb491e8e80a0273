"""Measure the camera in a pair of frames: its sky, its noise, its seeing and its flux scale.

Everything is batched, so training tiles and users' frames pass through the same estimators, and
the network learns their errors. ``bands`` are Hα and r, each ``(batch, y, x)``: they stay
apart, since stacking them would copy whole frames. ``valid`` is ``(batch, 1, y, x)``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

SKY_CELL = 384  # pixels; wider than any nebula that one pass of the detector looks for
NOISE_LAG = 4  # pixels; far enough that resampling leaves the two values independent
PEAKS, STAR_COUNT = 1024, 48  # how many are ranked, and how many of those are measured
STAR_PATCH, STAR_PATCHES = 256, 8  # a large frame's stars are taken from this much of it
STAMP_RADIUS = 20


@dataclass(frozen=True)
class Calibration:
    """What was measured of a batch of pairs.

    Attributes
    ----------
    sky : torch.Tensor
        ``(batch, 2, rows, columns)``: the sky in equal cells that tile the frame.
    noise : torch.Tensor
        ``(batch, 2)``: the scatter of a pixel, with the confusion from faint stars.
    star_scale : torch.Tensor
        ``(batch,)``: the factor on r that makes a typical star as bright as it is in Hα.
    fwhm : torch.Tensor
        ``(batch, 2)``: the stars' width in pixels; NaN if there are none.
    stars : torch.Tensor
        ``(batch,)``: how many stars gave the scale. Below three, it leans on the assumption that
        the bands are about equally deep.
    """

    sky: Tensor
    noise: Tensor
    star_scale: Tensor
    fwhm: Tensor
    stars: Tensor


def calibrate(
    halpha: NDArray[np.float32], r: NDArray[np.float32], mask: NDArray[np.bool_]
) -> Calibration:
    """Measure one aligned pair, as a batch of one. `mask` is True where there are no data."""
    bands = [torch.from_dlpack(band)[None] for band in (halpha, r)]
    return calibrate_batch(bands, torch.from_numpy(~mask)[None, None])


def calibrate_batch(bands: Sequence[Tensor], valid: Tensor) -> Calibration:
    """Measure a batch of pairs."""
    sky, noise = measure_sky(bands, valid)
    pair, valid = _star_patches(bands, valid)
    level = pair[..., ::3, ::3].where(valid[..., ::3, ::3], torch.nan).flatten(2).nanmedian(2)[0]
    sigmas = ((pair - level[..., None, None]) / noise[..., None, None]).where(valid, 0)
    depth_ratio, fwhm, stars = _compare_stars(*_star_stamps(sigmas))
    return Calibration(sky, noise, depth_ratio * noise[:, 0] / noise[:, 1], fwhm, stars)


def measure_sky(bands: Sequence[Tensor], valid: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sky mesh and the noise, from a sparse grid of pixels."""
    cells = [max(1, size // SKY_CELL) for size in valid.shape[2:]]
    y, x = (
        torch.linspace(0, size - 1, n * min(size, max(32, 128 // n)), device=valid.device).long()
        for size, n in zip(valid.shape[2:], cells, strict=True)
    )
    here, beside = (
        torch.stack([band[:, y[:, None], columns] for band in bands], 1).where(
            valid[:, :, y[:, None], columns], torch.nan
        )
        for columns in (x, (x + NOISE_LAG) % valid.shape[3])
    )
    by_cell = here.unflatten(3, (cells[1], -1)).unflatten(2, (cells[0], -1)).transpose(3, 4)
    sky = by_cell.flatten(4).nanmedian(4)[0]
    typical = sky.flatten(2).nanmedian(2)[0].nan_to_num()[..., None, None]
    steps = (here - beside).abs().flatten(2)
    # Equal neighbours are padding or saturation, not sky.
    noise = steps.where(steps > 0, torch.nan).nanmedian(2)[0] * (1.4826 / math.sqrt(2))
    return sky.where(sky.isfinite(), typical), noise.nan_to_num(1.0)


def _star_patches(bands: Sequence[Tensor], valid: Tensor) -> tuple[Tensor, Tensor]:
    """Cut a large frame down to a few scattered patches that hold data, side by side."""
    if valid[0].numel() <= STAR_PATCHES * STAR_PATCH**2:
        return torch.stack([*bands], 1), valid
    height, width = (min(STAR_PATCH, size) for size in valid.shape[2:])
    layers = [a.unfold(1, height, height).unfold(2, width, width) for a in (*bands, valid[:, 0])]
    filled = layers[2][..., ::16, ::16].float().mean((0, 3, 4))
    golden = torch.arange(filled.numel(), device=valid.device) * 0.618034 % 1  # spreads the ties
    best = (filled.flatten() + 0.1 * golden).topk(min(STAR_PATCHES, filled.numel()))[1]
    rows, columns = torch.unravel_index(best, filled.shape)
    *patches, valid = (layer[:, rows, columns].transpose(1, 2).flatten(2) for layer in layers)
    return torch.stack(patches, 1), valid[:, None]


def _star_stamps(sigmas: Tensor) -> tuple[Tensor, Tensor]:
    """Return stamps ``(batch, 2, star, pixel)`` of stars, and each pixel's radius."""
    height, width = sigmas.shape[2:]
    # The fainter band decides, so that cosmic rays and emitters rank low.
    both = F.avg_pool2d(sigmas.amin(1, keepdim=True), 3, 1, 1)
    tops, places = F.max_pool2d(both, 4, ceil_mode=True, return_indices=True)
    tops = tops.where(tops == F.max_pool2d(tops, 3, 1, 1), 0).flatten(1)
    tops, order = tops.topk(min(PEAKS, tops.shape[1]))
    flat = (tops == tops.roll(1, 1)) | (tops == tops.roll(-1, 1))  # saturation gives equal peaks
    tops, unsaturated = tops.where(~flat, 0).sort(descending=True)
    # Take stars evenly from all the well-measured ones, since the brightest are the least typical.
    count = min(STAR_COUNT, tops.shape[1])
    ranks = torch.arange(count, device=tops.device) * (tops > 12).sum(1, True).clamp(min=count)
    ranks = ranks // count
    tops, order = tops.gather(1, ranks), order.gather(1, unsaturated.gather(1, ranks))
    places = places.flatten(1).gather(1, order)[..., None, None]
    offsets = torch.arange(-STAMP_RADIUS, STAMP_RADIUS + 1, device=sigmas.device)
    y = (places // width + offsets[:, None]).clamp(0, height - 1)
    x = (places % width + offsets).clamp(0, width - 1)
    stamps = sigmas.flatten(2).gather(2, (y * width + x).flatten(1)[:, None].expand(-1, 2, -1))
    stamps = stamps.unflatten(2, (tops.shape[1], -1)).where(tops[:, None, :, None] > 2, torch.nan)
    return stamps, torch.hypot(offsets[:, None].float(), offsets.float()).flatten()


def _compare_stars(stamps: Tensor, radius: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the stars' Hα/r ratio in units of each band's noise, their widths and their number."""
    stamps = stamps - stamps[..., ::5].median(3, keepdim=True)[0]
    peaks = stamps.where(radius < 2, -torch.inf).amax(3, keepdim=True)
    profile = (stamps / peaks).nanmedian(2)[0]
    area = ((profile - 0.4) * 5).clamp(0, 1).sum(2)  # of the part above half the peak
    fwhm = 2 * (area.clamp(min=1) / math.pi).sqrt()

    reach = (1.3 * fwhm.amax(1) + 1).clamp(2.5, 0.8 * STAMP_RADIUS)[:, None, None, None]
    inside = radius <= reach
    around = stamps.where(~inside & (radius <= 1.3 * reach + 2), torch.nan).nanmedian(3, True)[0]
    flux = ((stamps - around) * inside).sum(3)
    clear = (flux > 4 * inside.sum(3).sqrt()).all(1)
    ratios = (flux[:, 0] / flux[:, 1]).where(clear, torch.nan)
    # In a cut-out most peaks can be a nebula's knots. Stars are the ones faintest in Hα.
    floor = ratios.nanquantile(0.25, dim=1, keepdim=True, interpolation="lower")
    ratios = ratios.where(ratios < 2.5 * floor, torch.nan)
    stars = ratios.isfinite().sum(1)
    ratio = ratios.nanmedian(1)[0].nan_to_num(1.0)
    return ratio.where(stars >= 3, ratio.clamp(max=1.5)), fwhm, stars
