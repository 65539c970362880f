"""From a relation predictor's probabilities to relations, under the `RelationModel` contract."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from catsg.graph.scene_graphs import RATE_HZ, Floats, Relations, SceneGraphs, relation_rows
from catsg.graph.timebase import UNOBSERVED
from catsg.inference.pair_motion import FRAMES
from catsg.inference.pair_proposals import PairInput, PairProposals, propose

CARRIED_RECORDS = 3
CARRY_SHARE = 0.4
"""A relation that reached its threshold goes on for `CARRIED_RECORDS` with this share of it."""
_PAIRS_AT_ONCE = 4096

Predictor = Callable[[dict[str, NDArray[Any]]], tuple[Floats, Floats]]
"""From `PairProposals.inputs` to the probability that each pair has a relation, (P, 1), and if it
has, to that of each semantic predicate, (P, predicates)."""


class RelationConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    input: PairInput
    objects: int
    instruments: int
    predicates: int
    """The semantic ones."""
    query_width: int
    """0 if it does not read the queries."""
    thresholds: tuple[float, ...] = ()
    """For each predicate. Without them the paper's rule holds: both heads must reach 0.5."""
    least_speeds: tuple[float, ...] = ()
    """For each predicate, in limbus radii a second: a slower subject never gets it."""
    companions: tuple[tuple[int, ...], ...] = ()
    """For each predicate, those that shared a pair with it in training. Of two predicates of
    motion that never did, only the one with the higher score stands."""


def probabilities(predictor: Predictor, pairs: PairProposals) -> tuple[Floats, Floats]:
    """For at least one pair."""
    starts = range(0, len(pairs), _PAIRS_AT_ONCE)
    answers = [predictor(pairs.inputs(slice(at, at + _PAIRS_AT_ONCE))) for at in starts]
    exists, kinds = map(np.concatenate, zip(*answers, strict=True))
    return exists, kinds


def standing(
    scores: Floats,
    before: NDArray[np.intp],
    speed: Floats,
    thresholds: ArrayLike,
    least_speeds: ArrayLike,
) -> NDArray[np.bool_]:
    """(P, columns) where relations stand. One is harder to start than to keep, against flicker."""
    scores = np.where(speed[:, None] >= np.asarray(least_speeds), scores, -1)
    on = scores >= np.asarray(thresholds)
    carried = (scores >= np.multiply(thresholds, CARRY_SHARE)) & (before != UNOBSERVED)[:, None]
    for _ in range(CARRIED_RECORDS):
        on = on | carried & on[before]
    return on


@dataclass(frozen=True)
class RelationHead:
    config: RelationConfig
    predictor: Predictor

    @property
    def uses_queries(self) -> bool:
        return self.config.query_width > 0

    @property
    def history_s(self) -> float:
        frames = 1 if self.config.input == "last" else FRAMES
        return (frames + CARRIED_RECORDS * bool(self.config.thresholds)) / RATE_HZ

    def __call__(self, graphs: SceneGraphs, queries: Floats | None) -> Relations:
        assert queries is not None or not self.uses_queries
        return self.of_nodes(graphs, None if queries is None else queries[graphs.present])

    def of_nodes(self, graphs: SceneGraphs, queries: NDArray[Any] | None) -> Relations:
        """As a call, with one row of `queries` for each present node."""
        config = self.config
        if config.input == "motion" and (graphs.times is None or graphs.pos is None):
            return relation_rows()
        pairs = propose(graphs, config.input, queries if self.uses_queries else None)
        if not len(pairs):
            return relation_rows()
        exists, kinds = probabilities(self.predictor, pairs)
        scores = exists * kinds
        if config.thresholds:
            on = standing(scores, pairs.before, pairs.speed, config.thresholds, config.least_speeds)
        else:
            on = (exists >= 0.5) & (kinds >= 0.5)
        for own, companions in enumerate(config.companions):
            if config.least_speeds[own]:
                rivals = np.delete(scores * on * np.greater(config.least_speeds, 0), companions, 1)
                on[:, own] &= scores[:, own] >= rivals.max(1, initial=0)
        pair, predicate = np.nonzero(on)
        subject, target = pairs.names[pair].T
        return relation_rows(pairs.record[pair], subject, predicate + 1, target, scores[on])
