"""The pairs of nodes that may hold a relation, and each one's input to a relation predictor."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from catsg.graph.scene_graphs import Floats, SceneGraphs
from catsg.graph.timebase import UNOBSERVED
from catsg.graph.vocabulary import CLOSE_TO
from catsg.inference.pair_motion import FRAMES, MOTION_WIDTH, anchors, history, motion

PairInput = Literal["last", "pooled", "motion"]
"""CatSGG's last queries, CatSGG+'s maximum over 8 frames, or the `fast` head's ordered geometry."""
GEOMETRY_WIDTH = MOTION_WIDTH + 5


@dataclass(frozen=True)
class PairProposals:
    """P pairs in the order of record, subject and object, among the N present nodes."""

    record: NDArray[np.intp]
    names: NDArray[np.int64]
    """(P, 2) ids of subject and object."""
    nodes: NDArray[np.intp]
    """(P, 2) their rows among the nodes."""
    before: NDArray[np.intp]
    """(P,) the same pair 0.2 s earlier, or `UNOBSERVED`."""
    speed: Floats
    """(P,) the subject's `Motion.speed`; zero without geometry."""
    queries: NDArray[Any] | None
    """(N, width)"""
    motion: Floats | None = None
    """(N, `MOTION_WIDTH`)"""
    between: Floats | None = None
    """(P, 5) contact, distance and approach."""

    def __len__(self) -> int:
        return len(self.record)

    def inputs(self, pairs: slice | NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        """The network's arguments for some of the pairs."""
        nodes, inputs = self.nodes[pairs], {}
        if self.motion is not None and self.between is not None:
            inputs["names"] = self.names[pairs]
            inputs["geometry"] = np.hstack([self.motion[nodes[:, 0]], self.between[pairs]])
        if self.queries is not None:
            inputs["queries"] = self.queries[nodes].astype(np.float32)
        return inputs


def pair_codes(record: NDArray[Any], subject: NDArray[Any], target: NDArray[Any]) -> NDArray[Any]:
    return record.astype(np.int64) << 16 | subject.astype(np.int64) << 8 | target


def find(codes: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.intp]:
    """The place of each of `wanted` among the rising `codes`, or `UNOBSERVED`."""
    place = np.searchsorted(codes, wanted)
    return np.where(np.append(codes, np.iinfo(np.int64).max)[place] == wanted, place, UNOBSERVED)


def _pooled(queries: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[Any]:
    """`rows`: (N, `FRAMES`) each node's own row, and those of its class in earlier frames."""
    pooled = queries.copy()
    for earlier in np.where(rows == UNOBSERVED, rows[:, :1], rows).T[1:]:
        np.maximum(pooled, queries[earlier], out=pooled)
    return pooled


def _contact(graphs: SceneGraphs, past: NDArray[np.intp], names: NDArray[np.int64]) -> Floats:
    """(P, 3) whether the pair touches now, and in what share of the nearer and the older frames."""
    close = graphs.relations[graphs.relations["predicate"] == CLOSE_TO]
    # The spare last record, in which nothing touches, is the one that UNOBSERVED indexes.
    touching = np.zeros((len(graphs) + 1, *graphs.vocabulary.pair_allowed.shape), bool)
    touching[close["record"], close["subject"], close["object"]] = True
    touching[close["record"], close["object"], close["subject"]] = True
    touched = touching[past, names[:, :1], names[:, 1:]]
    half = FRAMES // 2
    shares = [touched[:, 0], touched[:, 1:half].mean(1), touched[:, half:].mean(1)]
    return np.column_stack(shares).astype(np.float32)


def propose(graphs: SceneGraphs, kind: PairInput, queries: NDArray[Any] | None) -> PairProposals:
    """`queries` has a row for each present node, in the order of `np.nonzero(graphs.present)`."""
    vocabulary, past = graphs.vocabulary, history(graphs)
    allowed = vocabulary.pair_allowed.copy()
    allowed[vocabulary.ids("object", vocabulary.roles.marks)] = False
    record, node = np.nonzero(graphs.present)
    row = np.full((len(graphs) + 1, len(allowed)), UNOBSERVED)
    row[record, node] = np.arange(len(node))
    subjects = np.flatnonzero(allowed[node].any(axis=1) & graphs.assessed[record])
    which, target = np.nonzero(allowed[node[subjects]] & graphs.present[record[subjects]])
    at, subject = record[subjects][which], node[subjects][which]
    names = np.column_stack([subject, target]).astype(np.int64)
    nodes = row[at[:, None], names]
    before = find(pair_codes(at, subject, target), pair_codes(past[at, 1], subject, target))
    if kind != "motion":
        if kind == "pooled" and queries is not None:
            queries = _pooled(queries, row[past[record], node[:, None]])
        return PairProposals(at, names, nodes, before, np.zeros(len(at), np.float32), queries)

    moved = motion(graphs, past, record[subjects], node[subjects])
    features = np.zeros((len(node), MOTION_WIDTH), np.float32)
    features[subjects] = moved.features
    apart = (anchors(graphs, at, target) - anchors(graphs, at, subject)) / moved.radius[which]
    approach = (moved.velocity[which] * apart.conj()).real / (abs(apart) + 0.05)
    near = np.nan_to_num(np.tanh(np.column_stack([abs(apart), approach])))
    between = np.hstack([_contact(graphs, past[at], names), near], dtype=np.float32)
    return PairProposals(at, names, nodes, before, moved.speed[which], queries, features, between)
