import subprocess
import sys

import numpy as np
import pytest
import torch
from astropy.table import Table
from astropy.wcs import WCS

from astro_nebula import detect, simulate_field, train_detector
from astro_nebula.detection.network.model import MaskRCNN
from astro_nebula.detection.network.presets import CompactSwin, PaperSwin
from astro_nebula.detection.network.tiles import IGNORED, NEBULA
from astro_nebula.detection.simulate.draws import Draws
from astro_nebula.detection.simulate.recipe import Recipe
from astro_nebula.detection.simulate.scene import simulate_scene
from astro_nebula.detection.training import api
from astro_nebula.detection.training.frames import LabelledFrames
from astro_nebula.detection.training.loop import Progress, Schedule, optimise
from astro_nebula.detection.training.scores import platt
from astro_nebula.exceptions import InputError, OutputExistsError
from astro_nebula.weights import load_weights

QUICK = {"steps": 3, "batch": 2, "progress": False, "device": "cpu"}


def test_a_new_network_learns():
    torch.manual_seed(0)
    recipe = Recipe(
        (192, 192), diameter=(15, 60), brightness=(5, 50), mimics=False, fragments=False
    )
    tiles = simulate_scene(Draws.seeded(0), recipe, 2).tiles
    steps = optimise(
        MaskRCNN(CompactSwin()), lambda *_: tiles, Schedule(40, None, 2, 2e-3, 0), Progress()
    )
    totals = [sum(losses.values()) for losses in steps]
    assert totals[-1] < 0.5 * totals[0]


def test_an_interrupted_run_resumes(tmp_path, monkeypatch):
    output, steps = tmp_path / "w.safetensors", []

    def interrupted_once(model, source, schedule, progress):
        for losses in optimise(model, source, schedule, progress):
            steps.append(progress.step)
            yield losses
            if steps == [1, 2]:
                raise KeyboardInterrupt

    monkeypatch.setattr(api, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(api, "optimise", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        train_detector(output, **QUICK)
    assert not output.exists()
    with pytest.raises(InputError, match="other settings"):
        train_detector(output, **QUICK, seed=1)
    train_detector(output, **QUICK)
    assert steps == [1, 2, 3]
    assert list(tmp_path.iterdir()) == [output]
    assert load_weights(output, "swin").settings["history"][-1]["steps_taken"] == 3
    with pytest.raises(OutputExistsError):
        train_detector(output, **QUICK)


def test_the_papers_preset_trains_and_detects(tmp_path):
    output = tmp_path / "paper.safetensors"
    with pytest.raises(InputError, match="start from 'scratch' or 'imagenet'"):
        train_detector(output, preset="paper")
    train_detector(output, preset="paper", start="scratch", **QUICK | {"steps": 1})
    field = simulate_field((100, 600))
    found = detect(field.halpha, field.r, weights=output)
    assert found.table.meta["weights"] == load_weights(output, "swin").digest


def test_the_papers_picture_is_r_r_halpha_in_8_bits():
    halpha, r = torch.randn(2, 1, 64, 64, generator=torch.Generator().manual_seed(0))
    picture = PaperSwin().images([halpha, r], torch.ones(1, 1, 64, 64, dtype=torch.bool))[0]
    assert picture.shape == (3, 512, 512)
    assert len(picture[:, :64, :64].unique()) <= 256
    for channel, band in zip(picture, (r, r, halpha), strict=True):
        assert np.corrcoef(channel[:64, :64].flatten(), band.flatten())[0, 1] > 0.99


def test_scores_are_fitted_to_the_true_odds():
    generator = torch.Generator().manual_seed(0)
    logits = 4 * torch.randn(20_000, generator=generator)
    right = torch.rand(20_000, generator=generator) < torch.sigmoid(0.5 * logits - 1)
    assert platt(logits, right) == pytest.approx([0.5, -1], abs=0.06)


def test_training_needs_no_astropy():
    code = "import sys, astro_nebula.detection.training.api; sys.exit('astropy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture(scope="module")
def example():
    field = simulate_field((500, 600), seed=2, nebulae=6, diameter=(20, 40), brightness=(30, 50))
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.cdelt = ["RA---TAN", "DEC--TAN"], [-1e-4, 1e-4]
    known = Table(field.truth)["x", "y"]
    known["diameter_pix"] = field.truth["diameter"]
    return (field.halpha, wcs), (field.r, wcs), known


def test_an_object_in_two_frames_stays_on_one_side_of_the_split(example):
    count = len(example[2])
    frames = LabelledFrames([example, example], held_out=0.5)
    training, validation = (
        {row % count for row in rows} for rows in (frames.training, frames.validation)
    )
    assert len(validation) == count // 2
    assert training == set(range(count)) - validation
    assert frames.validate().recall == 1


def test_real_tiles_have_their_boxes_on_the_nebulae(example):
    tiles = LabelledFrames([example], held_out=0.5)(Draws.seeded(0), 12, Recipe())
    assert (tiles.kinds == IGNORED).any()
    labelled = (tiles.kinds == NEBULA).nonzero().tolist()
    assert len(labelled) >= 12
    for tile, slot in labelled:
        left, top, right, bottom = tiles.boxes[tile, slot].int().tolist()
        assert tiles.pair[tile, 0, top:bottom, left:right].quantile(0.8) > 100 + 10 * 10


def test_labels_off_the_frames_are_refused(example):
    far = Table({"x": [5000.0], "y": [5000.0], "diameter_pix": [30.0]})
    with pytest.raises(InputError, match="None of the known objects"):
        LabelledFrames([(*example[:2], far)])


def test_the_command_wants_labels_with_frames(cli, tmp_path):
    status, _, error = cli(
        "train", "detector", "a.fits", "b.fits", "-o", tmp_path / "w.safetensors"
    )
    assert status == 2
    assert "--labels" in error


def test_a_run_of_no_steps_averages_two_sets_of_weights(tmp_path, monkeypatch):
    from astro_nebula.detection.training import api
    from astro_nebula.weights import SHIPPED, load_weights

    monkeypatch.setattr(api, "_SCORE_BATCHES", 1)
    options = {"batch": 2, "progress": False}
    tuned = api.train_detector(tmp_path / "a.safetensors", steps=1, learning_rate=0.01, **options)
    both = tmp_path / "b.safetensors"
    api.train_detector(both, start=tuned, average_with="shipped", steps=0, **options)
    one, other, mean = (
        load_weights(path, "swin").tensors["heads.classes.bias"]
        for path in (SHIPPED / "swin.safetensors", tuned, both)
    )
    assert (one != other).all()
    assert mean.tolist() == pytest.approx(((one + other) / 2).tolist())
