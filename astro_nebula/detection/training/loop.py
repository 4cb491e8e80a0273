"""The optimisation loop."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from astro_nebula.detection.network.model import MaskRCNN
from astro_nebula.detection.network.tiles import Tiles
from astro_nebula.detection.simulate.draws import Draws
from astro_nebula.detection.training.losses import training_losses
from astro_nebula.detection.training.optimiser import Optimiser
from astro_nebula.detection.training.pool import Pool, TileSource
from astro_nebula.devices import fastest_dtype

WARM_UP = 100  # steps, at most; also after a resume, since checkpoints hold no momentum


@dataclass
class Progress:
    """How far a run has come. `done` goes from 0 to 1."""

    step: int = 0
    seconds: float = 0.0
    done: float = 0.0


@dataclass(frozen=True)
class Schedule:
    """The settings of a run, which ends after `steps` or `minutes`, whichever comes first."""

    steps: int
    minutes: float | None
    batch: int
    learning_rate: float
    seed: int
    freeze_statistics: bool = False  # of the batch normalisations, which small batches would spoil


def prepared(model: MaskRCNN, tiles: Tiles) -> Tensor:
    """Return tiles as the network's input, normalised just as a user's frames are."""
    groups = (~tiles.one_band).nonzero()[:, 0], tiles.one_band.nonzero()[:, 0]
    images = [
        model.backbone.images(tiles.pair[rows, :bands].unbind(1), tiles.valid[rows])
        for rows, bands in zip(groups, (2, 1), strict=True)
        if len(rows)
    ]
    return torch.cat(images)[torch.cat(groups).argsort()]


def optimise(
    model: MaskRCNN, source: TileSource, schedule: Schedule, progress: Progress
) -> Iterator[dict[str, Tensor]]:
    """Train in place, advancing `progress`, and yield each step's losses."""
    device, dtype = model.device, fastest_dtype(model.device)

    def prepared_source(draw: Draws, count: int) -> Tiles:
        tiles = source(draw, count)
        return tiles._replace(pair=prepared(model, tiles))

    # A resumed run has a stream of its own, and so goes on to new tiles.
    draw = Draws.seeded(schedule.seed * 1_000_003 + progress.step, device)
    pool, optimiser = Pool(prepared_source, schedule.batch, device), Optimiser(model, dtype)
    for module in model.train().modules():
        if schedule.freeze_statistics and isinstance(module, torch.nn.BatchNorm2d):
            module.eval()
    warm_up = min(WARM_UP, schedule.steps // 10) + 1
    first_step, began = progress.step, time.monotonic() - progress.seconds
    while progress.done < 1:
        rate = min((progress.step - first_step + 1) / warm_up, 1, (1 - progress.done) / 0.7)
        tiles = pool.serve(draw, progress.step)
        with torch.autocast(device.type, torch.bfloat16, dtype == torch.bfloat16):
            losses, worst = training_losses(model, tiles.pair, tiles, draw)
        model.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimiser.step(schedule.learning_rate * rate)
        pool.report(worst)

        progress.step, progress.seconds = progress.step + 1, time.monotonic() - began
        by_clock = progress.seconds / (60 * schedule.minutes) if schedule.minutes else 0
        progress.done = max(progress.step / schedule.steps, by_clock)
        yield {name: loss.detach() for name, loss in losses.items()}
