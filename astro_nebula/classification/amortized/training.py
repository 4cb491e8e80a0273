"""Train the amortized network on a stream of simulated observations."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from astro_nebula.classification.amortized.network import describe, forward, run_network
from astro_nebula.classification.flags import UNUSABLE
from astro_nebula.classification.grids import Grids, Indices, load_grids
from astro_nebula.classification.kinds import Kinds, find_kinds
from astro_nebula.classification.simulate import Lines, observe, vary
from astro_nebula.classification.spectra import prepare_spectra
from astro_nebula.progress import progress_bar
from astro_nebula.spectroscopy.lines import Floats, available_lines

WIDTHS = (64, 64, 48)
BATCH = 512
#: The share of ordinary simulated nebulae that are flagged as unlike the models.
FALSE_ALARMS = 0.01
_STEPS_PER_DRAW = 400
_PASSES_PER_DRAW = 4
_STRANGER_SHARE = 0.16
_CLASS_WEIGHT = 2


def train_amortized(
    grids: Grids, *, steps: int, seed: int = 0, progress: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the tensors and settings of a network trained on `grids` in equal class shares."""
    rng = np.random.default_rng(seed)
    lines = available_lines(grids.flux)
    kinds = find_kinds(grids, rng)
    sizes = (1 + 3 * len(lines), *WIDTHS, len(kinds.label) + 1)  # The last output is no class.
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        layers = {str(2 * i): nn.Linear(*size) for i, size in enumerate(pairwise(sizes))}
    tensors = dict(nn.ModuleDict(layers).named_parameters())
    optimiser = torch.optim.AdamW(tensors.values(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, steps + 20, pct_start=0.1)
    owners = torch.tensor([*kinds.label, -1])
    same_class = (owners[:, None] == owners).float()
    knows_agn = any(name.lower() in ("agn", "seyfert", "nlr") for name in grids.classes)
    agn = None if knows_agn else load_grids({"AGN": "packaged"})

    for step in progress_bar(range(steps), "Training", "step", shown=progress, leave=False):
        if step % _STEPS_PER_DRAW == 0:
            size = BATCH * _STEPS_PER_DRAW // _PASSES_PER_DRAW
            x, y = (
                torch.from_numpy(np.ascontiguousarray(a))
                for a in _examples(grids, kinds, agn, size, rng)
            )
        rows = torch.from_numpy(rng.integers(len(y), size=BATCH))
        optimiser.zero_grad()
        logits = forward(tensors, x.index_select(0, rows).T, nn.functional.silu)
        # The class counts for more than the kind within it.
        odds, truth = logits.softmax(0) + 1e-12, y[rows][None]
        kind, whole = odds.gather(0, truth), (same_class @ odds).gather(0, truth)
        (-kind.log() - _CLASS_WEIGHT * whole.log()).mean().backward()
        optimiser.step()
        schedule.step()

    check, labels = _examples(grids, kinds, agn, 50_000, rng)
    arrays = {name: tensor.detach().numpy() for name, tensor in tensors.items()}
    _, strangeness = run_network(arrays, check[labels < len(kinds.label)])
    threshold = float(np.quantile(strangeness, 1 - FALSE_ALARMS))
    return tensors, {
        "widths": WIDTHS,
        "lines": lines,
        "strangeness_threshold": threshold,
        "kind_classes": kinds.label.tolist(),
        "kind_shares": kinds.share.tolist(),
    }


def _examples(
    grids: Grids, kinds: Kinds, agn: Grids | None, size: int, rng: np.random.Generator
) -> tuple[Floats, Indices]:
    """Return the network's input and each row's kind. The last kind is for spectra of no class."""
    models = grids.sample(size, seed=rng)
    flux = vary(models, grids, rng, widely=True)
    labels = kinds.assign(flux, models.label)
    strangers = round(_STRANGER_SHARE * size)
    labels[:strangers] = len(kinds.label)
    active = 0 if agn is None else strangers // 2
    if agn is not None:
        for line, ratio in vary(agn.sample(active, seed=rng), agn, rng).items():
            if line in flux:
                flux[line][:active] = ratio
    measured, error, limit = observe(flux, rng)
    _spoil(measured, error, slice(active, strangers), rng)
    spectra, flags = prepare_spectra(measured, error, limit)
    usable = flags & UNUSABLE == 0
    return describe(spectra, available_lines(flux))[usable], labels[usable]


def _spoil(flux: Lines, error: Lines, rows: slice, rng: np.random.Generator) -> None:
    """Put one or more lines of each of `rows` wrong by a factor of 5 to 10,000, as a slip would."""
    n = rows.stop - rows.start
    present = np.array([~np.isnan(values[rows]) for values in flux.values()])
    lottery = rng.random(present.shape) * present
    wrong = (lottery == lottery.max(0)) | (lottery > np.where(rng.random(n) < 0.25, 0.5, 0.97))
    for line, spoilt in zip(flux, wrong, strict=True):
        dex = rng.choice([-1, 1], n) * np.minimum(0.7 + rng.exponential(0.8, n), 4)
        factor = 10 ** (spoilt * dex)
        flux[line][rows] *= factor * np.where(spoilt & (rng.random(n) < 0.05), -1, 1)
        error[line][rows] *= np.where(rng.random(n) < 0.5, factor, 1)
