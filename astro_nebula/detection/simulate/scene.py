"""Put starlight, gas and camera together, and label the result."""

from typing import NamedTuple

import torch
from torch import Tensor

from astro_nebula.detection.network.tiles import NEBULA, POINT, Tiles
from astro_nebula.detection.prepare.calibration import measure_sky
from astro_nebula.detection.simulate import camera, continuum, emission
from astro_nebula.detection.simulate.canvas import deposit, pixel_centres
from astro_nebula.detection.simulate.draws import Draws
from astro_nebula.detection.simulate.labels import crop_labels, label, nebula_limit, point_limit
from astro_nebula.detection.simulate.optics import point_spread, seeing_area
from astro_nebula.detection.simulate.recipe import Recipe


class Scene(NamedTuple):
    """Labelled tiles, and the further truth that measurements are checked against."""

    tiles: Tiles
    flux: Tensor
    brightness: Tensor
    fwhm: Tensor
    leak: Tensor
    stars: Tensor


def simulate_scene(draw: Draws, recipe: Recipe, batch: int) -> Scene:
    """Simulate a batch of fields, with no sky, in units of the Hα sky noise."""
    draw = draw.each(batch)
    spread = 0.2 if recipe.mimics else 0.05
    seeing = draw.log_uniform(*recipe.fwhm, 1)
    fwhm = torch.cat([seeing, seeing * draw.normal(spread, 1).clamp(-0.5, 0.5).exp()], 1)
    kernels = torch.fft.rfft2(point_spread(draw, recipe.shape, fwhm, recipe.mimics))

    def observe(x: Tensor, y: Tensor, flux: Tensor, more: Tensor | float = 0.0) -> Tensor:
        sources = deposit(recipe.shape, x, y, flux, (fwhm[..., None] / 1.4).pow(3).clamp(max=1))
        return torch.fft.irfft2(torch.fft.rfft2(sources + more) * kernels, recipe.shape)

    x, y, star_flux, light = continuum.stars(draw, recipe, fwhm)
    movers = continuum.moving_objects(draw, recipe, fwhm) if recipe.mimics else 0.0
    light = light + observe(x, y, star_flux, movers)
    # The share of the line that r lets in: none for an off-band filter.
    leak = draw.chance(0.85 if recipe.mimics else 1, 1) * draw.uniform(0.03, 0.2, 1)
    line = torch.cat([torch.ones_like(leak), leak], 1)[..., None, None]
    depth = torch.ones_like(fwhm)[..., None, None]
    depth[:, 1] = draw.normal(3 * spread, 1, 1).clamp(-1.8, 1.1).exp()
    grain = camera.sky_noise(draw, recipe) * depth
    gas = torch.zeros_like(light[:, 0])
    if recipe.mimics:
        gas = emission.diffuse_gas(draw, recipe, seeing)
        light = light + continuum.galaxies(draw, recipe, fwhm) + line * gas[:, None]

    valid = torch.ones_like(light[:, :1], dtype=torch.bool)
    sky, noise = measure_sky((light + grain).unbind(1), valid)  # with the confusion
    under = light[:, 0] - sky[:, 0].mean((1, 2), keepdim=True)
    nebulae, glow, footprints = emission.nebulae(draw, recipe, seeing, noise[:, :1])
    points = emission.points(draw, recipe, seeing, noise[:, :1])

    # A nebula may show its central star, and a point emitter may be a star with a line.
    slots = nebulae.flux.shape[1]
    central = draw.chance(0.35, slots) * draw.log_uniform(0.3, 30, slots)
    central = central * nebulae.brightness * seeing_area(seeing)
    central = torch.minimum(central, 0.3 * nebulae.flux)
    starlight = draw.chance(0.4, recipe.points) * draw.uniform(0, 1, recipe.points)
    in_r = leak + starlight * (0.37 - leak)
    flux = torch.stack([torch.cat([central, points.flux * f], 1) for f in (1, in_r)], 1)
    slip = [(a[:, 1] - a[:, 0]).mean(1)[:, None] for a in (x, y)]
    x, y = (
        torch.stack([at := torch.cat(both, 1), at + shift], 1)
        for *both, shift in zip(nebulae.centres, points.centres, slip, strict=True)
    )
    pair = light + observe(x, y, flux) + line * glow[:, None]
    sky_level = depth * draw.log_uniform(4, 200, 1, 1, 1)
    pair = pair + grain * (1 + pair.clamp(min=0) / sky_level).sqrt()

    boxes = torch.cat([nebulae.boxes, points.boxes], 1)
    brightness = torch.cat([nebulae.brightness, points.brightness], 1)
    full = ~valid
    if recipe.mimics:
        flaws = camera.flat_errors(draw, recipe) + camera.defects(draw, recipe, fwhm)
        pair, full = camera.saturate(draw, pair + depth * flaws)
        valid = ~(full & draw.chance(0.15, 1, 1, 1))
    if recipe.fragments:
        valid = valid & ~camera.holes(draw, recipe)
    kinds = torch.cat(
        [
            label(nebulae, NEBULA, nebula_limit(nebulae, grain, under, gas), valid),
            label(points, POINT, point_limit(points, grain, under + glow, in_r), valid & ~full),
        ],
        1,
    )
    if recipe.fragments:
        chosen = (draw.uniform(0, 1, boxes.shape[1]) + (kinds > 0)).argmax(1)
        box = boxes[torch.arange(batch, device=draw.device), chosen]
        centre = ((box[:, :2] + box[:, 2:]) / 2).clamp(0, min(recipe.shape))
        bounds = camera.footprint(draw, recipe, (centre[:, 0], centre[:, 1], box[:, 2] - box[:, 0]))
        columns, rows = pixel_centres(recipe.shape, draw.device)
        left, top, right, bottom = bounds.T[..., None, None, None]
        valid = valid & ((columns > left) & (columns < right)) & ((rows > top) & (rows < bottom))
        boxes, kinds = crop_labels(boxes, kinds, bounds)

    tiles = Tiles(pair, valid, footprints[:, None], boxes, kinds)
    stars = (star_flux[:, 0] > 5 * noise[:, :1] * seeing_area(seeing)).sum(1)
    line_flux = torch.cat([nebulae.flux, points.flux * (1 - in_r) / (1 - leak)], 1)
    return Scene(tiles, line_flux, brightness, fwhm, leak, stars)
