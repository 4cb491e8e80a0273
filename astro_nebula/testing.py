"""Check that a backend keeps the contract that `classify` and `detect` rely on.

Plugin authors call these from their own tests. The built-in backends pass them too. They check
behaviour on easy, simulated cases, and say nothing of accuracy.
"""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from astro_nebula.classification.api import UNKNOWN, classify
from astro_nebula.classification.columns import extract_lines
from astro_nebula.classification.lines import LINES
from astro_nebula.classification.protocol import Classifier
from astro_nebula.classification.simulate import simulate_catalogue
from astro_nebula.classification.spectra import prepare_spectra
from astro_nebula.detection.api import create_detector, detect
from astro_nebula.detection.protocol import Candidate, Detector
from astro_nebula.detection.simulate import simulate_field
from astro_nebula.plugins import CLASSIFIERS, create_backend

__all__ = ["ContractError", "check_classifier", "check_detector"]

# Neither the frame nor the place is symmetric, so that swapped or flipped axes show.
_SHAPE, _X, _Y, _DIAMETER = (192, 256), 170, 60, 36


class ContractError(AssertionError):
    """A backend breaks its contract. The message lists each rule that it breaks."""


def check_classifier(backend: str | Classifier, **options: Any) -> None:
    """Check a classifier.

    Parameters
    ----------
    backend : str or Classifier
        A registered name, which also checks the entry point, or an instance.
    **options
        For the backend's constructor.

    Raises
    ------
    ContractError
        If it breaks any rule.
    """
    if isinstance(backend, str):
        backend = create_backend(CLASSIFIERS, backend, **options)
    rules = {
        "when its attributes were read": _classifier_describes_itself,
        "on good spectra": _classifier_answers_and_repeats,
        "when predict was called directly": _classifier_leaves_its_input_alone,
        "on spectra with gaps, upper limits and negative fluxes": _classifier_survives_poor_spectra,
        "on a part of a table": _classifier_keeps_rows_independent,
    }
    _enforce(backend, rules)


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
        "when its attributes were read": _detector_describes_itself,
        "on a star field with one nebula": _detector_finds_a_plain_nebula,
        "on a second search": _detector_repeats_and_leaves_its_input_alone,
        "at another threshold": _detector_obeys_the_threshold,
        "on frames in other units": _detector_works_in_any_unit,
        "on frames with a mask": _detector_ignores_masked_pixels,
        "on a small cut-out": _detector_survives_small_frames,
    }
    _enforce(create_detector(backend, **options), rules)


def _enforce(backend: Any, rules: Mapping[str, Callable[[Any], None]]) -> None:
    """Apply each rule, whose key says in what situation it puts the backend."""
    failures, cause = [], None
    for situation, rule in rules.items():
        try:
            rule(backend)
        except ContractError as error:
            failures.append(str(error))
        except Exception as error:
            failures.append(f"It raised {error!r} {situation}.")
            cause = cause or error
    if failures:
        listed = "".join(f"\n- {failure}" for failure in failures)
        raise ContractError(f"{type(backend).__name__} breaks the contract:{listed}") from cause


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise ContractError(rule)


def _catalogue() -> Any:
    table = simulate_catalogue(60, snr=200)
    for line in set(LINES) - {"sii_sum", *table.colnames}:  # A backend may require any line.
        table[line], table[f"{line}_err"] = table["hb"] / 2, table["hb_err"]
    return table


def _probabilities(table: Any, classifier: Classifier) -> np.ndarray:
    result = classify(table, classifier)
    return np.transpose([result[f"p_{name.lower()}"] for name in classifier.classes])


def _classifier_describes_itself(classifier: Classifier) -> None:
    names = [name.lower() for name in classifier.classes]
    _require(
        len(set(names)) == len(names) > 1 and UNKNOWN not in names,
        f"classes must be two or more different names, and not {UNKNOWN!r}.",
    )
    _require(set(classifier.required_lines) <= set(LINES), f"required_lines must be from {LINES}.")
    _require(isinstance(classifier.weights_digest, str), "weights_digest must be text.")


def _classifier_answers_and_repeats(classifier: Classifier) -> None:
    first, second = (_probabilities(_catalogue(), classifier) for _ in range(2))
    _require(np.isfinite(first).mean() > 0.5, "It must classify most good spectra.")
    _require(
        np.allclose(first, second, atol=1e-4, equal_nan=True),
        "It must give the same answer twice. Seed its random numbers.",
    )


def _classifier_leaves_its_input_alone(classifier: Classifier) -> None:
    lines = extract_lines(_catalogue())
    spectra, _ = prepare_spectra(lines.flux, lines.error, lines.limit)
    before = copy.deepcopy(spectra)
    classifier.predict(spectra)
    unchanged = (
        np.array_equal(getattr(spectra, part)[line], values, equal_nan=True)
        for part in ("flux", "error", "limit")
        for line, values in getattr(before, part).items()
    )
    _require(all(unchanged), "It must not change the spectra that it is given.")


def _classifier_survives_poor_spectra(classifier: Classifier) -> None:
    table, rng = _catalogue(), np.random.default_rng(0)
    for line in (line for line in LINES if line in table.colnames):
        table[line] *= rng.choice([1, np.nan, -0.01, 0], len(table), p=[0.79, 0.07, 0.07, 0.07])
        table[f"{line}_limit"] = rng.random(len(table)) < 0.1
    unknown = np.isnan(_probabilities(table, classifier))
    _require(
        np.array_equal(unknown.any(axis=1), unknown.all(axis=1)),
        "A row's probabilities must all be numbers, or all be NaN.",
    )


def _classifier_keeps_rows_independent(classifier: Classifier) -> None:
    if not classifier.independent_rows:
        return
    table = _catalogue()
    whole = _probabilities(table, classifier)
    for rows in (slice(None, None, -3), slice(7, 8)):
        _require(
            np.allclose(_probabilities(table[rows], classifier), whole[rows], 0, 1e-3, True),
            "A row's answer depends on the other rows. Mend that, or set independent_rows = False.",
        )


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
    centres = (np.reshape(candidate.box, (2, 2)).mean(axis=0) for candidate in candidates)
    near = (np.hypot(x - _X, y - _Y) < _DIAMETER / 4 for x, y in centres)
    return [candidate for candidate, is_near in zip(candidates, near, strict=True) if is_near]


def _detector_describes_itself(detector: Detector) -> None:
    _require(0 <= detector.default_threshold <= 1, "default_threshold must be from 0 to 1.")
    _require(isinstance(detector.weights_digest, str), "weights_digest must be text.")


def _detector_finds_a_plain_nebula(detector: Detector) -> None:
    frames = _frames()
    detect(*frames[:2], backend=detector)  # This checks the form of each candidate.
    found = _on_the_ring(_find(detector, frames))
    _require(
        [candidate.kind for candidate in found] == ["nebula"],
        f"It must find a bright ring at x = {_X}, y = {_Y} once, as a nebula. "
        "A box is (x_min, y_min, x_max, y_max).",
    )
    sides = np.diff(np.reshape(found[0].box, (2, 2)), axis=0) / _DIAMETER
    _require(np.all((sides > 0.7) & (sides < 1.5)), "A box must be about as large as its object.")
    footprint = np.asarray(found[0].footprint)
    _require(footprint.dtype == bool and footprint.any(), "A footprint must be a boolean mask.")


def _detector_repeats_and_leaves_its_input_alone(detector: Detector) -> None:
    frames = _frames()
    once = _find(detector, frames)
    _require(all(map(np.array_equal, frames, _frames())), "It must not change the frames.")
    first, second = ([(*c.box, c.score) for c in run] for run in (once, _find(detector, frames)))
    _require(
        len(first) == len(second) and np.allclose(first, second, atol=1e-3),
        "It must give the same answer twice. Seed its random numbers.",
    )


def _detector_obeys_the_threshold(detector: Detector) -> None:
    for threshold in (0.05, 0.9, 1.0):
        scores = [found.score for found in detector.find(*_frames(), threshold=threshold)]
        _require(min(scores, default=1) >= threshold, "No score may be below the threshold.")


def _detector_works_in_any_unit(detector: Detector) -> None:
    halpha, r, mask = frames = _frames()
    expected = _on_the_ring(_find(detector, frames))
    found = _on_the_ring(_find(detector, [(halpha + 3000) * 1e-17, (r - 500) * 1e3, mask]))
    _require(
        len(found) == len(expected)
        and np.allclose([c.box for c in found], [c.box for c in expected], atol=2),
        "Its answer must not depend on either frame's unit or sky level.",
    )


def _detector_ignores_masked_pixels(detector: Detector) -> None:
    frames = _frames()
    frames[2][_Y - _DIAMETER : _Y + _DIAMETER, _X - _DIAMETER : _X + _DIAMETER] = True
    _require(not _on_the_ring(_find(detector, frames)), "It must find nothing in masked pixels.")


def _detector_survives_small_frames(detector: Detector) -> None:
    for window in (np.s_[:32, :32], np.s_[:33, :131]):
        detect(*(frame[window] for frame in _frames()[:2]), backend=detector)
