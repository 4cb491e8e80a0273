"""One run of a survey: reach the workers, pair the frames, and search and revisit the pairs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from distributed import Client

from astro_nebula.exceptions import InputError
from astro_nebula.files import PathLike
from astro_nebula.progress import progress_bar
from astro_nebula.survey import index, searching
from astro_nebula.survey.cluster import connect, run_all
from astro_nebula.survey.folder import DamagedStateError, SurveyFolder
from astro_nebula.survey.index import IndexedFrame
from astro_nebula.survey.pairing import FramePair, bands_for_line, pair_frames
from astro_nebula.survey.results import PairResult, has_result, read_result, write_result
from astro_nebula.survey.searching import Job, Outcome, Revisit
from astro_nebula.survey.settings import Settings
from astro_nebula.survey.visits import Searched

type Patterns = str | Sequence[str]

_CRASHED = "It crashed its worker several times. The worker may need more memory."


@dataclass(frozen=True)
class Run:
    """A run whose frames are paired, and whose workers are ready."""

    client: Client
    job: Job
    folder: SurveyFolder
    settings: Settings  # As the workers have them now.
    search: Settings  # As they were when the search began.
    headers: list[IndexedFrame]  # As the files say.
    images: list[IndexedFrame]  # With the user's bands.
    pairs: list[FramePair]
    progress: bool
    problems: dict[str, str] = field(default_factory=dict)  # The cause for each frame that failed.

    def result(self, pair: FramePair) -> Path:
        """Return the path of a pair's result."""
        return self.folder.result(pair.key(self.search))

    def try_pairs(self, pairs: Sequence[FramePair]) -> Iterator[Outcome]:
        """Search some pairs on the workers, and yield the outcomes as they come."""
        shared = {"job": self.job, "settings": self.settings}
        for pair, outcome in run_all(self.client, searching.search_pair, pairs, **shared):
            crashed = not isinstance(outcome, Outcome)
            yield Outcome(pair, None, {pair.halpha.frame: _CRASHED}) if crashed else outcome

    def search_the_rest(self) -> list[Searched]:
        """Search the pairs that have no result, and return all those that have one now."""
        done: list[FramePair] = []
        waiting: list[FramePair] = []
        failed: list[FramePair] = []
        for pair in self.pairs:
            (done if has_result(self.result(pair)) else waiting).append(pair)
        count = {"total": len(self.pairs), "initial": len(done)}
        outcomes = self.try_pairs(waiting)
        for outcome in progress_bar(outcomes, "Searching", "pair", shown=self.progress, **count):
            if outcome.result:
                # A pair that lost an r frame has another key, so the next run tries it whole again.
                write_result(outcome.result, self.result(outcome.pair))
            (done if outcome.result else failed).append(outcome.pair)
            self.problems.update(outcome.problems)
        if not done:
            frame, cause = min(self.problems.items())
            raise InputError(f"No pair could be searched. {frame}: {cause}")
        searched = [Searched(pair, self.search, pair.key(self.search)) for pair in done]
        searched += filter(None, map(self._earlier_result, failed))
        return sorted(searched, key=lambda one: (one.pair.halpha, one.pair.beside))

    def revisit(self, revisits: list[Revisit]) -> Iterator[tuple[Revisit, PairResult]]:
        """Yield the result of each revisit, from the disk or else from the workers."""
        waiting = []
        for revisit in revisits:
            if has_result(path := self.folder.result(revisit.key, revisit=True)):
                yield revisit, read_result(path)
            else:
                waiting.append(revisit)
        results = run_all(self.client, searching.revisit_pair, waiting, job=self.job)
        count = {"total": len(waiting), "delay": 1}
        for revisit, result in progress_bar(
            results, "Revisiting", "pair", shown=self.progress, **count
        ):
            if isinstance(result, PairResult):
                write_result(result, self.folder.result(revisit.key, revisit=True))
                yield revisit, result
            else:
                cause = result if isinstance(result, str) else _CRASHED
                self.problems[revisit.pair.halpha.frame] = f"It could not be revisited. {cause}"

    def replaced(self, searched: list[Searched], used: set[str]) -> Iterator[Path]:
        """Yield the files that finished results replace. `used` names those of the catalogue."""
        for other in self.folder.other_searches(self.search):
            for pair, search, _ in searched:
                if search == self.search:
                    yield self.folder.result(pair.key(other))
        yield from (path for path in self.folder.revisits.glob("*/*.npz") if path.stem not in used)

    def _earlier_result(self, pair: FramePair) -> Searched | None:
        """Return the result that a failed search was to replace, if it has the user's settings."""
        for other in self.folder.other_searches(self.search):
            key = pair.key(other)
            if not other.changes_in(self.settings) and has_result(self.folder.result(key)):
                return Searched(pair, other, key)
        return None


def make_job(frames: PathLike, backend: str, options: dict[str, Any]) -> Job:
    """Return what the workers need to know of a run."""
    if not isinstance(backend, str):
        raise InputError("A survey's workers load the backend themselves. Give its name.")
    if options.get("weights"):  # Workers may have another working directory.
        options = options | {"weights": Path(options["weights"]).expanduser().resolve()}
    return Job(Path(frames).expanduser().resolve(), backend, options)


@contextmanager
def start_run(
    job: Job,
    folder: SurveyFolder,
    patterns: tuple[Patterns, Patterns, Patterns],
    *,
    scheduler: Any,
    workers: int | None,
    overwrite: bool,
    progress: bool,
) -> Iterator[Run]:
    """Start a run, and write nothing. `patterns` are the user's for Hα, for r, and to exclude."""
    halpha, r, exclude = ([p] if isinstance(p, str) else list(p) for p in patterns)
    stamps = index.find_files(job.root, folder.path, exclude)
    with connect(scheduler, workers, len(stamps)) as client:
        # One task each, so that the workers load their detectors side by side.
        loads = client.map(
            searching.settings_of, [job] * max(len(client.nthreads()), 1), pure=False
        )
        settings = loads[0].result()
        search = folder.choose_search(settings, overwrite=overwrite)
        headers = _read_index(client, job.root, stamps, folder, progress)
        images = index.assign_bands(bands_for_line(headers, job.options.get("line")), halpha, r)
        pairs = pair_frames(images)
        yield Run(client, job, folder, settings, search, headers, images, pairs, progress)


def _read_index(
    client: Client, root: Path, stamps: dict[str, str], folder: SurveyFolder, progress: bool
) -> list[IndexedFrame]:
    """Read the headers of the files that are new, changed, or were unreadable before."""
    images = []
    with suppress(DamagedStateError):  # Then, as after a change of its columns, it is made anew.
        stored = folder.load("index", IndexedFrame._fields)
        if tuple(stored.columns) == IndexedFrame._fields:
            images = [IndexedFrame(*row) for row in stored.itertuples(index=False)]
    stale = {row.file for row in images if row.problem or stamps.get(row.file) != row.stamp}
    images = [row for row in images if row.file not in stale]
    indexed = {row.file for row in images}
    files = [(file, stamp) for file, stamp in stamps.items() if file not in indexed]
    batches = [tuple(files[start : start + 16]) for start in range(0, len(files), 16)]
    with progress_bar(None, "Reading headers", "file", shown=progress, total=len(files)) as bar:
        for batch, rows in run_all(client, index.read_headers, batches, root=root):
            if not isinstance(rows, list):
                rows = [IndexedFrame(file, stamp, file, _CRASHED) for file, stamp in batch]
            images += rows
            bar.update(len(batch))
    return sorted(images)
