"""The contract of a detector."""

from typing import Any

import numpy as np

from astro_nebula.detection.api import create_detector, detect
from astro_nebula.detection.footprints import squares
from astro_nebula.detection.protocol import Candidate, Detector
from astro_nebula.detection.simulate import simulate_field
from astro_nebula.testing.rules import enforce, require

# Neither the frame nor the place is symmetric, so that swapped or flipped axes show.
_SHAPE, _X, _Y, _DIAMETER = (192, 256), 170, 60, 36


def check_detector(backend: str | Detector, **options: Any) -> None:
    """Check a detector.

    Parameters
    ----------
    backend : str or Detector
        A registered name, which also checks the entry point, or an instance.
    **options
        For the backend's constructor.

    Raises
    ------
    ContractError
        If it breaks any rule.
    """
    rules = {
        "when its attributes were read": _describes_itself,
        "on a star field with one nebula": _finds_a_plain_nebula,
        "on a second search": _repeats_and_leaves_its_input_alone,
        "at another threshold": _obeys_the_threshold,
        "on frames in other units": _works_in_any_unit,
        "on frames with a mask": _ignores_masked_pixels,
        "on a small cut-out": _survives_small_frames,
    }
    enforce(create_detector(backend, **options), rules)


def _frames() -> list[np.ndarray]:
    """Return Hα, r and the mask of a sparse star field with one bright ring in it."""
    field = simulate_field(_SHAPE, seed=1, nebulae=0, fwhm=(3, 3.2), crowding=(0.004, 0.005))
    y, x = np.indices(_SHAPE)
    radius = np.hypot(x - _X, y - _Y) / (_DIAMETER / 2)
    ring = np.float32(250 * (0.4 + 0.6 * radius**2) / (1 + radius**24))
    return [field.halpha + ring, field.r + ring / 6, np.zeros(_SHAPE, bool)]


def _find(detector: Detector, frames: list[np.ndarray]) -> list[Candidate]:
    return list(detector.find(*frames, threshold=detector.default_threshold))


def _on_the_ring(candidates: list[Candidate]) -> list[Candidate]:
    near = (np.hypot(x - _X, y - _Y) < _DIAMETER / 4 for x, y, _ in squares(candidates))
    return [candidate for candidate, is_near in zip(candidates, near, strict=True) if is_near]


def _describes_itself(detector: Detector) -> None:
    require(0 <= detector.default_threshold <= 1, "default_threshold must be from 0 to 1.")
    require(isinstance(detector.weights_digest, str), "weights_digest must be text.")


def _finds_a_plain_nebula(detector: Detector) -> None:
    frames = _frames()
    detect(*frames[:2], backend=detector)  # This checks the form of each candidate.
    found = _on_the_ring(_find(detector, frames))
    require(
        [candidate.kind for candidate in found] == ["nebula"],
        f"It must find a bright ring at x = {_X}, y = {_Y} once, as a nebula. "
        "A box is (x_min, y_min, x_max, y_max).",
    )
    sides = np.diff(np.reshape(found[0].box, (2, 2)), axis=0) / _DIAMETER
    require(np.all((sides > 0.7) & (sides < 1.5)), "A box must be about as large as its object.")
    footprint = np.asarray(found[0].footprint)
    require(footprint.dtype == bool and footprint.any(), "A footprint must be a boolean mask.")


def _repeats_and_leaves_its_input_alone(detector: Detector) -> None:
    frames = _frames()
    once = _find(detector, frames)
    require(
        all(map(np.array_equal, frames, _frames(), strict=True)), "It must not change the frames."
    )
    first, second = ([(*c.box, c.score) for c in run] for run in (once, _find(detector, frames)))
    require(
        len(first) == len(second) and np.allclose(first, second, atol=1e-3),
        "It must give the same answer twice. Seed its random numbers.",
    )


def _obeys_the_threshold(detector: Detector) -> None:
    for threshold in (0.05, 0.9, 1.0):
        scores = [found.score for found in detector.find(*_frames(), threshold=threshold)]
        require(min(scores, default=1) >= threshold, "No score may be below the threshold.")


def _works_in_any_unit(detector: Detector) -> None:
    halpha, r, mask = frames = _frames()
    expected = _on_the_ring(_find(detector, frames))
    found = _on_the_ring(_find(detector, [(halpha + 3000) * 1e-17, (r - 500) * 1e3, mask]))
    require(
        len(found) == len(expected)
        and np.allclose([c.box for c in found], [c.box for c in expected], atol=2),
        "Its answer must not depend on either frame's unit or sky level.",
    )


def _ignores_masked_pixels(detector: Detector) -> None:
    frames = _frames()
    frames[2][_Y - _DIAMETER : _Y + _DIAMETER, _X - _DIAMETER : _X + _DIAMETER] = True
    require(not _on_the_ring(_find(detector, frames)), "It must find nothing in masked pixels.")


def _survives_small_frames(detector: Detector) -> None:
    for window in (np.s_[:32, :32], np.s_[:33, :131]):
        detect(*(frame[window] for frame in _frames()[:2]), backend=detector)
