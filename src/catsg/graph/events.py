"""Runs of records as intervals in time: step segments and relation events."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from catsg.graph.scene_graphs import EDITED, UNDETERMINED, Aspect, SceneGraphs
from catsg.graph.timebase import end_times
from catsg.graph.vocabulary import Kind

NOT_DETERMINED = "not determined"
_KINDS: dict[Aspect, tuple[Kind, ...]] = {
    "nodes": ("object",),
    "relations": ("object", "predicate", "object"),
    "steps": ("step",),
}


def runs(values: NDArray[Any], times: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """First and last record of each stretch with one value and no gap in time."""
    broken = (values[1:] != values[:-1]) | (end_times(times)[:-1] < times[1:])
    first = np.flatnonzero(np.append(True, broken)[: len(values)])
    return first, np.append(first[1:], len(values))[: len(first)] - 1


def sources(
    graphs: SceneGraphs, aspect: Aspect, ids: NDArray[Any], first: NDArray[Any], last: NDArray[Any]
) -> NDArray[np.object_]:
    """The source of each run of records, whose row of `ids` says what it is a run of.

    One that a person has edited in part counts as edited.
    """
    found = np.full(len(ids), graphs.provenance.get(aspect), object)
    for one in sorted(graphs.attributions, key=lambda one: one.source == EDITED):
        if one.aspect == aspect and len(one.names) == ids.shape[1]:
            same = (ids == list(map(graphs.vocabulary.id, _KINDS[aspect], one.names))).all(1)
            meets = (graphs.frames[first] <= one.last) & (graphs.frames[last] >= one.first)
            found[same & meets] = one.source
    return found


def _timed(graphs: SceneGraphs) -> SceneGraphs:
    """Records without times have no intervals."""
    return graphs if graphs.times is not None else graphs[:0].replace(times=np.empty(0))


def steps_table(graphs: SceneGraphs) -> pl.DataFrame:
    """`step, start_s, end_s`. The step is null where it is not determined."""
    graphs = _timed(graphs)
    times = graphs.require_times()
    first, last = runs(graphs.steps, times)
    names = [None if s == UNDETERMINED else graphs.vocabulary.steps[s] for s in graphs.steps[first]]
    return pl.DataFrame(
        {
            "step": pl.Series(names, dtype=pl.String),
            "start_s": times[first].round(3),
            "end_s": end_times(times)[last].round(3),
        }
    )


def events_table(graphs: SceneGraphs) -> pl.DataFrame:
    """Per unbroken semantic relation: subject, predicate, object, start_s, end_s, score, source."""
    graphs = _timed(graphs)
    times, vocabulary = graphs.require_times(), graphs.vocabulary
    ends, rows = end_times(times), graphs.semantic
    rows = rows[np.lexsort([rows[key] for key in ("record", "object", "predicate", "subject")])]
    record, triplet = rows["record"], rows[["subject", "predicate", "object"]]
    broken = (triplet[1:] != triplet[:-1]) | (times[record[1:]] > ends[record[:-1]])
    first = np.flatnonzero(np.append(True, broken)[: len(rows)])
    lengths = np.diff(first, append=len(rows))
    score = np.add.reduceat(rows["score"].astype(float), first) / lengths
    ids = np.column_stack([rows[key][first] for key in ("subject", "predicate", "object")])
    source = sources(graphs, "relations", ids, record[first], record[first + lengths - 1])

    def named(column: str, names: tuple[str, ...]) -> pl.Series:
        return pl.Series([names[index] for index in rows[column][first]], dtype=pl.String)

    return pl.DataFrame(
        {
            "subject": named("subject", vocabulary.objects),
            "predicate": named("predicate", vocabulary.predicates),
            "object": named("object", vocabulary.objects),
            "start_s": times[record[first]].round(3),
            "end_s": ends[record[first + lengths - 1]].round(3),
            "score": pl.Series(score.round(3), nan_to_null=True),
            "source": pl.Series(source.tolist(), dtype=pl.String),
        }
    ).sort("start_s", maintain_order=True)
