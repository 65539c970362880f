"""The whole of the technique's step as one row of numbers.

Tip paths are measured against the eye, and no feature changes when the picture is turned or
mirrored: surgeons sit in different places and hold the handpiece in either hand.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from catsg.graph.eye import against_eye
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.timebase import HOLD_S, end_times
from catsg.inference.workflow import Unreadable

Array = NDArray[Any]
MOST_INSTRUMENTS = 3
STROKE_S = 0.55
"""Motion is measured over this long, which a mask's tremor does not reach."""
_PATH_FEATURES, _PAIR_FEATURES = 7, 3


def technique_records(graphs: SceneGraphs) -> SceneGraphs:
    vocabulary = graphs.vocabulary
    step = vocabulary.role("step", vocabulary.roles.technique_step)
    return graphs[(graphs.steps == step) & graphs.assessed]


class TechniqueFeatures(msgspec.Struct, frozen=True):
    instruments: tuple[int, ...]
    actions: tuple[tuple[int, int], ...]
    """Subject and predicate."""
    points: str | None
    """The array of `SceneGraphs` that gives the paths: tips or, without those, centroids."""

    @classmethod
    def of(cls, steps: Sequence[SceneGraphs], relations: bool, positions: bool) -> Self:
        """What at least a quarter of these `technique_records` have."""
        vocabulary = steps[0].vocabulary
        use = np.array([graphs.present.mean(0) for graphs in steps]) * vocabulary.is_instrument
        use[:, vocabulary.ids("object", vocabulary.roles.marks)] = 0
        usual = [i for i in np.argsort(-use.mean(0)).tolist() if (use[:, i] > 0).mean() >= 0.25]
        done = [set(graphs.semantic[["subject", "predicate"]].tolist()) for graphs in steps]
        actions = [
            a for a in sorted(set().union(*done)) if 4 * sum(a in d for d in done) >= len(done)
        ]
        arrays = [
            name for name in ("tip", "pos") if all(getattr(g, name) is not None for g in steps)
        ]
        points = arrays[0] if arrays and positions and vocabulary.roles.limbus else None
        return cls(tuple(usual[:MOST_INSTRUMENTS]), tuple(actions) * relations, points)

    def read(self, step: SceneGraphs) -> Array:
        """Of the whole of `technique_records`, and of each half. NaN is what cannot be measured."""
        times = step.require_times()
        held_s = end_times(times) - times
        early = held_s.cumsum() <= held_s.sum() / 2
        flags = np.column_stack([step.present[:, self.instruments], self._acting(step)])
        paths = self._paths(step)
        row = [np.log(held_s.sum())]
        row += np.log1p((flags[1:] & ~flags[:-1]).sum(0)).tolist()
        row += np.log1p(held_s @ ~flags.cumsum(0).astype(bool)).tolist()
        for records in (np.ones(len(step), bool), early, ~early):
            row += (held_s[records] @ flags[records] / max(held_s[records].sum(), 1e-9)).tolist()
            for path in paths[:, records]:
                row += _shape(times[records], path)
            for one, other in combinations(paths[:, records], 2):
                row += _together(times[records], one, other)
        return np.array(row, float)

    def _acting(self, step: SceneGraphs) -> NDArray[np.bool_]:
        hidden = step.vocabulary.ids("predicate", step.undetermined_predicates)
        if missing := sorted(
            {step.vocabulary.predicates[p] for _, p in self.actions if p in hidden}
        ):
            raise Unreadable(
                f"the technique part reads {', '.join(missing)}, which was not looked for; "
                "train it with --no-relations, or train a relation head on real labels"
            )
        rows, acting = step.semantic, np.zeros((len(step), len(self.actions)), bool)
        for column, (subject, predicate) in enumerate(self.actions):
            own = (rows["subject"] == subject) & (rows["predicate"] == predicate)
            acting[rows["record"][own], column] = True
        return acting

    def _paths(self, step: SceneGraphs) -> Array:
        """(instruments, records) complex places, in limbus radii from the eye's centre."""
        if self.points is None:
            return np.empty((0, len(step)), complex)
        points = getattr(step, self.points)
        if points is None:
            raise Unreadable("the technique part reads instrument tips, and these graphs have none")
        if step.units == "pixel":
            # Pixels are fractions of a square picture that is one pixel high.
            step = step.replace(units="fraction", aspect_ratio=1.0)
        places = against_eye(points[:, self.instruments], step) @ (1, 1j)
        return np.where(step.present[:, self.instruments], places, np.nan).T


def _strokes(times: Array, path: Array) -> Array:
    """Velocity from each record on; NaN across a gap."""
    later = np.searchsorted(times, times + STROKE_S).clip(max=len(times) - 1)
    taken_s = times[later] - times
    unbroken = (taken_s >= STROKE_S) & (taken_s <= HOLD_S)
    return np.where(unbroken, (path[later] - path) / np.maximum(taken_s, STROKE_S), np.nan)


def _shape(times: Array, path: Array) -> list[float]:
    """Where a tip works and how fast, and whether its strokes make one line, a cross or neither."""
    strokes = _strokes(times, path)
    places, strokes = path[np.isfinite(path)], strokes[np.isfinite(strokes)]
    if len(strokes) < 3:
        return [np.nan] * _PATH_FEATURES
    around, speed = places - places.mean(), abs(strokes)
    return [
        abs(places).mean(),
        around.std(),
        _symmetry(around, 2),
        speed.mean(),
        speed.std(),
        _symmetry(strokes, 2),
        _symmetry(strokes, 4),
    ]


def _symmetry(vectors: Array, fold: int) -> float:
    """1 if all point along `fold` evenly spread directions, and near 0 if in all directions."""
    weights = abs(vectors) ** 2
    return abs(weights @ np.exp(1j * fold * np.angle(vectors))) / (weights.sum() + 1e-9)


def _together(times: Array, one: Array, other: Array) -> list[float]:
    """How far apart two tips are, and how much they close in and part, as in chopping."""
    apart = abs(one - other)
    closing = _strokes(times, apart)
    if np.isfinite(closing).sum() < 3:
        return [np.nan] * _PAIR_FEATURES
    return [np.nanmean(apart), np.nanstd(apart), np.nanmean(abs(closing))]
