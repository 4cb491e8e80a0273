"""Ways to put light on a batch of images. Here pixel ``i`` spans ``i`` to ``i + 1``."""

import math

import torch
from torch import Tensor

from astro_nebula.detection.simulate.draws import Draws

type Shape = tuple[int, int]
SIGMA_PER_FWHM = 1 / math.sqrt(8 * math.log(2))


def pixel_centres(shape: Shape, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return x as a row and y as a column."""
    y, x = (torch.arange(size, device=device) + 0.5 for size in shape)
    return x, y[:, None]


def rotate(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    """Return coordinates along and across a direction."""
    cos, sin = angle.cos(), angle.sin()
    return cos * x + sin * y, cos * y - sin * x


def decay(x: Tensor, limit: float = 20) -> Tensor:
    """Return ``exp(-x)``, stopping short of the tiny numbers that a CPU is very slow with."""
    return x.clamp(max=limit).neg_().exp_()


def unit_rms(images: Tensor) -> Tensor:
    """Scale each image to a root mean square of 1."""
    return images * images.square().mean((-2, -1), keepdim=True).clamp(min=1e-30).rsqrt()


def bell(x: Tensor) -> Tensor:
    """Return a Gaussian of unit height and unit sigma."""
    return decay(0.5 * x.square())


def _frequency(shape: Shape, device: torch.device) -> Tensor:
    fy, fx = torch.fft.fftfreq(shape[0], device=device), torch.fft.rfftfreq(shape[1], device=device)
    return torch.hypot(fy[:, None], fx)


def blur(images: Tensor, sigma: Tensor) -> Tensor:
    """Smooth with a Gaussian, wrapping at the edges."""
    shape = (images.shape[-2], images.shape[-1])
    transfer = bell(2 * math.pi * sigma * _frequency(shape, images.device))
    return torch.fft.irfft2(torch.fft.rfft2(images) * transfer, shape)


def turbulence(draw: Draws, shape: Shape, slope: Tensor, inner: Tensor, outer: Tensor) -> Tensor:
    """Return random fields of unit variance.

    Their power falls as ``k ** -slope`` between the `outer` and the `inner` scale, in pixels.
    """
    k = _frequency(shape, draw.device)
    amplitude = decay(slope / 4 * (1 + (k * outer).square()).log()) * bell(2 * math.pi * inner * k)
    amplitude = amplitude * (k > 0)
    field = torch.fft.irfft2(torch.view_as_complex(draw.normal(1, *k.shape, 2)) * amplitude, shape)
    return unit_rms(field)


def deposit(
    shape: Shape, x: Tensor, y: Tensor, flux: Tensor, spread: Tensor | None = None
) -> Tensor:
    """Return images of point sources, whose last dimension counts them, wrapping at the edges.

    A source is shared between four pixels; a `spread` under 1 keeps more of it in the nearest.
    """
    x, y, flux = torch.broadcast_tensors(x - 0.5, y - 0.5, flux)
    left, top = x.floor(), y.floor()
    right_share, lower_share = x - left, y - top
    if spread is not None:
        right_share = ((right_share - 0.5) / spread + 0.5).clamp(0, 1)
        lower_share = ((lower_share - 0.5) / spread + 0.5).clamp(0, 1)
    image = flux.new_zeros(*flux.shape[:-1], shape[0] * shape[1])
    for row, row_flux in ((top, flux * (1 - lower_share)), (top + 1, flux * lower_share)):
        start = row.long() % shape[0] * shape[1]
        for column, share in ((left, 1 - right_share), (left + 1, right_share)):
            image.scatter_add_(-1, start + column.long() % shape[1], row_flux * share)
    return image.unflatten(-1, shape)


def paste(shape: Shape, stamps: Tensor, x: Tensor, y: Tensor, zoom: Tensor) -> Tensor:
    """Add up ``(batch, object, side, side)`` stamps, each centred and enlarged as given."""
    if stamps.is_cuda and len(stamps) > 1:
        return _paste_at_once(shape, stamps, x, y, zoom)
    # Most stamps are empty, and the rest touch little of the image.
    images = stamps.new_zeros(len(stamps), *shape)
    reach = zoom * (stamps.shape[-1] / 2 + 1)
    windows = torch.stack([y - reach, y + reach + 1, x - reach, x + reach + 1], 2).clamp(min=0)
    for image, slot in stamps.amax((2, 3)).nonzero().tolist():
        top, bottom, left, right = windows[image, slot].long().tolist()
        part, one = images[image, top:bottom, left:right], (image, slot, None, None)
        size = part.shape[0], part.shape[1]
        part += _paste_at_once(size, stamps[one], x[one] - left, y[one] - top, zoom[one])[0]
    return images


def _paste_at_once(shape: Shape, stamps: Tensor, x: Tensor, y: Tensor, zoom: Tensor) -> Tensor:
    side = stamps.shape[-1]
    columns, rows = pixel_centres(shape, stamps.device)
    down, across = (
        _interpolation_weights((pixels - centre[..., None]) / zoom[..., None] + side / 2, side)
        for pixels, centre in ((rows[:, 0], y), (columns, x))
    )
    return (down @ stamps).transpose(1, 2).flatten(2) @ across.transpose(2, 3).flatten(1, 2)


def _interpolation_weights(positions: Tensor, cells: int) -> Tensor:
    """Return ``(..., position, cell)`` weights that interpolate linearly between cell centres."""
    centres = torch.arange(cells, device=positions.device) + 0.5
    return (1 - (positions[..., None] - centres).abs()).clamp(min=0)


def sample(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Return the pixels of ``(batch, y, x)`` images at ``(batch, ...)`` positions."""
    height, width = images.shape[1:]
    index = y.long().clamp(0, height - 1) * width + x.long().clamp(0, width - 1)
    return images.flatten(1).gather(1, index.flatten(1)).view(index.shape)
