"""Line emission: the nebulae and point emitters to be found, and the diffuse gas not to be."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from astro_nebula.detection.network.boxes import sizes
from astro_nebula.detection.simulate.canvas import (
    SIGMA_PER_FWHM,
    bell,
    blur,
    paste,
    pixel_centres,
    rotate,
    turbulence,
)
from astro_nebula.detection.simulate.draws import Draws
from astro_nebula.detection.simulate.morphology import SIDE, bounds, isophote, nebula_shapes
from astro_nebula.detection.simulate.optics import seeing_area
from astro_nebula.detection.simulate.recipe import SWARM_NEBULAE, SWARM_POINTS, Recipe

FAINTEST_SNR = 11  # over the whole isophote; nothing fainter is drawn


@dataclass
class Emitters:
    """A ``(batch, object)`` set of emitters.

    `boxes` bound the 10% isophote, and `brightness` is the mean inside it, or zero for an unused
    slot. `flux` is the whole of the light.
    """

    boxes: Tensor
    brightness: Tensor
    flux: Tensor


def observed_stamps(draw: Draws, diameter: Tensor, fwhm: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return nebulae after seeing, their isophotes, and the pixels that a stamp's pixel spans.

    Each stamp's mean inside its isophote is 1.
    """
    stamps = nebula_shapes(draw)
    box = bounds(isophote(stamps))
    extent = sizes(box)[..., 0]
    zoom = torch.maximum(diameter / extent, (diameter + 4 * fwhm) / SIDE)  # room for the seeing
    shrink = (zoom * extent / diameter).view(-1, 1, 1) * torch.eye(2, 3, device=draw.device)
    flat = stamps.view(-1, 1, SIDE, SIDE)
    grid = F.affine_grid(shrink, list(flat.shape), align_corners=False)
    stamps = F.grid_sample(flat, grid, align_corners=False).view_as(stamps)
    sigma = (fwhm * SIGMA_PER_FWHM / zoom)[..., None, None]
    stamps = (0.85 * blur(stamps, 0.95 * sigma) + 0.15 * blur(stamps, 1.8 * sigma)).clamp(min=0)
    stamps = (stamps - stamps[..., 0, :].mean(-1)[..., None, None]).clamp(min=0)  # no square edge
    inside = isophote(stamps)
    mean = (stamps * inside).sum((-2, -1)) / inside.sum((-2, -1))
    return stamps / mean[..., None, None], inside, zoom


def _brightness(draw: Draws, recipe: Recipe, area: Tensor, occupancy: Tensor) -> Tensor:
    """Draw surface brightnesses, favouring the faint end, where the work is."""
    low = (FAINTEST_SNR / area.sqrt()).clamp(min=recipe.brightness[0])
    span = (recipe.brightness[1] / low).clamp(min=1)
    span = span.where(draw.chance(0.45), span.clamp(max=8))
    return low * span.pow(draw.uniform(0, 1).pow(1.3)) * (draw.uniform(0, 1) < occupancy)


def _occupancy(draw: Draws, recipe: Recipe, own: int, swarm: int) -> Tensor:
    """Return the chance that each slot is used: a field's `own`, and then those of a `swarm`."""
    chance = torch.full((*draw.shape, own), float(recipe.occupancy), device=draw.device)
    if not recipe.swarms:
        return chance
    return torch.cat([chance, draw.sometimes(recipe.swarms, 0.15, 1, 1).expand(-1, swarm)], 1)


def _with_copies(values: Tensor) -> Tensor:
    """Append the smallest nebulae, in all eight orientations: new shapes are slow to make."""
    few = values[:, -(SWARM_NEBULAE // 8) :]
    if values.ndim == 2:
        return torch.cat([values, *[few] * 8], 1)
    turned = (side.rot90(turns, (2, 3)) for side in (few, few.mT) for turns in range(4))
    return torch.cat([values, *turned], 1)


def _apart(x: Tensor, y: Tensor, size: Tensor, used: Tensor) -> Tensor:
    """Return which objects keep clear of every earlier one that does not dwarf them."""
    gap = torch.hypot(x[..., None] - x[:, None], y[..., None] - y[:, None])
    mine, theirs = size[..., None], size[:, None]
    clash = (gap < 0.53 * (mine + theirs)) & (theirs < 8 * mine + 200) & used[:, None]
    return ~clash.tril(-1).any(2)


def _with_a_neighbour(draw: Draws, x: Tensor, y: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """Move some nebulae to touch the one before, and towards the middle, so as to stay in view."""
    moved = draw.chance(0.15, x.shape[1]) & (size.roll(1, 1) < 200)
    moved[:, 0] = False
    places = torch.complex(x, y)
    other = places.roll(1, 1)
    angle = (places.mean(1, True) - other).angle() + draw.normal(0.7, x.shape[1])
    gap = (size + size.roll(1, 1)) * draw.uniform(0.53, 0.7, x.shape[1])
    places = (other + torch.polar(gap, angle)).where(moved, places)
    return places.real, places.imag


def nebulae(
    draw: Draws, recipe: Recipe, fwhm: Tensor, noise: Tensor
) -> tuple[Emitters, Tensor, Tensor]:
    """Return the resolved nebulae, their light in Hα, and a mask of their isophotes."""
    own = max(1, recipe.nebulae)  # an FFT of no stamps is an error
    each = draw.each(own)
    occupancy = _occupancy(draw, recipe, own, SWARM_NEBULAE)
    smallest = (1.8 * fwhm).clamp(min=recipe.diameter[0])
    if recipe.fragments:  # The faintest nebulae can be seen only if they are large.
        smallest = smallest.maximum(28 * draw.chance(0.5, 1))
    span = (recipe.diameter[1] / smallest).clamp(min=1)
    span = span.where(~occupancy[:, own:].any(1, True), 3)  # large ones would leave a swarm no room
    diameter = smallest * span.pow(each.uniform(0, 1))
    diameter = diameter.sort(descending=True)[0]  # large ones choose their place first
    if recipe.fragments:
        giant = draw.sometimes(0.12, 300, 1600)
        diameter[:, 0] = torch.maximum(diameter[:, 0], giant)
    stamps, inside, zoom = observed_stamps(each, diameter, fwhm)
    if recipe.swarms:
        stamps, inside, zoom, diameter = map(_with_copies, (stamps, inside, zoom, diameter))
        each = draw.each(occupancy.shape[1])

    margin = 0.6 * (diameter + 2 * fwhm)
    if recipe.fragments:
        margin = torch.where(diameter > 300, -0.3 * diameter, margin * each.chance(0.7))
    x, y = (
        size / 2 + (size / 2 - margin).clamp(min=0) * each.uniform(-1, 1)
        for size in recipe.shape[::-1]
    )
    if recipe.fragments:
        x, y = _with_a_neighbour(draw, x, y, diameter + 2 * fwhm)
    boxes = bounds(inside) * zoom[..., None] + torch.stack([x, y, x, y], -1)
    area = inside.sum((-2, -1)) * zoom.square()
    brightness = noise * _brightness(each, recipe, area, occupancy)
    brightness = (
        brightness * _apart(x, y, diameter + 2 * fwhm, brightness > 0) * (recipe.nebulae > 0)
    )
    stamps = stamps * brightness[..., None, None]
    light = paste(recipe.shape, stamps, x, y, zoom)
    if recipe.mimics:  # Large nebulae show detail down to the seeing, finer than a stamp holds.
        inner = fwhm[..., None] * SIGMA_PER_FWHM
        detail = turbulence(draw, recipe.shape, draw.uniform(1, 3, 1, 1), inner, 12 * inner)
        light = light * (1 + draw.log_uniform(0.01, 0.2, 1, 1) * detail).clamp(min=0)
    if recipe.fragments:  # A bright nebula lights the thin gas around it.
        halo = blur(light, draw.log_uniform(10, 70, 1, 1)).clamp(min=0)
        light = light + draw.sometimes(0.3, 0.02, 0.3, 1, 1) * halo
    drawn = inside & ((brightness > 0) & (diameter <= 300))[..., None, None]
    mask = paste(recipe.shape, drawn.float(), x, y, zoom) > 0.5
    return Emitters(boxes, brightness, stamps.sum((-2, -1)) * zoom.square()), light, mask


def points(draw: Draws, recipe: Recipe, fwhm: Tensor, noise: Tensor, in_galaxy: Tensor) -> Emitters:
    """Return the unresolved emitters, which the caller adds to the stars."""
    occupancy = _occupancy(draw, recipe, recipe.points, SWARM_POINTS)
    occupancy = occupancy.maximum(in_galaxy[:, None] * draw.log_uniform(0.05, 0.6, 1))
    each = draw.each(occupancy.shape[1])
    x, y = recipe.positions(each)
    radius = fwhm.clamp(min=1.5).expand_as(x)  # a Moffat star's 10% isophote is near 2 FWHM across
    brightness = noise * _brightness(each, recipe, 2 * radius.square(), occupancy)
    # In a binned frame a point cannot be told from a cosmic ray, and is not looked for.
    brightness = brightness * (fwhm > 1.3)
    boxes = torch.stack([x - radius, y - radius, x + radius, y + radius], -1)
    return Emitters(boxes, brightness, 2.7 * brightness * seeing_area(fwhm))


def diffuse_gas(draw: Draws, recipe: Recipe, fwhm: Tensor) -> Tensor:
    """Return Galactic Hα: turbulent clouds, filaments and ionisation fronts."""
    binning = torch.ones_like(fwhm[..., None])
    if recipe.fragments:  # Binning shrinks the clouds, and raises them above the noise.
        binning = binning.maximum((fwhm[..., None] < 2) * draw.sometimes(0.6, 2, 8, 1, 1))

    def field(slope: tuple[float, float], outer: tuple[float, float]) -> Tensor:
        inner = fwhm[..., None] * SIGMA_PER_FWHM
        scale = draw.log_uniform(*outer, 1, 1) / binning
        return turbulence(draw, recipe.shape, draw.uniform(*slope, 1, 1), inner, scale)

    cloud, sheet = field((2.6, 3.8), (200, 1500)), field((3.5, 5), (300, 1500))
    x, y = pixel_centres(recipe.shape, draw.device)
    sheet = (
        sheet + draw.uniform(0, 2, 1, 1) * (rotate(x, y, draw.angle(1, 1))[0] * binning / 150).sin()
    )
    depth = (sheet - draw.normal(0.7, 1, 1)) / draw.log_uniform(0.04, 0.4, 1, 1)
    filaments = draw.chance(0.4, 1, 1) * bell(depth)
    fronts = draw.chance(0.3, 1, 1) * torch.sigmoid(3 * depth) * (-0.15 * depth.abs()).exp()
    gas = (draw.uniform(0.2, 0.9, 1, 1) * cloud).exp()
    gas = gas * (draw.uniform(0.05, 1, 1, 1) + filaments + fronts)
    gas = blur(gas, fwhm[..., None] * SIGMA_PER_FWHM).clamp(min=0)
    return gas * binning * draw.chance(0.4, 1, 1) * draw.log_uniform(0.2, 25, 1, 1)
