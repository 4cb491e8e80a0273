"""Take the camera out of a pair of frames, and make the compact network's input of what is left."""

from collections.abc import Sequence

import torch
from torch import Tensor

from astro_nebula.detection.prepare.calibration import calibrate_batch

STRIP_PIXELS = 1 << 17  # a strip of every channel stays in the processor's cache


def interpolation_weights(positions: Tensor, cells: int) -> Tensor:
    """Return ``(..., position, cell)`` weights that interpolate linearly between cell centres."""
    centres = torch.arange(cells, device=positions.device) + 0.5
    return (1 - (positions[..., None] - centres).abs()).clamp(min=0)


def network_input(bands: Sequence[Tensor], valid: Tensor, out: Tensor) -> Tensor:
    """Write the network's four channels into the corner of `out`, and return `out`.

    They are Hα, r scaled to match its stars, and their difference, each less its sky, in units of
    the noise and compressed by ``sign(x) log(1 + |x|)``; and 1 where there are data.
    """
    height, width = valid.shape[2:]
    calibration = calibrate_batch(bands, valid)
    noise, scale = calibration.noise, calibration.star_scale
    gain = (torch.stack([torch.ones_like(scale), scale], 1) / noise[:, :1])[..., None, None]
    difference_noise = (gain * noise[..., None, None]).norm(dim=1)
    down, across = (
        interpolation_weights(
            ((torch.arange(size, device=out.device) + 0.5) * n / size).clamp(0.5, n - 0.5), n
        )
        for size, n in zip((height, width), calibration.sky.shape[2:], strict=True)
    )
    sky_rows = calibration.sky @ across.T
    step = height if out.is_cuda else max(1, STRIP_PIXELS // width)
    for top in range(0, height, step):
        rows = slice(top, min(top + step, height))
        strip = out[:, :, rows, :width]
        strip[:, 3:] = valid[:, :, rows]
        for index, band in enumerate(bands):
            torch.sub(band[:, rows], down[rows] @ sky_rows[:, index], out=strip[:, index])
        strip[:, :2].mul_(strip[:, 3:]).mul_(gain)
        torch.sub(strip[:, 0], strip[:, 1], out=strip[:, 2]).div_(difference_noise)
        signal = strip[:, :3]
        torch.copysign(signal.abs().add_(1).clamp_(max=1e7).log_(), signal, out=signal)
    return out
