"""New surgeries from the steps of the given ones, so that a model cannot learn those by heart."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from catsg.graph.scene_graphs import RATE_HZ, UNDETERMINED, Floats, SceneGraphs

SWAPPED = 0.3
WARP = 0.3
"""Deviation of the logarithm of each segment's change of speed."""
Context = tuple[int, int, int]


class Splicer:
    """A segment is swapped for one of the same step, between the same two steps, from anywhere."""

    def __init__(self, surgeries: Sequence[SceneGraphs]) -> None:
        self.surgeries = surgeries
        self.records = SceneGraphs.concatenate([_alike(graphs, surgeries) for graphs in surgeries])
        times = [graphs.require_times() for graphs in surgeries]
        self.spacing = np.concatenate([np.diff(t, prepend=t[0] - 1 / RATE_HZ) for t in times])
        self.plans: list[list[tuple[Context, range]]] = []
        self.stock: dict[Context, list[range]] = defaultdict(list)
        offset = 0
        for graphs in surgeries:
            self.plans.append(_segments(graphs, offset))
            offset += len(graphs)
            for context, records in self.plans[-1]:
                self.stock[context].append(records)

    def variant(self, surgery: int, rng: np.random.Generator) -> SceneGraphs:
        segments = [
            self.stock[context][rng.integers(len(self.stock[context]))]
            if rng.random() < SWAPPED
            else own
            for context, own in self.plans[surgery]
        ]
        chosen = np.concatenate([np.arange(s.start, s.stop) for s in segments])
        warps = np.exp(rng.normal(0, WARP, len(segments)).clip(-0.5, 0.5))
        spacing = self.spacing[chosen] * warps.repeat([len(s) for s in segments])
        model = self.surgeries[surgery]
        spliced = self.records[chosen]
        return spliced.replace(
            frames=np.arange(1, len(chosen) + 1),
            times=spacing.cumsum(),
            score=None if model.score is None and model.pos is None else _scores(spliced),
            undetermined_predicates=model.undetermined_predicates,
        )


def _scores(graphs: SceneGraphs) -> Floats:
    return np.ones(graphs.present.shape, np.float32) if graphs.score is None else graphs.score


def _alike(graphs: SceneGraphs, surgeries: Sequence[SceneGraphs]) -> SceneGraphs:
    """Only the arrays that a step model reads, and the same ones in every surgery."""
    unread = ["box", "tip", "limbus", "pupil", "step_score"]
    unread += [n for n in ("pos", "size") if any(getattr(s, n) is None for s in surgeries)]
    scored = any(other.score is not None for other in surgeries)
    arrays = dict.fromkeys(unread) | {"score": _scores(graphs) if scored else None}
    return graphs.replace(**arrays, foreign={})


def _segments(graphs: SceneGraphs, offset: int) -> list[tuple[Context, range]]:
    """Each run of one step, with the steps before and after it, pauses passed over."""
    idle = graphs.vocabulary.role("step", graphs.vocabulary.roles.idle_step)
    edges = [0, *(np.flatnonzero(np.diff(graphs.steps)) + 1).tolist(), len(graphs)]
    steps = graphs.steps[edges[:-1]].tolist()
    segments = []
    for index, step in enumerate(steps):
        before = next((s for s in reversed(steps[:index]) if s != idle), UNDETERMINED)
        after = next((s for s in steps[index + 1 :] if s != idle), UNDETERMINED)
        records = range(offset + edges[index], offset + edges[index + 1])
        segments.append(((before, step, after), records))
    return segments
