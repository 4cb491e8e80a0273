"""Starlight: stars behind patchy dust, moving objects and galaxies.

Light is in units of the Hα noise, and a typical star is equally bright in both bands.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from astro_nebula.detection.simulate.canvas import (
    SIGMA_PER_FWHM,
    blur,
    deposit,
    paste,
    pixel_centres,
    rotate,
    sample,
    turbulence,
)
from astro_nebula.detection.simulate.draws import Draws
from astro_nebula.detection.simulate.morphology import REACH, SIDE, galaxy_shapes
from astro_nebula.detection.simulate.optics import seeing_area
from astro_nebula.detection.simulate.recipe import TILE, Recipe

STARS_PER_TILE = 24_000  # the most that are drawn one by one
BRIGHT_STARS_PER_TILE = 3


def _bands(halpha: Tensor, log_colour: Tensor) -> Tensor:
    return torch.stack([halpha, halpha * (-log_colour).exp()], 1)


def _clouds(draw: Draws, recipe: Recipe) -> Tensor:
    """Return the logarithm of the star density: dust lanes, and sometimes a cluster."""
    dust = turbulence(
        draw,
        recipe.shape,
        draw.uniform(2.5, 4, 1, 1),
        draw.uniform(1, 4, 1, 1),
        draw.log_uniform(80, 600, 1, 1),
    )
    dust = -(dust * draw.uniform(-0.6, 1, 1, 1).clamp(min=0)).exp()
    x, y = pixel_centres(recipe.shape, draw.device)
    x0, y0 = recipe.positions(draw, 1, 1)
    radius = torch.hypot(x - x0, y - y0) / draw.log_uniform(5, 100, 1, 1)
    cluster = draw.sometimes(0.2, 2, 40, 1, 1) / (1 + radius.square())
    return (1 + dust).clamp(min=-4) + cluster.log1p()


def _reddening(draw: Draws, recipe: Recipe, clouds: Tensor) -> Tensor:
    """Return the logarithm of the starlight's Hα/r colour, which follows the dust only in part."""
    x, y = pixel_centres(recipe.shape, draw.device)
    waves = (x / draw.log_uniform(40, 300, 1, 1) + draw.angle(1, 1)).sin()
    waves = waves * (y / draw.log_uniform(40, 300, 1, 1) + draw.angle(1, 1)).sin()
    return draw.normal(0.15, 1, 1) * clouds.clamp(-2, 2) + draw.normal(0.4, 1, 1).square() * waves


def _patchy_colour(draw: Draws, recipe: Recipe) -> Tensor:
    """Return changes in the logarithm of the colour that the density of the stars does not show."""
    slope, inner = draw.uniform(2.5, 4, 1, 1), draw.uniform(1, 4, 1, 1)
    patches = turbulence(draw, recipe.shape, slope, inner, draw.log_uniform(150, 900, 1, 1))
    return draw.sometimes(0.4, 0.02, 0.2, 1, 1) * patches


class Stars(NamedTuple):
    """The stars' x, y and flux, each ``(batch, band, star)``, and the unresolved ones' glow."""

    x: Tensor
    y: Tensor
    flux: Tensor
    glow: Tensor


def stars(draw: Draws, recipe: Recipe, fwhm: Tensor) -> Stars:
    """Return a star field, before seeing."""
    area, pixels = seeing_area(fwhm[:, :1]), recipe.shape[0] * recipe.shape[1]
    crowding = draw.log_uniform(*recipe.crowding, 1)
    if recipe.fragments:  # Confusion is the hardest sky, and that of the Galactic plane.
        crowding = crowding.maximum(recipe.crowding[1] * draw.sometimes(0.25, 0.07, 1, 1))
    most = min(STARS_PER_TILE, 3 * recipe.crowding[1] * TILE**2 / recipe.fwhm[0] ** 2)
    count, bright = recipe.count(most), recipe.count(BRIGHT_STARS_PER_TILE)
    x, y = recipe.positions(draw, count)
    # Ranked fluxes of a power law, in which `crowding` stars per seeing disc reach the noise.
    rank = draw.uniform(1e-3, count, count)
    slope = draw.uniform(0.45, 1.1, 1) + 0.25 * crowding.clamp(max=1).sqrt()
    peak = (crowding * pixels / area / rank).pow(1 / slope).clamp(max=3e5 if recipe.mimics else 3e3)
    peak = peak * (peak > 0.2)
    scatter = draw.log_uniform(0.03, 0.3 if recipe.mimics else 0.06, 1)
    colour = scatter * draw.normal(1, count)
    glow = peak.new_zeros(len(peak), 2, 1, 1)

    if recipe.mimics:
        clouds = _clouds(draw, recipe)
        reddening = _reddening(draw, recipe, clouds).clamp(-0.5, 0.5)
        local = sample(clouds, x, y)
        peak = (peak * (local / slope.clamp(min=0.8)).exp()).clamp(max=3e5)
        boost = draw.sometimes(0.3, 300, 5e5, bright)
        peak[:, :bright] += boost * draw.uniform(0, 1, 1).square()
        # Late-type stars have a molecular band beside Hα, and stand out in the difference.
        red = draw.uniform(0, 1, count) < draw.log_uniform(0.005, 0.2, 1)
        colour = colour + red * draw.uniform(0.1, 0.65, count)
        colour = colour + draw.normal(0.02, 1) * peak.clamp(1, 1e4).log()
        colour = colour + sample(reddening, x, y)
        # Wide colour spreads, as between two broad bands, have a long tail of very red stars.
        colour = colour + red * (scatter > 0.18) * draw.uniform(0, 0.7, count)
        level = (crowding * draw.log_uniform(0.5, 20, 1))[..., None]
        if recipe.fragments:  # Unresolved stars lie farther off than the others, behind more dust.
            reddening = reddening + draw.normal(0.15, 1, 1) + _patchy_colour(draw, recipe)
        glow = _bands(level * clouds.exp(), reddening)

    # What alignment leaves: a shift, and a little scatter from distortion and proper motion.
    slip = fwhm[:, :1, None].sqrt() * draw.log_uniform(0.01, 0.35 if recipe.mimics else 0.02, 1, 1)
    slip = slip * (draw.normal(1, 2, 1) + draw.normal(0.2, 2, count))
    x, y = torch.stack([x, x + slip[:, 0]], 1), torch.stack([y, y + slip[:, 1]], 1)
    return Stars(x, y, _bands(peak * area, colour), glow)


def moving_objects(draw: Draws, recipe: Recipe, fwhm: Tensor) -> Tensor:
    """Return asteroids before seeing: trailed in the long Hα exposure, and elsewhere in r."""
    mover = draw.each(1, recipe.count(1))
    x, y = recipe.positions(mover, 1)
    width = fwhm[:, :1, None, None].clamp(min=1.5)
    flux = mover.sometimes(0.3, 5, 2000, 1) * seeing_area(width)
    trail = width * mover.log_uniform(0.3, 10, 1)
    gap = (trail * mover.uniform(0.7, 4, 1)).clamp(min=width)
    steps = torch.linspace(-0.5, 0.5, 32, device=draw.device)
    travel = torch.cat([trail * steps, gap + trail * mover.uniform(0.2, 1, 1) * steps], 1)
    angle = mover.angle(1)
    x, y = x + travel * angle.cos(), y + travel * angle.sin()
    flux = (flux / len(steps) * draw.normal(0.15, 2, 1, 1).exp()).expand_as(x)
    return deposit(recipe.shape, x.flatten(2), y.flatten(2), flux.flatten(2))


def elliptical(draw: Draws, recipe: Recipe) -> Tensor:
    """Return a smooth galaxy that fills the field, with a slight gradient of colour."""
    x, y = pixel_centres(recipe.shape, draw.device)
    x0, y0 = recipe.positions(draw, 1, 1)
    along, across = rotate(x - x0, y - y0, draw.angle(1, 1))
    radius = torch.hypot(along, across / draw.uniform(0.4, 1, 1, 1))
    radius = radius.hypot(draw.uniform(2, 10, 1, 1)) / draw.log_uniform(50, 500, 1, 1)
    index = draw.log_uniform(0.8, 4, 1, 1)
    light = (
        draw.log_uniform(2, 100, 1, 1) * ((2 * index - 1 / 3) * (1 - radius ** (1 / index))).exp()
    )
    return _bands(light, draw.normal(0.07, 1, 1) + draw.normal(0.02, 1, 1) * radius.log())


def galaxies(draw: Draws, recipe: Recipe, fwhm: Tensor) -> Tensor:
    """Return galaxies and reflection nebulae: resolved, but about as bright in r as in Hα."""
    galaxy = draw.each(recipe.count(2))
    light, colour = galaxy_shapes(galaxy)
    seeing = fwhm[:, :1]
    radius = (galaxy.log_uniform(3, 70)).clamp(min=seeing)
    zoom = radius * 2 * REACH / SIDE
    light = light * (galaxy.sometimes(0.35, 2, 300))[..., None, None]
    x, y = recipe.positions(galaxy)
    sigma = (fwhm[..., None] * SIGMA_PER_FWHM / zoom[:, None])[..., None, None]
    stamps = blur(_bands(light, colour), sigma)
    return torch.stack([paste(recipe.shape, stamps[:, band], x, y, zoom) for band in (0, 1)], 1)
