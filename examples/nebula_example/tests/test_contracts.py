"""The tests that every plugin should have."""

from astro_nebula.testing import check_classifier, check_detector


def test_classifier() -> None:
    """Passing the name checks the entry point too."""
    check_classifier("soft_cuts")


def test_detector() -> None:
    """Options go to the constructor."""
    check_detector("blobs", n_sigma=4)
