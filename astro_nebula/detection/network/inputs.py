"""Turn frames into the compact network's input: without sky, and in units of their noise."""

from collections.abc import Sequence

import torch
from torch import Tensor

from astro_nebula.detection.prepare.calibration import calibrate_batch
from astro_nebula.detection.prepare.sky import mesh_weights
from astro_nebula.detection.prepare.starlight import starlight

STRIP_PIXELS = 1 << 17  # a strip of every channel stays in the processor's cache


def network_input(bands: Sequence[Tensor], valid: Tensor, out: Tensor) -> Tensor:
    """Write the network's four channels into the corner of `out`, and return `out`.

    They are Hα, r scaled to match its stars, and their difference, each less its sky, in units of
    the noise and compressed by ``sign(x) log(1 + |x|)``; and 1 where there are data. If `bands` is
    Hα alone, its own stars stand in for r. They have no noise, by which the network knows.
    """
    height, width = valid.shape[2:]
    calibration = calibrate_batch(bands, valid)
    noise, scale = calibration.noise, calibration.star_scale
    gain = torch.stack([torch.ones_like(scale), scale], 1)[:, : len(bands)] / noise[:, :1]
    difference_noise = (gain * noise).norm(dim=1)[:, None, None]
    down, across = (mesh_weights(size).to(out) for size in (height, width))
    sky_rows = calibration.sky @ across.T
    step = height if out.is_cuda else max(1, STRIP_PIXELS // width)
    strips = [slice(top, min(top + step, height)) for top in range(0, height, step)]

    for rows in strips:
        strip = out[:, :, rows, :width]
        strip[:, 3:] = valid[:, :, rows]
        for index, band in enumerate(bands):
            torch.sub(band[:, rows], down[rows] @ sky_rows[:, index], out=strip[:, index])
        strip[:, : len(bands)].mul_(strip[:, 3:]).mul_(gain[..., None, None])
    if len(bands) == 1:
        frames = out[..., :height, :width]
        frames[:, 1] = starlight(frames[:, 0], valid[:, 0], calibration.fwhm[:, 0])
    for rows in strips:
        signal = out[:, :3, rows, :width]
        torch.sub(signal[:, 0], signal[:, 1], out=signal[:, 2]).div_(difference_noise)
        torch.copysign(signal.abs().add_(1).clamp_(max=1e7).log_(), signal, out=signal)
    return out
