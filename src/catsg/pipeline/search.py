"""Find moments across many surgeries, and cut them into clips."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from catsg.errors import CatsgError
from catsg.graph.vocabulary import CLOSE_TO, Kind, Vocabulary
from catsg.measures.moments import IN_VIEW, SOURCES, STEP, during
from catsg.measures.motion import Array
from catsg.pipeline.library import Entry, attach_cases, by_surgeon, open_library
from catsg.terminal import progress, say

MOST_CLIPS = 200
"""Unless a limit is given."""


class Query(NamedTuple):
    """A predicate or target finds interactions; an instrument alone finds it in view; a step
    alone finds its segments. With the others, a step narrows them to its own time."""

    instrument: str | None = None
    predicate: str | None = None
    target: str | None = None
    step: str | None = None
    shortest_s: float = 0


_KINDS: tuple[Kind, ...] = ("object", "predicate", "object", "step")


def _found(entry: Entry, ids: Sequence[int | None], surgeon: bool) -> tuple[Array, Array]:
    """Moments, and the step in the middle of each."""
    (instrument, predicate, target, step), rows = ids, entry.moments
    kinds = rows["predicate"]
    segments = rows[kinds == STEP]
    if predicate is not None or target is not None:
        wanted = kinds > CLOSE_TO if predicate is None else kinds == predicate
    else:
        wanted = kinds == (STEP if instrument is None else IN_VIEW)
    for column, value in (("subject", instrument), ("object", target)):
        if value is not None:
            wanted &= rows[column] == value
    rows, allowed = rows[wanted], None if step is None else [step]
    if surgeon and entry.case.steps is not None:
        own = entry.vocabulary.ids("step", list(entry.case.steps))
        allowed = [n for n in own if step in (None, n)]
    if allowed is not None:
        rows = during(rows, segments[np.isin(segments["subject"], allowed)])
    middle = (rows["start_s"] + rows["end_s"]) / 2
    at = np.searchsorted(segments["end_s"], middle, side="right")
    inside = np.append(segments["start_s"], np.inf)[at] <= middle
    return rows, np.where(inside, np.append(segments["subject"], -1)[at], -1)


def _names(names: Sequence[str | None], ids: Array) -> pl.Series:
    """Null for a negative id."""
    return pl.Series([*names, None], dtype=pl.String).gather(np.where(ids < 0, len(names), ids))


def _require_followed(query: Query, vocabulary: Vocabulary) -> None:
    """Alone, anatomy or a mark would find nothing, although it is there."""
    if query.instrument is not None and query.predicate is None and query.target is None:
        wanted = vocabulary.id("object", query.instrument)
        marks = vocabulary.ids("object", vocabulary.roles.marks)
        if wanted in marks or not vocabulary.is_instrument[wanted]:
            name = vocabulary.objects[wanted]
            raise CatsgError(
                f"{name} is no instrument that comes into view; "
                f'try --predicate "{vocabulary.predicates[CLOSE_TO]}" --target "{name}"'
            )


def _warn(entries: Sequence[Entry], query: Query, vocabulary: Vocabulary) -> None:
    """No match must never read as no occurrence."""
    for kind, name in zip(_KINDS, query[:4], strict=True):
        if name is not None:
            spelt = vocabulary.names(kind)[vocabulary.id(kind, str(name))]
            if blind := sum(spelt in entry.undetectable for entry in entries):
                say(f"In {blind} of {len(entries)} surgeries, the model could not detect {spelt}.")
    if untimed := sum(
        entry.measures.total_s is None for entry in entries if not len(entry.moments)
    ):
        say(f"Not searched, having no times: {untimed} of {len(entries)}. --source-fps gives them.")


def _file_name(row: dict[str, object], number: int) -> str:
    what = [row[key] for key in ("surgery", "instrument", "predicate") if row[key]]
    words = " ".join(map(str, what if len(what) > 1 else [*what, row["step"]]))
    return f"{number:04d}-" + re.sub(r"\W+", "-", words)[:80] + f"-{row['start_s']:.0f}s.mp4"


def _cut(table: pl.DataFrame, owners: Sequence[Entry], folder: Path, margin_s: float) -> pl.Series:
    from catsg.video.writing import copy_for_browser

    clips: list[str | None] = []
    with progress("Cutting", len(table)) as advance:
        for number, (row, entry) in enumerate(zip(table.to_dicts(), owners, strict=True), 1):
            path = folder / _file_name(row, number)
            if filmed := bool(entry.videos):
                start_s, end_s = max(row["start_s"] - margin_s, 0), row["end_s"] + margin_s
                copy_for_browser(entry.videos, path, start_s, end_s)
            clips.append(str(path) if filmed else None)
            advance(number)
    if lacking := {entry.name for entry, clip in zip(owners, clips, strict=True) if clip is None}:
        say(f"No clips of {', '.join(sorted(lacking))}: the video that was analyzed is not there.")
    return pl.Series("clip", clips, pl.String)


def search(
    folders: Sequence[Path],
    query: Query,
    *,
    surgeon: str | None = None,
    cases: Path | None = None,
    limit: int | None = None,
    clips: Path | None = None,
    margin_s: float = 2.0,
    source_fps: float | None = None,
) -> pl.DataFrame:
    """One row a moment, by surgery and time. `surgeon` keeps the steps that they did themselves."""
    if all(name is None for name in query[:4]):
        raise CatsgError("give at least one of --instrument, --predicate, --target and --step")
    entries = open_library(folders, source_fps)
    if surgeon is not None:
        attach_cases(entries, folders, cases)
        entries = by_surgeon(entries, surgeon)
    vocabulary = entries[0].vocabulary
    named = (query.instrument, query.predicate, query.target, query.step)
    ids = [vocabulary.role(kind, name) for kind, name in zip(_KINDS, named, strict=True)]
    _require_followed(query, vocabulary)
    _warn(entries, query, vocabulary)
    found = [_found(entry, ids, surgeon is not None) for entry in entries]
    rows, steps = (np.concatenate(parts) for parts in zip(*found, strict=True))
    owner = np.repeat(np.arange(len(entries)), [len(part) for part, _ in found])
    kept = np.flatnonzero(rows["end_s"] - rows["start_s"] >= query.shortest_s - 1e-6)[:limit]
    rows, steps, owner = rows[kept], steps[kept], owner[kept]
    table = pl.DataFrame(
        {
            "surgery": _names([entry.name for entry in entries], owner),
            "instrument": _names(
                vocabulary.objects, np.where(rows["predicate"] == STEP, -1, rows["subject"])
            ),
            "predicate": _names(vocabulary.predicates, rows["predicate"]),
            "target": _names(vocabulary.objects, rows["object"]),
            "step": _names(vocabulary.steps, steps),
            "start_s": rows["start_s"].round(3),
            "end_s": rows["end_s"].round(3),
            "source": _names(SOURCES, rows["source"]),
        }
    )
    if clips is None:
        return table
    if limit is None and len(table) > MOST_CLIPS:
        raise CatsgError(f"that would be {len(table)} clips; narrow the search, or give --limit")
    return table.with_columns(_cut(table, [entries[n] for n in owner], clips, margin_s))
