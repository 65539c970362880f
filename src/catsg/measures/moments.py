"""Everything in a surgery that can be searched for, as intervals."""

from typing import get_args

import numpy as np

from catsg.graph.events import runs, sources
from catsg.graph.scene_graphs import UNDETERMINED, Aspect, SceneGraphs, Source
from catsg.graph.timebase import end_times
from catsg.graph.vocabulary import CLOSE_TO
from catsg.measures.motion import Array
from catsg.measures.visits import visits

MOMENT = np.dtype(
    [
        ("subject", "<i2"),
        ("predicate", "<i2"),
        ("object", "<i2"),
        ("start_s", "<f8"),
        ("end_s", "<f8"),
        ("source", "i1"),
    ]
)
SOURCES: tuple[Source | None, ...] = (*get_args(Source), None)
"""What a moment's `source` counts in."""
STEP, IN_VIEW = -2, -1
"""In place of a predicate. The subject is then a step, or an instrument."""


def _relations(graphs: SceneGraphs, times: Array, ends: Array) -> Array:
    """(intervals, 5). Close to counts for instruments only, with the instrument as its subject."""
    rows = graphs.relations[["record", "subject", "predicate", "object"]]
    close = rows[rows["predicate"] == CLOSE_TO]
    back = close.copy()
    back["subject"], back["object"] = close["object"], close["subject"]
    close = np.concatenate([close, back])
    close = close[graphs.vocabulary.is_instrument[close["subject"]]]
    rows = np.concatenate([rows[rows["predicate"] != CLOSE_TO], close])
    triplet = np.ravel_multi_index((rows["subject"], rows["predicate"], rows["object"]), (256,) * 3)
    triplet, record = np.divmod(np.sort(triplet * len(graphs) + rows["record"]), len(graphs))
    broken = (np.diff(triplet) > 0) | (times[record[1:]] > ends[record[:-1]])
    first, last = (np.append(*sides)[: len(rows)] for sides in ((True, broken), (broken, True)))
    return np.column_stack(
        [*np.unravel_index(triplet[first], (256,) * 3), record[first], record[last]]
    )


def _sources(graphs: SceneGraphs, spans: Array) -> list[int]:
    """Close to follows from the masks, and so has their source."""
    kinds = spans[:, 1]
    found = np.full(len(spans), graphs.provenance.get("nodes"), object)
    parts: list[tuple[Aspect, Array, int]] = [
        ("steps", kinds == STEP, 1),
        ("nodes", kinds == IN_VIEW, 1),
        ("relations", kinds > CLOSE_TO, 3),
    ]
    for aspect, chosen, width in parts:
        found[chosen] = sources(graphs, aspect, spans[chosen, :width], *spans[chosen, 3:].T)
    return [SOURCES.index(source) for source in found]


def moments(graphs: SceneGraphs) -> Array:
    """`MOMENT` rows in the order of their starts; none without times."""
    times = graphs.times
    if times is None or not len(graphs):
        return np.empty(0, MOMENT)
    ends, steps = end_times(times), np.where(graphs.assessed, graphs.steps, UNDETERMINED)
    spans = [(steps[a], STEP, -1, a, b) for a, b in zip(*runs(steps, times), strict=True)]
    spans = [span for span in spans if span[0] != UNDETERMINED]
    spans += [(tool, IN_VIEW, -1, a, b) for tool, found in visits(graphs).items() for a, b in found]
    columns = np.vstack([np.array(spans, int).reshape(-1, 5), _relations(graphs, times, ends)]).T
    source = _sources(graphs, columns.T)
    rows = np.rec.fromarrays([*columns[:3], times[columns[3]], ends[columns[4]], source], MOMENT)
    return np.asarray(rows[rows["start_s"].argsort(kind="stable")]).view(MOMENT)


def during(rows: Array, segments: Array) -> Array:
    """The parts of `rows` that lie in any of `segments`."""
    start_s = np.maximum(rows["start_s"][:, None], segments["start_s"])
    end_s = np.minimum(rows["end_s"][:, None], segments["end_s"])
    overlap = end_s > start_s
    parts = rows[overlap.nonzero()[0]]
    parts["start_s"], parts["end_s"] = start_s[overlap], end_s[overlap]
    return parts
