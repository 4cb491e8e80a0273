"""Check that a backend keeps the contract that `classify` and `detect` rely on.

Plugin authors call these from their own tests. The built-in backends pass them too. They check
behaviour on easy, simulated cases, and say nothing of accuracy.
"""

from astro_nebula.testing.classifiers import check_classifier
from astro_nebula.testing.detectors import check_detector
from astro_nebula.testing.rules import ContractError

__all__ = ["ContractError", "check_classifier", "check_detector"]
