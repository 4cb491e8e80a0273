from dataclasses import replace

import numpy as np
import pytest

from astro_nebula.classification.backends import dann
from astro_nebula.classification.backends.bpt import BPTClassifier
from astro_nebula.classification.ensembles.training import train_ensemble
from astro_nebula.classification.protocol import Prediction
from astro_nebula.detection.backends.segmentation import SegmentationDetector
from astro_nebula.testing import ContractError, check_classifier, check_detector


@pytest.mark.parametrize("name", ["amortized", "bpt", "dann", "nn"])
def test_our_classifiers_pass(name, monkeypatch):
    # The checks classify six tables, and dann trains on each.
    def briefly(*arguments, **options):
        return train_ensemble(*arguments, **options | {"max_epochs": 2})

    monkeypatch.setattr(dann, "train_ensemble", briefly)
    check_classifier(name)


@pytest.mark.parametrize("name", ["segmentation", "swin"])
def test_our_detectors_pass(name):
    check_detector(name)


class FaultyClassifier(BPTClassifier):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def predict(self, spectra):
        return Prediction(self.fault(super().predict(spectra).probabilities, spectra))


def overwrites(answer, spectra):
    spectra.flux["nii6584"][:] = 1
    return answer


def trips_on_a_gap(answer, spectra):
    np.asarray_chkfinite(spectra.flux["oi6300"])
    return answer


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (lambda answer, _: answer.T, "shape"),
        (lambda answer, _: answer * 2, "sum to 1"),
        (lambda answer, _: answer * np.nan, "most good spectra"),
        (lambda answer, _: np.random.default_rng().permutation(answer), "same answer twice"),
        (lambda answer, _: (answer + answer.mean(axis=0)) / 2, "independent_rows"),
        (overwrites, "must not change"),
        (trips_on_a_gap, "ValueError.*with gaps"),
    ],
)
def test_a_faulty_classifier_fails(fault, complaint):
    with pytest.raises(ContractError, match=complaint):
        check_classifier(FaultyClassifier(fault))


@pytest.mark.parametrize(
    "attribute", [("classes", ("PN", "pn", "SNR")), ("required_lines", ("halpha",))]
)
def test_a_classifier_that_misdescribes_itself_fails(attribute):
    classifier = BPTClassifier()
    setattr(classifier, *attribute)
    with pytest.raises(ContractError, match=f"{attribute[0]} must be"):
        check_classifier(classifier)


class FaultyDetector(SegmentationDetector):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def find(self, halpha, r, mask, *, threshold):
        return self.fault(super().find, halpha, r, mask, threshold)


def altered(change):
    return lambda find, *given: [change(c) for c in find(*given[:3], threshold=given[3])]


def subtracts_in_place(find, halpha, r, mask, threshold):
    halpha -= 1
    return find(halpha, r, mask, threshold=threshold)


def needs_whole_tiles(find, halpha, r, mask, threshold):
    halpha.reshape(-1, 64, 64)
    return find(halpha, r, mask, threshold=threshold)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (lambda *_: [], "must find a bright ring"),
        (altered(lambda c: replace(c, box=tuple(np.take(c.box, [1, 0, 3, 2])))), "x_min, y_min"),
        (altered(lambda c: replace(c, score=c.score * 100)), "score from 0 to 1"),
        (altered(lambda c: replace(c, footprint=c.footprint * 0.5)), "boolean mask"),
        (lambda find, h, r, m, t: 2 * find(h, r, m, threshold=t), "once"),
        (lambda find, h, r, m, t: find(h, r, m, threshold=0.5), "below the threshold"),
        (lambda find, h, r, m, t: find(h, r, m & False, threshold=t), "masked pixels"),
        (lambda find, h, r, m, t: find(h, r, m, threshold=t) if h.max() > 1 else [], "unit"),
        (subtracts_in_place, "must not change"),
        (needs_whole_tiles, "ValueError.*small cut-out"),
    ],
)
def test_a_faulty_detector_fails(fault, complaint):
    with pytest.raises(ContractError, match=complaint):
        check_detector(FaultyDetector(fault))
