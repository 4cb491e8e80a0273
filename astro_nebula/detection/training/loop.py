"""The optimisation loop."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from timm.optim import Muon
from torch import Tensor

from astro_nebula.detection.network.model import MaskRCNN
from astro_nebula.detection.network.tiles import Tiles
from astro_nebula.detection.simulate.draws import Draws
from astro_nebula.detection.training.losses import training_losses
from astro_nebula.devices import fastest_dtype

TileSource = Callable[[Draws, int], Tiles]

WARM_UP = 100  # steps, at most; also after a resume, since checkpoints hold no momentum
REPLAYED = 8  # one tile in this many is a hard negative from the step before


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
    return model.backbone.images(tiles.pair.unbind(1), tiles.valid)


def echoed(source: TileSource) -> TileSource:
    """Serve every tile in four orientations, some steps apart. A CPU simulates slowly."""
    stock: list[Tiles] = []

    def serve(draw: Draws, count: int) -> Tiles:
        while len(stock) < count:
            fresh = Tiles.join([source(draw, count) for _ in range(4)])
            for _ in range(4):
                stock.extend(map(fresh.take, torch.arange(len(fresh.pair))[:, None]))
                fresh = fresh.mirrored().transposed()
        return Tiles.join([stock.pop() for _ in range(count)])

    return serve


def _optimiser(model: MaskRCNN) -> Muon:
    """Use Muon for the hidden matrices, and its AdamW fallback for everything else."""
    hidden: list[Tensor] = []
    other: list[Tensor] = []
    for name, value in model.named_parameters():
        matrix = value.ndim > 1 and min(len(value), value[0].numel()) >= 16 and "bias" not in name
        (hidden if matrix else other).append(value)
    groups = [{"params": hidden, "weight_decay": 0.05}, {"params": other, "use_fallback": True}]
    return Muon(groups, weight_decay=0, nesterov=True, adjust_lr_fn="match_rms_adamw")


def optimise(
    model: MaskRCNN, source: TileSource, schedule: Schedule, progress: Progress
) -> Iterator[dict[str, Tensor]]:
    """Train in place, advancing `progress`, and yield each step's losses."""
    device = model.device
    optimiser = _optimiser(model.train())
    for module in model.modules():
        if schedule.freeze_statistics and isinstance(module, torch.nn.BatchNorm2d):
            module.eval()
    warm_up = min(WARM_UP, schedule.steps // 10) + 1
    first_step, began = progress.step, time.monotonic() - progress.seconds
    replayed = schedule.batch // REPLAYED
    hard: list[Tiles] = []
    while progress.done < 1:
        rate = min((progress.step - first_step + 1) / warm_up, 1, (1 - progress.done) / 0.7)
        for group in optimiser.param_groups:
            group["lr"] = schedule.learning_rate * rate
        # Each step has its own stream, so a resumed run goes on to new tiles.
        draw = Draws.seeded(schedule.seed * 1_000_003 + progress.step, device)
        fresh = schedule.batch - replayed * len(hard)
        tiles = Tiles.join([source(draw, fresh), *hard])
        if progress.step % 2:  # so that bleeding and bad columns run either way
            tiles = tiles.transposed()
        images = prepared(model, tiles)
        with torch.autocast(device.type, torch.bfloat16, fastest_dtype(device) == torch.bfloat16):
            losses, worst = training_losses(model, images, tiles, draw)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimiser.step()
        hard = [tiles.take(worst[:fresh].topk(replayed)[1]).transposed()]

        progress.step, progress.seconds = progress.step + 1, time.monotonic() - began
        by_clock = progress.seconds / (60 * schedule.minutes) if schedule.minutes else 0
        progress.done = max(progress.step / schedule.steps, by_clock)
        yield {name: loss.detach() for name, loss in losses.items()}
