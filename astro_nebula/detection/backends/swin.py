"""The default detector."""

from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from astro_nebula.detection.backends import weighing
from astro_nebula.detection.backends.galaxies import with_points_on_galaxies
from astro_nebula.detection.backends.neighbours import apart_from_neighbours
from astro_nebula.detection.network.merge import merge
from astro_nebula.detection.network.model import KIND, SHIPPED_WEIGHTS, MaskRCNN, Objects
from astro_nebula.detection.network.search import search
from astro_nebula.detection.network.tiles import NEBULA, POINT
from astro_nebula.detection.prepare.levels import Levels
from astro_nebula.detection.protocol import Candidate
from astro_nebula.devices import choose_device, fastest_dtype
from astro_nebula.exceptions import InputError
from astro_nebula.files import PathLike
from astro_nebula.weights import Weights, load_weights

DTYPES = {"bfloat16": torch.bfloat16, "float32": torch.float32}


@lru_cache(maxsize=2)
def _load(
    path: Path, modified: int | None, device: torch.device, dtype: torch.dtype
) -> tuple[MaskRCNN, Weights]:
    """Build a network once for a loop over many frames, and again if its file is `modified`."""
    weights = load_weights(path, KIND)
    return MaskRCNN.from_weights(weights).frozen(device, dtype), weights


class SwinDetector:
    """A Swin Mask R-CNN, trained on simulations of nebulae and their mimics.

    Parameters
    ----------
    weights : path, optional
        A file written by ``astro-nebula train detector``. By default, the shipped weights.
    device : str, optional
        ``"cpu"`` or ``"cuda"``. By default a GPU, if there is one.
    dtype : {"bfloat16", "float32"}, optional
        The precision to compute in. By default bfloat16 where the hardware has it.
    """

    default_threshold = 0.9
    one_band_threshold = 0.85  # Chosen on real pictures of IPHAS frames.

    def __init__(
        self, weights: PathLike | None = None, device: str | None = None, dtype: str | None = None
    ) -> None:
        if dtype is not None and dtype not in DTYPES:
            raise InputError(f"Unknown dtype {dtype!r}. Choose from: {', '.join(DTYPES)}.")
        where = choose_device(device)
        path = Path(weights or SHIPPED_WEIGHTS).expanduser().resolve()
        modified = path.stat().st_mtime_ns if path.exists() else None
        precision = DTYPES[dtype] if dtype else fastest_dtype(where)
        self.model, stored = _load(path, modified, where, precision)
        self.weights_digest = stored.digest
        self._score_lines = torch.tensor(stored.settings["scores"], device=where)
        self._score_lines[POINT - NEBULA, 1] += weighing.POINT_ODDS

    def calibrated(self, found: Objects) -> Objects:
        """Turn the network's logits into the log odds of being right."""
        slope, offset = self._score_lines[found.kinds - NEBULA].T
        return found._replace(logits=slope * found.logits + offset)

    def find(
        self,
        halpha: NDArray[np.float32],
        r: NDArray[np.float32],
        mask: NDArray[np.bool_],
        *,
        threshold: float,
    ) -> list[Candidate]:
        """Return the objects that score at least `threshold`, best first."""
        look = partial(self._find, threshold=min(threshold, weighing.DOUBTFUL[0]))
        found = apart_from_neighbours(look([halpha, r], mask), [halpha, r], mask, look)
        levels = cache(partial(Levels.measure, halpha, r, mask))  # Most frames need none.
        found = weighing.by_excess(found, halpha, r, mask, levels)
        found = with_points_on_galaxies(found, halpha, r, mask, levels)
        return [candidate for candidate in found if candidate.score >= threshold]

    def find_in_one_band(
        self, halpha: NDArray[np.float32], mask: NDArray[np.bool_], *, threshold: float
    ) -> list[Candidate]:
        """Do as `find` does, with no continuum frame."""
        return self._find([halpha], mask, threshold)

    def _find(
        self, bands: list[NDArray[np.float32]], mask: NDArray[np.bool_], threshold: float
    ) -> list[Candidate]:
        found = search(self.model, list(map(torch.from_dlpack, bands)), torch.from_dlpack(mask))
        found = merge(self.calibrated(found))
        found = weighing.by_size(found, mask.shape) if bands[1:] else found
        found = found.take(found.logits.sigmoid() >= threshold)
        return [
            Candidate(tuple(box), "nebula" if kind == NEBULA else "point", score, footprint)
            for box, kind, score, footprint in zip(
                (found.boxes - 0.5).tolist(),
                found.kinds.tolist(),
                found.logits.double().sigmoid().tolist(),
                found.footprints.cpu().numpy(),
                strict=True,
            )
        ]
