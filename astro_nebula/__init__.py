"""Find and classify ionised nebulae. Built on Astropy."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import astro_nebula` loads nothing heavy.
_HOMES = {
    "ClassifyFlag": "classification.flags",
    "DetectFlag": "detection.flags",
    "classify": "classification.api",
    "classify_maps": "maps.api",
    "classify_regions": "maps.api",
    "completeness": "detection.recovery",
    "crossmatch": "catalogues.matching",
    "decode_flags": "flags",
    "detect": "detection.api",
    "plot_classes": "classification.pictures",
    "run_survey": "survey.api",
    "simulate_catalogue": "classification.simulate",
    "simulate_field": "detection.simulate",
    "train_classifier": "classification.training",
    "train_detector": "detection.training.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
