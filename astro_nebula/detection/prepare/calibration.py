"""Measure the sky, the noise and the seeing of each band, and the ratio of their stars' fluxes.

Everything is batched, so training tiles and users' frames pass through the same estimators, and
the network learns their errors. ``bands`` are Hα and r, or Hα alone, each ``(batch, y, x)``: they
stay apart, since stacking them would copy whole frames. ``valid`` is ``(batch, 1, y, x)``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from astro_nebula.detection.prepare.peaks import STAMP_RADIUS, star_stamps
from astro_nebula.detection.prepare.sky import measure_sky, mesh_weights

USUAL_FWHM = 3.0  # pixels; assumed where a frame has no star to measure
STAR_PATCH = 256  # a large frame's stars are taken from patches of this side
STAR_PATCHES, ENOUGH_STARS = (8, 48), 10  # so many of them or, if they hold too few, so many
USUAL_LEAK = 0.07  # of Hα into the scaled r, for a 95 Å filter inside a 1350 Å one
EMITTER_EXCESS = 2.5  # a peak with this many times the stars' ratio of Hα to r is no star
KNOT_CONTRAST = 0.12  # nor is one that adjoins emission of this share of its height


@dataclass(frozen=True)
class Calibration:
    """What was measured of a batch of pairs.

    Attributes
    ----------
    sky : torch.Tensor
        ``(batch, 2, rows, columns)``: the sky, on a mesh that runs from corner to corner.
    trend : torch.Tensor
        The part of it that is a slope or a vignette, and so holds nothing of any nebula.
    noise : torch.Tensor
        ``(batch, 2)``: the scatter of a pixel, with the confusion from faint stars.
    star_scale : torch.Tensor
        ``(batch,)``: the factor on r that makes a typical star as bright as it is in Hα.
    fwhm : torch.Tensor
        ``(batch, 2)``: the stars' width in pixels; NaN if there are none.
    stars : torch.Tensor
        ``(batch,)``: how many stars gave the scale. Below three, it leans on the assumption that
        the bands are about equally deep.
    colour_scatter : torch.Tensor
        ``(batch,)``: that of the logarithm of their Hα/r ratios; NaN if they are too few.
    """

    sky: Tensor
    trend: Tensor
    noise: Tensor
    star_scale: Tensor
    fwhm: Tensor
    stars: Tensor
    colour_scatter: Tensor


def calibrate(
    halpha: NDArray[np.float32], r: NDArray[np.float32] | None, mask: NDArray[np.bool_]
) -> Calibration:
    """Measure one aligned pair, as a batch of one. `mask` is True where there are no data."""
    bands = [torch.from_dlpack(band)[None] for band in (halpha, r) if band is not None]
    return calibrate_batch(bands, torch.from_numpy(~mask)[None, None])


def calibrate_batch(bands: Sequence[Tensor], valid: Tensor) -> Calibration:
    """Measure a batch of pairs."""
    sky, trend, noise = measure_sky(bands, valid)
    for patches in STAR_PATCHES:
        sigmas = _star_patches(bands, valid, sky, patches) / noise[..., None, None]
        stamps, radius, bright = star_stamps(sigmas)
        if sigmas.shape[2:] == valid.shape[2:] or bright.min() >= ENOUGH_STARS:
            break
    depth_ratio, *of_stars = _compare_stars(stamps, radius)
    return Calibration(sky, trend, noise, depth_ratio * noise[:, 0] / noise[:, -1], *of_stars)


def _star_patches(bands: Sequence[Tensor], valid: Tensor, sky: Tensor, count: int) -> Tensor:
    """Return the bands less their sky; of a large frame, a few scattered patches side by side."""
    height, width = valid.shape[2:]
    down, across = (mesh_weights(size).to(sky) for size in (height, width))
    windows = [(slice(None), slice(None))]
    if height * width > count * STAR_PATCH**2:
        height, width = min(STAR_PATCH, height), min(STAR_PATCH, width)
        patches = valid[:, 0].unfold(1, height, height).unfold(2, width, width)
        filled = patches[..., ::16, ::16].float().mean((0, 3, 4))
        golden = torch.arange(filled.numel(), device=valid.device) * 0.618034 % 1  # spreads ties
        best = (filled.flatten() + 0.1 * golden).topk(min(count, filled.numel()))[1]
        windows = [
            (slice(row * height, (row + 1) * height), slice(column * width, (column + 1) * width))
            for row, column in (divmod(index, filled.shape[1]) for index in best.tolist())
        ]
    pieces = []
    for y, x in windows:
        piece = torch.stack([band[:, y, x] for band in bands], 1) - down[y] @ sky @ across[x].T
        pieces.append(piece.where(valid[:, :, y, x], 0))
    return torch.cat(pieces, 3)


def _compare_stars(stamps: Tensor, radius: Tensor) -> tuple[Tensor, ...]:
    """Return the stars' Hα/r ratio in units of the noise, widths, number and scatter of colour."""
    background = stamps[..., ::5].median(3, keepdim=True)[0]
    stamps = stamps - background
    peaks = stamps.where(radius < 2, -torch.inf).amax(3, keepdim=True)
    profiles = stamps / peaks
    reach = (1.3 * _width(profiles).amax(1) + 1).nan_to_num().clamp(2.5, 0.8 * STAMP_RADIUS)
    reach = reach[:, None, None, None]
    inside = radius <= reach
    annulus = stamps.where(~inside & (radius <= 1.3 * reach + 2), torch.nan)
    flux = ((stamps - annulus.nanmedian(3, True)[0]) * inside).sum(3)
    clear = (flux > 4 * inside.sum(3).sqrt()).all(1)
    ratios = flux[:, 0] / flux[:, -1]
    # A knot adjoins light that, like itself, is far brighter in Hα.
    beside = (annulus + background).nanmean(3)
    is_knot = beside[:, 0] > (KNOT_CONTRAST * peaks[:, 0, :, 0]).clamp(min=3)
    if stamps.shape[1] > 1:
        is_knot &= beside[:, 0] > EMITTER_EXCESS * beside[:, 1]
        is_knot &= ~((ratios > 0) & (ratios < EMITTER_EXCESS) & clear)
    fwhm = _width(profiles.masked_fill(is_knot[:, None, :, None], torch.nan))
    # With no star, r is taken to be as deep as Hα, or as deep as the emitters' light in it shows.
    guess = (
        (USUAL_LEAK * ratios.where(clear, torch.nan).nanmedian(1)[0]).nan_to_num(1).clamp(0.15, 1)
    )
    ratios = ratios.where(clear & ~is_knot, torch.nan)
    # Of what is left, stars are the peaks faintest in Hα.
    floor = ratios.nanquantile(0.25, dim=1, keepdim=True, interpolation="lower")
    ratios = ratios.where(ratios < EMITTER_EXCESS * floor, torch.nan)
    stars = ratios.isfinite().sum(1)
    ratio = ratios.nanmedian(1)[0]
    scatter = 1.48 * (ratios / ratio[:, None]).log().abs().nanmedian(1)[0]
    scatter = scatter.where(stars >= ENOUGH_STARS, torch.nan)
    return ratio.where((stars >= 3) | (ratio < EMITTER_EXCESS), guess), fwhm, stars, scatter


def _width(profiles: Tensor) -> Tensor:
    """Return the FWHM of the median of some stars, each of unit height."""
    area = ((profiles.nanmedian(2)[0] - 0.4) * 5).clamp(0, 1).sum(2)  # above half the peak
    return 2 * (area.clamp(min=1) / math.pi).sqrt()
