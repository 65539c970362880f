"""Tool, step, technique and interaction labels in CSV, per frame or as intervals."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from catsg.errors import CatsgError, about
from catsg.formats.tables import LINE, integers, numbers, place_of, read_csv, seconds
from catsg.graph.events import NOT_DETERMINED
from catsg.graph.scene_graphs import RATE_HZ, UNDETERMINED, Aspect, SceneGraphs, relation_rows
from catsg.graph.timebase import HOLD_S
from catsg.graph.vocabulary import Kind, Vocabulary, plain

_UNITS = ("", "s", "sec", "seconds", "mm:ss", "h:mm:ss", "hh:mm:ss")


def _with_units(*names: str) -> tuple[str, ...]:
    return tuple(f"{name} {unit}" for name in names for unit in _UNITS)


_COLUMNS = {
    "video": ("case id", "case", "surgery"),
    "frame": ("frames", "frame number"),
    "time_s": (*_with_units("time", "timestamp"), "seconds"),
    "start_s": (*_with_units("start", "start time", "begin", "from"), "sec"),
    "end_s": _with_units("end", "end time", "to", "stop"),
    "start_frame": ("first frame",),
    "end_frame": ("last frame",),
    "step": ("steps", "phase"),
    "technique": (),
    "tool": ("instrument", "tools"),
    "subject": (),
    "predicate": ("relation", "verb", "action"),
    "object": ("target",),
}
_NOTES = {"tobeevaluated", "index", "id", "unnamed0"}
_TRIPLET: dict[str, Kind] = {"subject": "object", "predicate": "predicate", "object": "object"}
_WORDS = {"true": "1", "yes": "1", "x": "1", "1.0": "1", "false": "0", "no": "0", "0.0": "0"}
_HOLD_FRAMES = 120


@dataclass(frozen=True, eq=False)
class LabelTable:
    """Each row holds from `start` up to, and not including, `end`."""

    path: Path
    start: NDArray[np.float64]
    end: NDArray[np.float64]
    in_frames: bool
    intervals: bool
    lines: NDArray[Any]
    steps: NDArray[np.int16] | None
    techniques: NDArray[np.int16] | None
    tools: NDArray[np.bool_] | None
    """(rows, objects)"""
    triplets: NDArray[np.int16] | None
    """(rows, 3); `UNDETERMINED` in a row without one."""

    @property
    def aspects(self) -> list[Aspect]:
        held: dict[Aspect, Any] = {
            "nodes": self.tools,
            "relations": self.triplets,
            "steps": self.steps,
            "technique": self.techniques,
        }
        return [aspect for aspect, values in held.items() if values is not None]

    def matches(self, graphs: SceneGraphs) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Every pair of a row and a record that it holds for, by the rows' starts."""
        # Half a millisecond, because times are commonly written to three decimals.
        axis = graphs.frames if self.in_frames else graphs.require_times() + 5e-4
        order = self.start.argsort(kind="stable")
        first, last = np.searchsorted(axis, [self.start[order], self.end[order]])
        counts = last - first
        place = np.repeat(np.arange(len(order)), counts)
        return order[place], np.arange(len(place)) + (first - counts.cumsum() + counts)[place]

    def covered(self, graphs: SceneGraphs) -> NDArray[np.bool_]:
        """The records that the table speaks for. Intervals speak for their gaps as well."""
        covered = np.full(len(graphs), self.intervals)
        covered[self.matches(graphs)[1]] = True
        return covered

    def onto(self, graphs: SceneGraphs) -> SceneGraphs:
        """The graphs with these labels. Tools are added to the nodes, and the rest replace."""
        rows, records = self.matches(graphs)
        vocabulary, changes = graphs.vocabulary, dict[str, Any]()
        if self.steps is not None:
            idle = vocabulary.role("step", vocabulary.roles.idle_step) if self.intervals else None
            changes["steps"] = np.full_like(graphs.steps, UNDETERMINED if idle is None else idle)
            changes["steps"][records] = self.steps[rows]
        if self.techniques is not None:
            changes["techniques"] = np.full_like(graphs.techniques, UNDETERMINED)
            changes["techniques"][records] = self.techniques[rows]
        if self.tools is not None:
            pair, tool = np.nonzero(self.tools[rows])
            changes["present"] = graphs.present.copy()
            changes["present"][records[pair], tool] = True
        if self.triplets is not None:
            found = np.column_stack([records, self.triplets[rows]])
            found = np.unique(found[found[:, 1] != UNDETERMINED], axis=0)
            graphs = graphs.with_semantic(relation_rows(*found.T))
        provenance = graphs.provenance | dict.fromkeys(self.aspects, "human labels")
        return graphs.replace(**changes, provenance=provenance)


def label_ids(
    table: pl.DataFrame, column: str, vocabulary: Vocabulary, kind: Kind
) -> NDArray[np.int16]:
    """A column of names or ids. An empty cell is `UNDETERMINED`."""
    cells, ids = table[column].fill_null(NOT_DETERMINED), {}
    for row in cells.arg_unique().sort():
        name = cells[row]
        number = name.removesuffix(".0")
        with about(place_of(table, row)):
            if plain(name) == plain(NOT_DETERMINED):
                ids[name] = UNDETERMINED
            elif number.removeprefix("-").isdecimal() and vocabulary.find(kind, name) is None:
                ids[name] = int(number[:9])
                if not 0 <= ids[name] < len(vocabulary.names(kind)):
                    raise CatsgError(f"no {kind} has the id {name}")
            else:
                ids[name] = vocabulary.id(kind, name)
    return np.array(cells.replace_strict(ids, return_dtype=pl.Int16).to_numpy(), np.int16)


def _spans(table: pl.DataFrame) -> tuple[NDArray[Any], NDArray[Any], bool, bool]:
    """Starts, ends, whether they count frames, and whether the table gave intervals."""
    has = set(table.columns)
    if "end_frame" in has and has & {"start_frame", "frame"}:
        first = integers(table, "start_frame" if "start_frame" in has else "frame")
        return first, integers(table, "end_frame") + 1, True, True
    if {"start_s", "end_s"} <= has:
        return seconds(table, "start_s"), seconds(table, "end_s"), False, True
    if not has & {"frame", "time_s"}:
        raise CatsgError(
            "it needs the columns frame, or time_s, or start_s and end_s, "
            f"or start_frame and end_frame; it has {', '.join(table.columns[:-1])[:200]}"
        )
    in_frames = "frame" in has
    start: NDArray[Any] = integers(table, "frame") if in_frames else seconds(table, "time_s")
    marks = np.unique(start)
    gaps = np.diff(marks, append=np.inf)
    close = gaps[gaps <= (_HOLD_FRAMES if in_frames else HOLD_S)]
    # The lower quartile is the labels' own rate even where rows stand only now and then.
    usual = (
        np.quantile(close, 0.25, method="lower") if len(close) else 1 if in_frames else 1 / RATE_HZ
    )
    hold = np.where(gaps <= 1.5 * usual, gaps, usual)
    return start, start + hold[np.searchsorted(marks, start)], in_frames, False


def _tools(table: pl.DataFrame, vocabulary: Vocabulary) -> NDArray[np.bool_] | None:
    """From a column of names, or from one column of 0, 0.5 or 1 for each tool."""
    if "subject" in table.columns:
        return None
    tools = np.zeros((len(table), len(vocabulary.objects)), bool)
    if "tool" in table.columns:
        ids = label_ids(table, "tool", vocabulary, "object")
        tools[ids >= 0, ids[ids >= 0]] = True
        return tools
    others = [n for n in table.columns if n not in (*_COLUMNS, LINE) and plain(n) not in _NOTES]
    labelled = {"step", "technique"} & set(table.columns)
    if not others or (labelled and all(vocabulary.find("object", n) is None for n in others)):
        return None
    read = False
    for name in others:
        cells = table[name]
        if not cells.is_in(["0", "1"]).all():
            cells = cells.str.to_lowercase().replace(_WORDS)
        # A column of notes has an unknown name too, but no 0 or 1 in it.
        if vocabulary.find("object", name) is None and not cells.is_in(["0", "1"]).any():
            continue
        with about("a column's name"):
            tool = vocabulary.id("object", name)
        values = numbers(table.with_columns(cells), name)
        for row in np.flatnonzero((values < 0) | (values > 1))[:1].tolist():
            raise CatsgError(f"{place_of(table, row)}: {name} {table[name][row]!r} is not 0 or 1")
        # 0.5 means that the annotators disagreed.
        tools[:, tool] |= values > 0.5
        read = True
    return tools if read else None


def _triplets(table: pl.DataFrame, vocabulary: Vocabulary) -> NDArray[np.int16] | None:
    missing = [column for column in _TRIPLET if column not in table.columns]
    if len(missing) == 3:
        return None
    if missing:
        raise CatsgError(
            f"interactions need subject, predicate and object; there is no {missing[0]}"
        )
    ids = np.column_stack(
        [label_ids(table, name, vocabulary, kind) for name, kind in _TRIPLET.items()]
    )
    for row in np.flatnonzero((ids < 0).any(1) & (ids >= 0).any(1))[:1].tolist():
        raise CatsgError(f"{place_of(table, row)}: an interaction lacks one of its three names")
    return ids


def _refuse_conflicts(labels: LabelTable, values: NDArray[np.int16] | None, what: str) -> None:
    if values is None:
        return
    order = np.lexsort([labels.end, labels.start])
    end, start = labels.end[order], labels.start[order]
    reach = np.maximum.accumulate(end)
    holder = np.maximum.accumulate(np.where(end == reach, np.arange(len(end)), 0))
    # People let one interval end on the frame on which the next begins.
    slack = 1 if labels.in_frames and labels.intervals else 1e-6
    overlap = np.minimum(reach[:-1], end[1:]) - start[1:] > slack
    for place in np.flatnonzero(overlap & (values[order][holder[:-1]] != values[order][1:]))[:1]:
        first, second = sorted(labels.lines[order[[holder[place], place + 1]]])
        raise CatsgError(f"lines {first} and {second} give different {what} for the same moment")


def _refuse_bare_beginnings(labels: LabelTable) -> None:
    """Rows far apart that each name another step may be moments, or where each step begins."""
    if labels.intervals or labels.steps is None or len(labels.steps) < 3:
        return
    order = labels.start.argsort()
    far = np.diff(labels.start[order]) > (_HOLD_FRAMES if labels.in_frames else HOLD_S)
    if far.mean() > 0.5 and np.diff(labels.steps[order]).all():
        columns = "start_frame and end_frame" if labels.in_frames else "start_s and end_s"
        raise CatsgError(
            f"its rows say when each step begins, but not when it ends; give {columns}"
        )


def read_label_cells(path: Path, aliases: dict[str, str] | None = None) -> pl.DataFrame:
    """The table as text, with our names for its columns. `aliases` are further names for them."""
    others = {other: name for name, spellings in _COLUMNS.items() for other in spellings}
    return read_csv(path, (), list(_COLUMNS), others | (aliases or {}), numbered=True)


def read_labels(
    path: Path, vocabulary: Vocabulary, aliases: dict[str, str] | None = None
) -> LabelTable:
    """The columns say what the table labels."""
    table = read_label_cells(path, aliases)
    if "predicate" in table.columns and "subject" not in table.columns:
        table = table.rename({"tool": "subject"}, strict=False)
    with about(path):
        if "video" in table.columns and table["video"].drop_nulls().n_unique() > 1:
            raise CatsgError("it labels several videos; give each its own <video>.csv")
        start, end, in_frames, intervals = _spans(table)
        for row in np.flatnonzero(~((start >= 0) & (end >= start)))[:1].tolist():
            cause = (
                "it ends before it starts"
                if end[row] < start[row]
                else "its time is missing or negative"
            )
            raise CatsgError(f"{place_of(table, row)}: {cause}")
        kinds: tuple[Kind, ...] = ("step", "technique")
        steps, techniques = (
            label_ids(table, kind, vocabulary, kind) if kind in table.columns else None
            for kind in kinds
        )
        lines = table[LINE].to_numpy()
        labels = LabelTable(
            path, start.astype(float), end.astype(float), in_frames, intervals, lines,
            steps, techniques, _tools(table, vocabulary), _triplets(table, vocabulary),
        )  # fmt: skip
        if not labels.aspects:
            raise CatsgError("no column holds a step, a technique, a tool or an interaction")
        _refuse_bare_beginnings(labels)
        _refuse_conflicts(labels, steps, "steps")
        _refuse_conflicts(labels, techniques, "techniques")
    return labels
