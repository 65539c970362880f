"""One result while it is open for review: its state for the page, and saving changes to it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from catsg.errors import CatsgError, needs_extra
from catsg.formats import edits
from catsg.formats.edits import EDITS, Edits, read_edits, write_edits
from catsg.formats.result import Result, read_result
from catsg.formats.summary import SUMMARY
from catsg.graph.tracks import axis_times
from catsg.review.doubts import least_certain
from catsg.review.editing import Request, edit_for
from catsg.review.findings import sources_of
from catsg.review.playback import interactions_of, surgery_data, timeline_of
from catsg.review.report import rewrite_report
from catsg.review.timeline import stretches

with needs_extra("review"):
    from filelock import FileLock, Timeout

LOCK, LOCK_PATIENCE_S = ".edits.lock", 20.0
REPORT_AFTER_S = 5.0
"""`report.html` is written anew once the edits have paused for this long."""


class Undo(edits.Signed, frozen=True):
    pass


class Redo(edits.Signed, frozen=True):
    pass


class Change(msgspec.Struct, frozen=True):
    version: str
    """Of the state that the person was looking at."""
    request: Request | Undo | Redo


class OutOfDate(CatsgError):
    """The page has not seen the latest edit, or the latest analysis."""


def _stamp(path: Path) -> tuple[int, ...]:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return ()


@contextmanager
def _sole_editor(folder: Path) -> Iterator[None]:
    """Keeps out other processes. The system lets go of the lock if this one is killed."""
    try:
        with FileLock(folder / LOCK, timeout=LOCK_PATIENCE_S):
            yield
    except Timeout as error:
        raise CatsgError("another catsg review is saving this surgery; try again") from error


def _edited(result: Result, request: Request | Undo | Redo) -> Edits:
    done, undone = result.edits.done, result.edits.undone
    match request:
        case Undo() if done:
            done, undone = done[:-1], (done[-1], *undone)
        case Redo() if undone:
            done, undone = (*done, undone[0]), undone[1:]
        case Undo() | Redo():
            raise CatsgError(f"there is nothing to {type(request).__name__.lower()}")
        case _:
            edit = replace(edit_for(result, request), at=datetime.now(UTC).replace(microsecond=0))
            done, undone = (*done, edit), ()
    return Edits(
        fingerprint=result.summary.video.fingerprint,
        revision=result.edits.revision + 1,
        done=done,
        undone=undone,
    )


def _briefly(edit: edits.Edit) -> dict[str, Any]:
    bulky = ("track", "polygons", "interactions", "steps")
    return {key: value for key, value in msgspec.to_builtins(edit).items() if key not in bulky}


class Desk:
    """The files stay the truth: whatever another program has changed is read again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._result: Result | None = None
        self._analysis: tuple[int, ...] = ()
        self._edits: tuple[int, ...] = ()
        self._report_due: threading.Timer | None = None

    def result(self) -> Result:
        with self._lock:
            analysis, saved = _stamp(self.folder / SUMMARY), _stamp(self.folder / EDITS)
            if self._result is None or analysis != self._analysis:
                self._result = read_result(self.folder)
            elif saved != self._edits:
                self._result = self._result.with_edits(read_edits(self.folder))
            self._analysis, self._edits = analysis, saved
            return self._result

    def put_away(self) -> None:
        """Free the memory until the result is next asked for."""
        with self._lock:
            self._result = None

    def _version(self, result: Result) -> str:
        return f"{result.edits.revision}-{self._analysis[0]}"

    def save(self, change: Change) -> dict[str, Any]:
        """Give the state after the change, which is on disk by then."""
        with self._lock:
            with _sole_editor(self.folder):
                # A shared drive's times can be too coarse to show another process's edit.
                if read_edits(self.folder) != self.result().edits:
                    self.put_away()
                result = self.result()
                if change.version != self._version(result):
                    raise OutOfDate(
                        "this surgery was changed in another tab, or analyzed again. "
                        "The page now shows that; look, then try again"
                    )
                after = result.with_edits(_edited(result, change.request))
                write_edits(self.folder, after.edits)
                self._result, self._edits = after, _stamp(self.folder / EDITS)
            self.report_soon()
            return self.state()

    def report_soon(self) -> None:
        with self._lock:
            if self._report_due:
                self._report_due.cancel()
            self._report_due = threading.Timer(REPORT_AFTER_S, self.finish)
            self._report_due.start()

    def finish(self) -> None:
        """Write the report now, if it is due."""
        with self._lock:
            due, self._report_due = self._report_due, None
        if due:
            due.cancel()
            with suppress(CatsgError, OSError):
                rewrite_report(self.result())

    def state(self) -> dict[str, Any]:
        with self._lock:
            result = self.result()
            version = self._version(result)
        graphs, vocabulary, log = result.graphs, result.graphs.vocabulary, result.edits
        interactions, times = interactions_of(result), axis_times(graphs)
        verdicts = (edits.Submit, edits.SendBack, edits.Approve)
        return surgery_data(result, interactions) | {
            "version": version,
            "timeline": str(timeline_of(result, interactions)),
            "status": log.status,
            "sources": sources_of(result),
            "technique": result.summary.technique.name,
            "techniques": vocabulary.techniques,
            "hasTechnique": bool((graphs.techniques >= 0).any()),
            "targets": [np.flatnonzero(row).tolist() for row in vocabulary.pair_allowed],
            "appearances": [stretches(column, times) for column in graphs.present.T],
            "redrawn": {at: edit.confirmed for at, edit in result.corrections.redrawn.items()},
            "doubts": least_certain(result, interactions),
            "edits": len(log.done),
            "latest": _briefly(log.done[-1]) if log.done else None,
            "undone": _briefly(log.undone[0]) if log.undone else None,
            "verdicts": [_briefly(edit) for edit in log.done if isinstance(edit, verdicts)],
        }
