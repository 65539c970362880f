"""Why a frame got its step: the nodes and relations whose removal changes the answer most."""

from collections.abc import Iterator
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.vocabulary import CLOSE_TO
from catsg.inference.contracts import StepModel
from catsg.terminal import progress

SPAN_S = 90.0
Kind = Literal["node", "relation"]


class Influence(msgspec.Struct, frozen=True):
    kind: Kind
    name: str
    log_odds: float
    """How much it adds to the answer's log odds. Below zero, it speaks against the answer."""
    probability_without: float
    step_without: str


class Explanation(msgspec.Struct, frozen=True):
    frame: int
    time_s: float
    step: str
    probability: float
    influences: list[Influence]
    """The strongest first. Those that change nothing are left out."""


def explain(
    graphs: SceneGraphs, steps: StepModel, frame: int, online: bool = False, span_s: float = SPAN_S
) -> Explanation:
    """Remove each node and relation in turn from the `span_s` seconds before the frame, and after
    it unless `online`, and ask again. A frame between two records means the earlier one."""
    times, names = graphs.require_times(), graphs.vocabulary.steps
    if not len(graphs) or not graphs.frames[0] <= frame <= graphs.frames[-1]:
        held = f"{graphs.frames[0]} to {graphs.frames[-1]}" if len(graphs) else "none"
        raise CatsgError(f"{graphs.name}: it has no frame {frame}; its frames are {held}")
    record = int(np.searchsorted(graphs.frames, frame, side="right")) - 1
    frame, time_s = int(graphs.frames[record]), float(times[record])
    if not graphs.assessed[record]:
        raise CatsgError(f"{graphs.name}: frame {frame} shows no eye, so it has no step")
    # A model that says how far back it looks need not run on the rest.
    reach_s = getattr(steps, "history_s", np.inf)
    first = int(np.searchsorted(times, time_s - reach_s))
    graphs = graphs[first : record + 1 if online or reach_s < np.inf else None]
    answer = steps(graphs, online)[record - first]
    step = int(answer.argmax())
    near = abs(graphs.require_times() - time_s) <= span_s
    influences = []
    with progress("Explaining", None):
        for kind, name, reduced in _removals(graphs, near):
            without = steps(reduced, online)[record - first]
            change = _log_odds(answer, step) - _log_odds(without, step)
            if abs(change) > 1e-4:
                rival = names[without.argmax()]
                influences.append(Influence(kind, name, change, float(without[step]), rival))
    influences.sort(key=lambda influence: -abs(influence.log_odds))
    return Explanation(frame, time_s, names[step], float(answer[step]), influences)


def _log_odds(probabilities: NDArray[np.float32], step: int) -> float:
    """From the other steps' sum, which stays exact where the step's own rounds to 1."""
    own, others = float(probabilities[step]), float(np.delete(probabilities, step).sum())
    return float(np.log((own + 1e-12) / (others + 1e-12)))


def _removals(
    graphs: SceneGraphs, near: NDArray[np.bool_]
) -> Iterator[tuple[Kind, str, SceneGraphs]]:
    objects, predicates, rows = (
        graphs.vocabulary.objects,
        graphs.vocabulary.predicates,
        graphs.relations,
    )
    close = rows["predicate"] == CLOSE_TO
    ends = np.stack([rows["subject"], rows["object"]])
    subject, target = np.where(close, np.sort(ends, 0), ends)
    nearby = near[rows["record"]]
    for node in np.flatnonzero(graphs.present[near].any(0)):
        arrays = {"present": graphs.present.copy()}
        arrays["present"][near, node] = False
        for name in ("pos", "size", "box", "tip", "score"):
            if (array := getattr(graphs, name)) is not None:
                arrays[name] = array.copy()
                arrays[name][near, node] = np.nan
        kept = rows[~(nearby & (ends == node).any(0))]
        yield "node", objects[node], graphs.replace(**arrays, relations=kept)
    triplets = np.column_stack([subject, rows["predicate"], target])
    for triplet in np.unique(triplets[nearby], axis=0):
        name = f"{objects[triplet[0]]}, {predicates[triplet[1]]}, {objects[triplet[2]]}"
        yield (
            "relation",
            name,
            graphs.replace(relations=rows[~(nearby & (triplets == triplet).all(1))]),
        )
