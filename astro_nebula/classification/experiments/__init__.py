"""The experiments of Belfiore et al. (2025, A&A 694, A212), for any catalogue."""

from astro_nebula.classification.experiments.comparison import (
    compare_backends,
    specialised_accuracy,
)
from astro_nebula.classification.experiments.embedding import (
    Projection,
    gradient_angle,
    gradient_angles,
    project,
)
from astro_nebula.classification.experiments.report import reproduce_classification
from astro_nebula.classification.experiments.runs import (
    Run,
    Study,
    confusion_table,
    noise_sweep,
    score_table,
    strength_sweep,
)
from astro_nebula.classification.experiments.sample import Sample, paper_cuts, prepare_sample
from astro_nebula.classification.experiments.threemdb import read_3mdb

__all__ = [
    "Projection",
    "Run",
    "Sample",
    "Study",
    "compare_backends",
    "confusion_table",
    "gradient_angle",
    "gradient_angles",
    "noise_sweep",
    "paper_cuts",
    "prepare_sample",
    "project",
    "read_3mdb",
    "reproduce_classification",
    "score_table",
    "specialised_accuracy",
    "strength_sweep",
]
