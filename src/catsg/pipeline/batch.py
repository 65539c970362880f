"""Many surgeries through `analyze_recording`: past bad files, and without redoing finished ones."""

import tempfile
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import as_completed
from contextlib import closing, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

import msgspec

from catsg.errors import CatsgError
from catsg.formats.outlines import OUTLINES
from catsg.formats.summary import Settings, Summary, read_summary
from catsg.inference.model_folder import DEFAULT_MODEL, Model
from catsg.pipeline.analysis import OnProgress, analyze_recording
from catsg.pipeline.jobs import Job, plan_jobs
from catsg.pipeline.result_folder import MASKS, OVERLAY, relative_paths
from catsg.pipeline.workers import open_workers
from catsg.terminal import progress

_ALWAYS_WRITTEN = ("graphs.json", "steps.csv", "events.csv", "report.html", OUTLINES)


class Outcome(msgspec.Struct, frozen=True):
    job: Job
    status: Literal["analyzed", "skipped", "failed"]
    summary: Summary | None = None
    error: str | None = None

    @property
    def damage(self) -> tuple[str, ...]:
        return self.summary.video.damage if self.summary else ()


def analyze_many(
    inputs: Sequence[str | PathLike[str]],
    output: str | PathLike[str],
    model: str | PathLike[str] | None = None,
    settings: Settings | None = None,
    *,
    join: bool = False,
    workers: int = 1,
    scheduler: str | None = None,
    on_outcome: Callable[[Outcome, int, int], object] | None = None,
) -> list[Outcome]:
    """One outcome per surgery among the videos and folders given, in their order.

    `on_outcome` is told each as it comes, with how many there are so far and in all.
    """
    loaded, settings = Model(model), settings or Settings()
    for role, part in loaded.parts.items():
        # A damaged model is one mistake, and not one for each video.
        for name in part.files:
            loaded.read(role, name)
    jobs = plan_jobs([Path(path) for path in inputs], Path(output), join)
    _require_writable(Path(output))
    known = {job: _known_outcome(job, loaded, settings) for job in jobs}
    due = [job for job in jobs if known[job] is None]
    outcomes: dict[Job, Outcome] = {}
    label = jobs[0].folder.name if len(jobs) == 1 else f"{len(due)} surgeries"
    with progress(label, len(due)) as show:

        def note(outcome: Outcome) -> None:
            outcomes[outcome.job] = outcome
            if on_outcome:
                on_outcome(outcome, len(outcomes), len(jobs))

        def show_share(share: float) -> None:
            show(len(outcomes) - (len(jobs) - len(due)) + share)

        for outcome in filter(None, known.values()):
            note(outcome)
        if due and (scheduler or min(workers, len(due)) > 1):
            coming = _elsewhere(due, loaded, settings, workers, scheduler)
        else:
            coming = _here(due, loaded, settings, show_share)
        with closing(coming):
            for outcome in coming:
                note(outcome)
                show_share(0)
    return [outcomes[job] for job in jobs]


def _require_writable(output: Path) -> None:
    nearest = next(place for place in (output, *output.absolute().parents) if place.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise CatsgError(f"{output}: cannot write there ({error.strerror})") from error


def _known_outcome(job: Job, model: Model, settings: Settings) -> Outcome | None:
    """Skipped, if the folder holds just what analyzing would write."""
    with suppress(CatsgError):
        summary = read_summary(job.folder)
        written = [*_ALWAYS_WRITTEN, *[MASKS] * settings.masks, *[OVERLAY] * settings.overlay]
        if (
            (summary.model.digest, summary.settings) == (model.digest, settings)
            and summary.video.fingerprint == job.fingerprint
            and summary.video.paths == relative_paths(job.paths, job.folder)
            and all((job.folder / name).exists() for name in written)
        ):
            return Outcome(job, "skipped", summary)
    return None


def _attempt(job: Job, result: Callable[[], Summary]) -> Outcome:
    try:
        return Outcome(job, "analyzed", result())
    except CatsgError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{job.paths[0]}: {error.strerror or error} ({error.filename or job.folder})"
    except Exception as error:
        # Whatever one file does to a library or a worker, the rest of the archive is still due.
        cause = f"{job.paths[0]}: the analysis failed ({type(error).__name__}: {error})"
    return Outcome(job, "failed", error=cause)


def _here(
    jobs: Sequence[Job], model: Model, settings: Settings, show: OnProgress
) -> Generator[Outcome, None, None]:
    for job in jobs:
        yield _attempt(
            job, partial(analyze_recording, job.paths, job.folder, model, settings, show)
        )


def _elsewhere(
    jobs: Sequence[Job], model: Model, settings: Settings, workers: int, scheduler: str | None
) -> Generator[Outcome, None, None]:
    # A worker has the default model wherever its own catsg is installed.
    place = None if model.folder == DEFAULT_MODEL else model.folder.absolute()
    with open_workers(workers, scheduler) as executor:
        futures = {}
        for job in jobs:
            paths, folder = [path.absolute() for path in job.paths], job.folder.absolute()
            futures[executor.submit(_on_worker, paths, folder, place, model.digest, settings)] = job
        for future in as_completed(futures):
            yield _attempt(futures[future], future.result)


def _on_worker(
    paths: list[Path], folder: Path, place: Path | None, digest: str, settings: Settings
) -> Summary:
    model = Model(place)
    if model.digest != digest:
        raise CatsgError(f"{paths[0]}: the worker's model is not the same as this machine's")
    return analyze_recording(paths, folder, model, settings)
