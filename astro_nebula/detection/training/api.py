"""Run a training from start to stored weights, with checkpoints."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from astro_nebula import __version__
from astro_nebula.detection.network.model import KIND, SHIPPED_WEIGHTS, MaskRCNN
from astro_nebula.detection.network.presets import PRESETS, PaperSwin
from astro_nebula.detection.network.tiles import Tiles
from astro_nebula.detection.simulate.draws import Draws
from astro_nebula.detection.simulate.recipe import Recipe
from astro_nebula.detection.simulate.scene import simulate_scene
from astro_nebula.detection.training.loop import Progress, Schedule, optimise
from astro_nebula.detection.training.pool import TileSource
from astro_nebula.detection.training.scores import fit_scores, outcomes
from astro_nebula.devices import choose_device, fastest_dtype
from astro_nebula.exceptions import InputError
from astro_nebula.files import PathLike, check_output
from astro_nebula.progress import progress_bar
from astro_nebula.weights import load_weights, save_weights

CHECKPOINT_SECONDS = 60
_SCORE_BATCHES = 64  # A short run takes only one for every 20 steps.
SCORE_SEED = 2**31 - 1  # far from the stream of any training step

type RealTiles = Callable[[Draws, int, Recipe], Tiles]


def train_detector(
    output: PathLike,
    *,
    frames: RealTiles | None = None,
    start: PathLike = "shipped",
    average_with: PathLike | None = None,
    preset: str = "compact",
    steps: int = 500,
    minutes: float | None = None,
    batch: int = 8,
    learning_rate: float | None = None,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Path:
    """Train the ``swin`` detector, and store weights that ``detect(weights=...)`` takes.

    A checkpoint is kept beside `output` while the run lasts. The same call, made again, resumes.

    Parameters
    ----------
    output : path
        The ``.safetensors`` file to write.
    frames : LabelledFrames, optional
        Real frames. They make half of each batch, and simulations the rest, so that the network
        does not forget mimics that the frames lack. By default all tiles are simulated.
    start : path or {"shipped", "scratch", "imagenet"}
        The weights to start from. ``"imagenet"`` downloads timm's Swin-T, for the paper's preset.
    average_with : path or "shipped", optional
        Earlier weights from which `start` descends. The result is the mean of those and of the
        trained ones, which keeps much of what a short run forgets. `steps` may then be 0.
    preset : {"compact", "paper"}
        The network and its inputs.
    steps, minutes : number
        The run ends at whichever comes first, and the learning rate decays to meet it.
    batch : int
        Tiles in a step.
    learning_rate : float, optional
        By default the preset's for a new network, and a tenth of that for a trained one.
    seed : int
        Seeds the first weights and every tile.
    device : str, optional
        By default a GPU, if there is one.
    overwrite : bool
        Replace `output` if it exists.
    progress : bool
        Show a progress bar.

    Returns
    -------
    pathlib.Path
        `output`.

    Examples
    --------
    >>> from astro_nebula import train_detector
    >>> train_detector("mine.safetensors", steps=1, batch=2, progress=False).name
    'mine.safetensors'
    """
    output = check_output(output, overwrite=overwrite)
    if (
        steps < (average_with is None)
        or batch < 2
        or not (learning_rate is None or learning_rate > 0)
    ):
        raise InputError("Training needs 1 step or more, of 2 tiles or more, at a positive rate.")
    where = choose_device(device)
    model, history = _first_model(str(start), preset, seed)
    other = None if average_with is None else _first_model(str(average_with), preset, seed)[0]
    rate = learning_rate or model.backbone.learning_rate / (10 if history else 1)
    schedule = Schedule(steps, minutes, batch, rate, seed, bool(history) and batch < 32)
    run = {
        "version": __version__,
        "start": Path(start).name,
        "frames": repr(frames),
        **asdict(schedule),
    }
    checkpoint = output.with_name(f"{output.stem}.checkpoint.safetensors")
    reached = _resume(checkpoint, model, run) if steps else Progress(done=1)
    model.to(where, memory_format=torch.channels_last)  # type: ignore[call-overload]
    recipe = Recipe(shape=(model.backbone.tile,) * 2)
    source = _tile_source(recipe, frames)

    saved = time.monotonic()
    bar = progress_bar(None, "Training", "step", shown=progress, total=steps, initial=reached.step)
    with bar:
        for losses in optimise(model, source, schedule, reached):
            bar.update()
            if time.monotonic() - saved > CHECKPOINT_SECONDS or reached.done >= 1:
                if not all(loss.isfinite() for loss in losses.values()):
                    raise InputError("Training diverged. Start again with a lower learning rate.")
                state = {"preset": preset, "run": run, "progress": asdict(reached)}
                save_weights(checkpoint, "checkpoint", model.state_dict(), state, overwrite=True)
                bar.set_postfix({name: f"{loss:.3f}" for name, loss in losses.items()})
                saved = time.monotonic()

    if other is not None:
        run["averaged_with"] = Path(str(average_with)).name
        for ours, theirs in zip(
            model.state_dict().values(), other.state_dict().values(), strict=True
        ):
            if ours.is_floating_point():
                ours.lerp_(theirs.to(ours), 0.5)
    tensors = {
        # Half precision halves the file. The normalisations' statistics need the full range.
        name: value.to(torch.float16 if value.ndim > 1 else value.dtype, copy=True)
        for name, value in model.state_dict().items()
    }
    model.frozen(where, fastest_dtype(where))
    # Nearly all of a swarm is real, which would raise the score of every lone detection too.
    source, draw = (
        _tile_source(replace(recipe, swarms=0, ellipticals=0), frames),
        Draws.seeded(SCORE_SEED, where),
    )
    scores = fit_scores(
        [
            outcomes(model, source(draw, batch))
            for _ in range(min(reached.step // 20 + 1, _SCORE_BATCHES) if steps else _SCORE_BATCHES)
        ]
    )
    run |= {"steps_taken": reached.step, "device": where.type}
    settings = {"preset": preset, "scores": scores, "history": [*history, run]}
    save_weights(output, KIND, tensors, settings, overwrite=overwrite)
    checkpoint.unlink(missing_ok=True)
    return output


def _first_model(start: str, preset: str, seed: int) -> tuple[MaskRCNN, list[dict[str, Any]]]:
    """Return the network to start from, and the runs that made it."""
    if preset not in PRESETS:
        raise InputError(f"Unknown preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        if start == "scratch":
            return MaskRCNN(PRESETS[preset]()), []
        if start == "imagenet":
            if preset != "paper":
                raise InputError("ImageNet weights fit only the paper's network: use preset paper.")
            return MaskRCNN(PaperSwin(pretrained=True)), []
    weights = load_weights(SHIPPED_WEIGHTS if start == "shipped" else start, KIND)
    if weights.settings["preset"] != preset:
        raise InputError(
            f"The weights {start!r} are of the preset {weights.settings['preset']!r}, not "
            f"{preset!r}. Choose that preset, or start from 'scratch' or 'imagenet'."
        )
    return MaskRCNN.from_weights(weights), weights.settings["history"]


def _resume(checkpoint: Path, model: MaskRCNN, run: dict[str, Any]) -> Progress:
    """Load the checkpoint of this same run into the model, if there is one."""
    if not checkpoint.exists():
        return Progress()
    stored = load_weights(checkpoint, "checkpoint")
    if stored.settings["run"] != run or stored.tensors.keys() != model.state_dict().keys():
        raise InputError(
            f"{checkpoint} is from a run with other settings, {stored.settings['run']}. "
            "Repeat those to resume it, or choose another output."
        )
    model.load_state_dict(stored.tensors)
    return Progress(**stored.settings["progress"])


def _tile_source(recipe: Recipe, frames: RealTiles | None) -> TileSource:
    def source(draw: Draws, count: int) -> Tiles:
        if frames is None:
            return simulate_scene(draw, recipe, count).tiles
        simulated = simulate_scene(draw, recipe, count // 2).tiles
        return Tiles.join([simulated, frames(draw, count - count // 2, recipe).to(draw.device)])

    return source
