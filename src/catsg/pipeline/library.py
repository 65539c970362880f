"""Many surgeries, each reduced to its moments and measures, and remembered in an index file."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from catsg.errors import CatsgError
from catsg.files import write_whole
from catsg.formats.cases import CASES, Case, read_cases
from catsg.formats.dataset import Surgery, open_dataset
from catsg.formats.edits import EDITS
from catsg.formats.release import GRAPHS
from catsg.formats.result import find_results, read_result
from catsg.formats.summary import SUMMARY
from catsg.formats.video_table import VIDEO_TABLE
from catsg.formats.vocabulary import VOCABULARY, differing_kind
from catsg.graph.scene_graphs import Aspect, SceneGraphs, Source
from catsg.graph.vocabulary import Vocabulary
from catsg.measures.moments import MOMENT, moments
from catsg.measures.motion import Array
from catsg.measures.surgery import LIMBUS_MM, Measures, measure
from catsg.terminal import progress, say
from catsg.video.reading import fingerprint

INDEX = ".catsg-index"


class _Reading(NamedTuple):
    graphs: SceneGraphs
    limbus_mm: float = LIMBUS_MM
    unseen: tuple[str, ...] = ()
    videos: tuple[str, ...] = ()
    """Relative to the result folder."""
    fingerprint: str | None = None
    model: str | None = None
    """Its digest."""


class _Source(NamedTuple):
    key: str
    path: Path
    stamp: str | None
    """Changes whenever one of its files does. None if they are not known."""
    read: Callable[[], _Reading]
    videos: Sequence[Path] = ()


class _Digest(msgspec.Struct, frozen=True, array_like=True):
    stamp: str | None
    name: str
    vocabulary: bytes
    moments: bytes
    measures: bytes
    provenance: dict[Aspect, Source]
    undetectable: tuple[str, ...]
    videos: tuple[str, ...]
    fingerprint: str | None
    model: str | None


class _Index(msgspec.Struct, frozen=True):
    version: str
    digests: dict[str, _Digest]


@cache
def _vocabulary(encoded: bytes) -> Vocabulary:
    return msgspec.msgpack.decode(encoded, type=Vocabulary)


@dataclass(eq=False)
class Entry:
    """One surgery, with people's corrections applied."""

    _source: _Source
    _digest: _Digest
    case: Case = Case()  # noqa: RUF009

    def __post_init__(self) -> None:
        digest = self._digest
        self.name, self.path, self.provenance = digest.name, self._source.path, digest.provenance
        self.vocabulary, self.fingerprint = _vocabulary(digest.vocabulary), digest.fingerprint
        self.model = digest.model
        self.moments: Array = np.frombuffer(digest.moments, MOMENT)
        self.undetectable = digest.undetectable
        """Objects, predicates and steps that its model could not have found."""

    @cached_property
    def measures(self) -> Measures:
        return msgspec.msgpack.decode(self._digest.measures, type=Measures)

    @cached_property
    def videos(self) -> list[Path]:
        """None if they have gone, or if another recording has taken their place."""
        paths = [*self._source.videos, *((self.path / v).resolve() for v in self._digest.videos)]
        if not paths or not all(path.is_file() for path in paths):
            return []
        return paths if self.fingerprint in (None, fingerprint(paths)) else []

    def graphs(self) -> SceneGraphs:
        return self._source.read().graphs


def _stamp(*paths: Path) -> str:
    found: list[os.stat_result] = []
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            found.append(path.stat())
    return repr([(status.st_size, status.st_mtime_ns, status.st_ino) for status in found])


def _read_result(folder: Path) -> _Reading:
    result = read_result(folder)
    video, model = result.summary.video, result.summary.model
    return _Reading(
        result.graphs,
        result.summary.settings.limbus_mm,
        (*model.unseen_objects, *model.unseen_steps),
        () if video.stills else video.paths,
        video.fingerprint,
        model.digest,
    )


def _read_surgery(surgery: Surgery) -> _Reading:
    # Not `graphs()`, which would keep a thousand surgeries in memory.
    return _Reading(surgery.read().replace(name=surgery.name))


def _sources(root: Path, source_fps: float | None) -> list[_Source]:
    if root.name == GRAPHS and (root.parent / SUMMARY).is_file():
        root = root.parent
    if root.is_dir() and (results := find_results(root)):
        return [
            _Source(
                folder.relative_to(root).as_posix(),
                folder,
                _stamp(folder / GRAPHS, folder / SUMMARY, folder / EDITS),
                partial(_read_result, folder),
            )
            for folder in results
        ]
    shared = f"{source_fps} {_stamp(root / VOCABULARY, root / VIDEO_TABLE)}"
    sources = {}
    for surgery in open_dataset(root, source_fps).surgeries:
        path = surgery.path
        whole = path.name == GRAPHS or path.name == f"{surgery.name}.json"
        stamp = shared + _stamp(path) if whole else None
        read = partial(_read_surgery, surgery)
        sources[surgery.name] = _Source(surgery.name, path, stamp, read, surgery.videos)
    return list(sources.values())


def _digest(source: _Source) -> _Digest:
    graphs, limbus_mm, unseen, videos, mark, model = source.read()
    return _Digest(
        source.stamp,
        graphs.name,
        msgspec.msgpack.encode(graphs.vocabulary),
        moments(graphs).tobytes(),
        msgspec.msgpack.encode(msgspec.structs.replace(measure(graphs, limbus_mm), series=None)),
        graphs.provenance,
        (*graphs.undetermined_predicates, *unseen),
        videos,
        mark,
        model,
    )


def _entries(root: Path, source_fps: float | None) -> list[Entry]:
    sources, known, current = _sources(root, source_fps), {}, version("catsg")
    # The index only saves time: one that is absent, damaged or cannot be written changes nothing.
    with suppress(OSError, msgspec.DecodeError):
        index = msgspec.msgpack.decode((root / INDEX).read_bytes(), type=_Index)
        known = index.digests if index.version == current else {}
    digests = {
        s.key: known[s.key] for s in sources if s.key in known and known[s.key].stamp == s.stamp
    }
    stale = [source for source in sources if source.key not in digests]
    try:
        with progress("Reading", len(stale)) as advance:
            for done, source in enumerate(stale):
                digests[source.key] = _digest(source)
                advance(done)
    finally:
        kept = {key: digest for key, digest in digests.items() if digest.stamp}
        if len(sources) > 1 and kept != known:
            with suppress(OSError):
                write_whole(root / INDEX, msgspec.msgpack.encode(_Index(current, kept)))
    return [Entry(source, digests[source.key]) for source in sources]


def require_one_vocabulary(entries: Sequence[Entry]) -> None:
    for entry in {id(entry.vocabulary): entry for entry in entries}.values():
        if kind := differing_kind(entry.vocabulary, entries[0].vocabulary):
            raise CatsgError(f"{entry.path}: its {kind}s are not those of {entries[0].path}")


def open_library(roots: Sequence[Path], source_fps: float | None = None) -> list[Entry]:
    """Results, or any DATA. Only what has changed since the last time is read."""
    found = [entry for root in roots for entry in _entries(root, source_fps)]
    entries = list({(entry.path.absolute(), entry.name): entry for entry in found}.values())
    require_one_vocabulary(entries)
    # Recorders reuse their names, which the folders then tell apart.
    names = Counter(entry.name for entry in entries)
    for entry in entries:
        if names[entry.name] > 1:
            entry.name = f"{entry.path.absolute().parent.name}/{entry.name}"
    return entries


def attach_cases(entries: Sequence[Entry], roots: Sequence[Path], table: Path | None) -> None:
    """From `table`, or else from the `cases.csv` in or beside any of `roots`."""
    homes = [home / CASES for root in roots for home in (root.resolve().parent, root.resolve())]
    names = [entry.name for entry in entries]
    for path in [table] if table else filter(Path.is_file, dict.fromkeys(homes)):
        cases = read_cases(path, entries[0].vocabulary, names)
        for entry in entries:
            entry.case = cases.get(entry.name, entry.case)
        if unlisted := [name for name in names if name not in cases]:
            say(f"{path} does not list {len(unlisted)} of the surgeries, such as {unlisted[0]}")


def by_surgeon(entries: Sequence[Entry], surgeon: str) -> list[Entry]:
    if found := [entry for entry in entries if entry.case.is_by(surgeon)]:
        return found
    known = ", ".join(sorted({entry.case.surgeon for entry in entries if entry.case.surgeon}))
    raise CatsgError(f"no surgery is by {surgeon!r}; {CASES} names {known or 'nobody'}")
