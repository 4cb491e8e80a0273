"""What the search of one pair leaves behind, and the file that holds it."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astro_nebula.exceptions import InputError
from astro_nebula.files import atomic_output


@dataclass(frozen=True)
class PairResult:
    """The detections in one Hα frame.

    Attributes
    ----------
    info : dict
        ``halpha`` and ``r`` (the frames used), the columns' ``units``, any ``warnings``, and the
        ``seconds`` and ``pixels`` of the search.
    rows : numpy.ndarray
        The detections, as a structured array with ``ra`` and ``dec`` in degrees.
    cells : numpy.ndarray
        Where both bands have data, from `~astro_nebula.survey.footprints.covered_cells`.
    views : list of dict
        A picture of each detection, from `~astro_nebula.survey.views.draw_views`.
    """

    info: dict[str, Any]
    rows: NDArray[np.void]
    cells: NDArray[np.uint8]
    views: list[dict[str, Any]]


def write_result(result: PairResult, path: Path) -> None:
    """Write a result atomically."""
    info, views = (np.array(json.dumps(part).encode()) for part in (result.info, result.views))
    with atomic_output(path, overwrite=True) as scratch:
        np.savez_compressed(scratch, info=info, rows=result.rows, cells=result.cells, views=views)


def has_result(path: Path) -> bool:
    """Say whether a result is there, and whole: a power cut can leave even a renamed file empty."""
    return zipfile.is_zipfile(path)


def read_result(path: Path, *, views: bool = False) -> PairResult:
    """Read a result. Its pictures are most of its size, and are left out unless asked for."""
    try:
        with np.load(path) as file:
            pictures = json.loads(file["views"].item()) if views else []
            return PairResult(
                json.loads(file["info"].item()), file["rows"], file["cells"], pictures
            )
    except Exception as error:
        raise InputError(
            f"Cannot read {path} ({error!r}). Delete it, and run the survey again to replace it."
        ) from error
