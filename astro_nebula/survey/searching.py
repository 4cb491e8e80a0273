"""What a worker does: load the detector once, and search or revisit one pair at a time.

Detection is imported inside the functions, so that the process that directs the survey never
loads torch.
"""

import inspect
import time
import uuid
import warnings
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from numpy.typing import NDArray

from astro_nebula.catalogues.sphere import ra_dec, unit_vectors
from astro_nebula.exceptions import BackendError, NebulaWarning
from astro_nebula.images import Frame, read_frame
from astro_nebula.provenance import provenance
from astro_nebula.survey import footprints
from astro_nebula.survey.detectors import DoubtKeeper, FixedDetector, ellipse_candidate
from astro_nebula.survey.index import cause_of, footprints_of
from astro_nebula.survey.pairing import FramePair
from astro_nebula.survey.records import as_doubts, as_records
from astro_nebula.survey.results import PairResult
from astro_nebula.survey.settings import Settings
from astro_nebula.survey.stamps import cut_stamps, sky_axes
from astro_nebula.survey.stars import measure_stars

if TYPE_CHECKING:
    from astro_nebula.detection.pair import Pair

_NOT_SETTINGS = ("device", "weights")  # The weights are known by their digest, wherever they lie.
_CONTEXT = 256  # Pixels around a part of a frame, whose stars align and scale the bands.


@dataclass(frozen=True)
class Job:
    """How to search. Jobs are equal only within one run, since weights may change between runs."""

    root: Path
    backend: str
    options: dict[str, Any] = field(compare=False)
    run: uuid.UUID = field(default_factory=uuid.uuid4)


@dataclass(frozen=True)
class Outcome:
    """A pair as it was searched, its result if there is one, and the cause for each bad frame."""

    pair: FramePair
    result: PairResult | None
    problems: dict[str, str]


@dataclass(frozen=True, eq=False)
class Revisit:
    """A pair, the detections of other frames to measure in it, and a name for the result."""

    pair: FramePair
    targets: pd.DataFrame
    key: str


class _Searcher(NamedTuple):
    detector: Any
    arguments: dict[str, Any]  # `detect`'s own options, with their defaults.
    settings: Settings


def settings_of(job: Job) -> Settings:
    """Return a job's settings, and refuse any that `detect` would."""
    return _searcher(job).settings


def search_pair(pair: FramePair, job: Job, settings: Settings) -> Outcome:
    """Search a pair. A bad r frame is left out, and the rest are used."""
    if (own := settings_of(job)) != settings:
        raise BackendError(
            f"One worker would search with {own.values}, and another with {settings.values}. "
            "Install the same astro_nebula and weights on all of them."
        )
    try:
        return Outcome(pair, _search(pair, job), {})
    except Exception as error:
        cause = cause_of(error)
    problems = {}
    for image in (pair.halpha, *pair.r):
        try:
            with warnings.catch_warnings(action="ignore"):
                read_frame(job.root / image.frame)
        except Exception as error:
            problems[image.frame] = cause_of(error)
    usable = tuple(image for image in pair.r if image.frame not in problems)
    if len(usable) < len(pair.r) and pair.halpha.frame not in problems:
        outcome = search_pair(replace(pair, r=usable), job, settings)
        return replace(outcome, problems=problems | outcome.problems)
    return Outcome(pair, None, {pair.halpha.frame: cause} | problems)


def revisit_pair(revisit: Revisit, job: Job) -> PairResult | str:
    """Measure a pair where other frames found something. Return the result, or why there is none.

    Each row has the number of its ``target``.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # The search has given them all.
            return _revisit(revisit, job)
    except Exception as error:
        return cause_of(error)


@lru_cache(maxsize=1)
def _searcher(job: Job) -> _Searcher:
    from astro_nebula.detection.api import create_detector, detect

    given = {name: value for name, value in job.options.items() if value is not None}
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(detect).parameters.items()
        if parameter.kind == parameter.KEYWORD_ONLY and name != "backend"
    }
    options = {name: value for name, value in given.items() if name not in defaults}
    detector = create_detector(job.backend, **options)
    defaults["threshold"] = detector.default_threshold
    arguments = {name: given.get(name, default) for name, default in defaults.items()}
    # A bad option would otherwise show only as the failure of every frame.
    with warnings.catch_warnings(action="ignore"):
        noise = np.random.default_rng(0).normal(size=(2, 32, 32))
        detect(*noise, backend=FixedDetector([]), **arguments)

    recorded = {name: value for name, value in options.items() if name not in _NOT_SETTINGS}
    values = provenance(job.backend, detector.weights_digest, **arguments, **recorded)
    chosen = [n for n in values if n in given and values[n] != str(defaults.get(n))]
    return _Searcher(detector, arguments, Settings(values, ["backend", *chosen]))


def _search(pair: FramePair, job: Job) -> PairResult:
    from astro_nebula.detection.api import default_threshold, detect

    detector, arguments, settings = _searcher(job)
    start = time.perf_counter()
    [footprint], r = footprints_of([pair.halpha]), _r_frames(pair)
    bare = footprints.bare_cells(footprint, footprints_of(pair.beside))
    if not r and job.options.get("threshold") is None:
        arguments = arguments | {"threshold": default_threshold(detector, one_band=True)}
    keeper = DoubtKeeper(detector, arguments["threshold"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", NebulaWarning)
        halpha: Any = job.root / pair.halpha.frame
        corner = np.zeros(2, int)
        if pair.beside:
            whole = read_frame(halpha)
            sky = SkyCoord(*ra_dec(footprints.cell_centres(footprint)[bare]), unit="deg")
            halpha, corner = _part(whole, np.transpose(sky.to_pixel(whole.wcs)), _CONTEXT / 2)
        found = detect(halpha, [job.root / name for name in r], backend=keeper, **arguments)
    searched = whole if pair.beside else found.pair
    cells = footprints.covered_cells(footprint, searched.wcs, searched.mask) & np.packbits(bare)
    per_count, doubts = _per_count(found.pair, job), as_doubts(keeper.doubtful, found.pair)
    if pair.beside:
        coord = found.table["coord"]
        found = found[_lie_in(coord.ra.deg, coord.dec.deg, footprint, bare)]
        doubts = doubts[_lie_in(doubts["ra"], doubts["dec"], footprint, bare)]
    rows, units = as_records(found, corner, per_count)
    info = {
        "halpha": pair.halpha.frame,
        "r": r,
        "units": units,
        "settings": settings.values | {"threshold": str(arguments["threshold"])},
        "floor": keeper.floor,
        "warnings": sorted({str(w.message) for w in caught if w.category is NebulaWarning}),
        "seconds": time.perf_counter() - start,
        "pixels": pair.halpha.pixels,
    }
    stamps, stars = cut_stamps(found, per_count), measure_stars(found.pair, per_count)
    return PairResult(info, rows, stamps, cells, doubts, stars)


def _revisit(revisit: Revisit, job: Job) -> PairResult:
    from astro_nebula.detection.api import detect

    targets, r = revisit.targets, _r_frames(revisit.pair)
    whole = read_frame(job.root / revisit.pair.halpha.frame)
    places, axes = sky_axes(SkyCoord(targets["ra"], targets["dec"], unit="deg"), whole.wcs)
    reach = 3 * targets["semimajor"].max() * np.abs(axes).max()
    halpha, corner = _part(whole, places, _CONTEXT + reach)
    # `detect` sorts its rows and may drop some, so each target's number travels as its score.
    scores = np.arange(len(targets)) / len(targets)
    candidates = map(
        ellipse_candidate, places - corner, axes, targets.itertuples(), scores, strict=True
    )
    arguments: dict[str, Any] = _searcher(job).arguments | {"threshold": 0}
    found = detect(
        halpha,
        [job.root / name for name in r],
        backend=FixedDetector(list(candidates)),
        **arguments,
    )
    found.table["target"] = np.rint(found.table["score"] * len(targets)).astype(int)
    per_count = _per_count(found.pair, job)
    rows, units = as_records(found, corner, per_count)
    info = {"halpha": revisit.pair.halpha.frame, "r": r, "units": units}
    return PairResult(info, rows, cut_stamps(found, per_count))


def _r_frames(pair: FramePair) -> list[str]:
    if not pair.r:
        return []
    order = footprints.most_useful_first(footprints_of([pair.halpha])[0], footprints_of(pair.r))
    return [pair.r[index].frame for index in order]


def _part(frame: Any, places: NDArray[np.float64], margin: float) -> tuple[Frame, NDArray]:
    """Return the part of a frame around some (x, y), and the (x, y) of its first pixel."""
    low = np.fmax(places.min(0) - margin, 0).astype(int)
    window = tuple(map(slice, low[::-1], (places.max(0) + margin).astype(int)[::-1], strict=True))
    data, uncertainty = (
        None if image is None else image[window].copy() for image in (frame.data, frame.uncertainty)
    )
    return replace(frame, data=data, uncertainty=uncertainty, wcs=frame.wcs[window]), low


def _lie_in(
    ra: NDArray, dec: NDArray, footprint: footprints.Vectors, cells: NDArray[np.bool_]
) -> NDArray:
    points = unit_vectors(ra, dec)
    batches = footprints.covering(footprint[None], np.packbits(cells)[None], points)
    return np.isin(np.arange(len(points)), np.concatenate([inside for _, inside in batches]))


def _per_count(pair: Pair, job: Job) -> float:
    from astro_nebula.detection.api import scale_of

    options = (job.options.get(name) for name in ("zero_point", "filter_width"))
    return float(scale_of(pair, *options).per_count.value)
