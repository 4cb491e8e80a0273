"""``astro-nebula train``."""

from astro_nebula.cli import LazyGroup

command = LazyGroup(
    "train",
    "Train a classifier or a detector.",
    {"classifier": "train_classifier", "detector": "train_detector"},
)
