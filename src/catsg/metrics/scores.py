"""What every metric returns, and the arithmetic that they share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import SceneGraphs

RESAMPLES = 1000
Array = NDArray[Any]
Figures = Callable[[Array], Mapping[str, Array]]
"""From how often each video is drawn (draws, videos) to each figure (draws,), as a fraction."""


class Scores(msgspec.Struct, frozen=True, kw_only=True):
    """Figures are percentages. One that is not defined for the data is left out."""

    protocol: str
    figures: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    """95 % percentile bootstrap over videos; empty for a single video."""
    per_video: dict[str, dict[str, float]]
    per_class: dict[str, dict[str, float]]
    frames: int
    labels: tuple[str, ...] = ()
    confusion: list[list[int]] = []
    """Rows are true `labels`; columns are predicted `labels` and then no answer."""
    notes: tuple[str, ...] = ()

    def __getitem__(self, figure: str) -> float:
        return self.figures[figure]


def ratio(above: Array, below: Array) -> Array:
    """NaN where there is nothing to divide by."""
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def mean_where(values: Array, counted: Array) -> Array:
    """Over the last axis."""
    return ratio(np.where(counted, values, 0).sum(-1), counted.sum(-1))


def mean_of_videos(draws: Array, values: Array) -> Array:
    """Videos whose value is NaN do not count."""
    return ratio(draws @ np.nan_to_num(values), draws @ ~np.isnan(values))


class Tally(NamedTuple):
    """Counts (..., classes) of correct, true and predicted labels."""

    hits: Array
    true: Array
    predicted: Array

    @classmethod
    def of(cls, confusion: Array) -> "Tally":
        """From matrices (..., classes, classes + 1) whose last column is no answer."""
        return cls(confusion.diagonal(0, -2, -1), confusion.sum(-1), confusion.sum(-2)[..., :-1])

    def pooled(self, draws: Array) -> "Tally":
        return Tally(*(draws @ counts for counts in self))

    @property
    def accuracy(self) -> Array:
        return ratio(self.hits.sum(-1), self.true.sum(-1))

    @property
    def f1(self) -> Array:
        return ratio(2 * self.hits, self.true + self.predicted)

    @property
    def iou(self) -> Array:
        return ratio(self.hits, self.true + self.predicted - self.hits)

    @property
    def occurs(self) -> Array:
        return self.true + self.predicted > 0

    @property
    def macro_f1(self) -> Array:
        return mean_where(self.f1, self.occurs)

    @property
    def micro_f1(self) -> Array:
        return ratio(2 * self.hits.sum(-1), (self.true + self.predicted).sum(-1))

    def per_class(self, names: Sequence[str]) -> dict[str, dict[str, float]]:
        """Pooled over the first axis, for the classes that are true or predicted somewhere."""
        total = self.pooled(np.ones(len(self.hits), np.int64))
        shares = {
            "precision": ratio(total.hits, total.predicted),
            "recall": ratio(total.hits, total.true),
            "f1": total.f1,
            "iou": total.iou,
        }
        return {
            names[n]: percentages(shares, n)
            | {"true": int(total.true[n]), "predicted": int(total.predicted[n])}
            for n in np.flatnonzero(total.occurs).tolist()
        }


def percentages(fractions: Mapping[str, Array], at: int) -> dict[str, float]:
    return {name: float(100 * v[at]) for name, v in fractions.items() if not np.isnan(v[at])}


def confusion_of(true: Array, predicted: Array, classes: int) -> Array:
    """(classes, classes + 1); a negative prediction is no answer."""
    cells = true.astype(np.intp) * (classes + 1) + np.where(predicted < 0, classes, predicted)
    return np.bincount(cells, minlength=classes * (classes + 1)).reshape(classes, classes + 1)


def over_videos(figures: Figures, names: Sequence[str]) -> dict[str, Any]:
    """The `figures`, `intervals` and `per_video` of `Scores`."""
    count = len(names)
    whole = percentages(figures(np.ones((1, count))), 0)
    alone = figures(np.eye(count))
    intervals = {}
    if count > 1:
        draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
        drawn = figures(draws.astype(float))
        intervals = {
            n: tuple(np.nanpercentile(100 * drawn[n], [2.5, 97.5]).tolist()) for n in whole
        }
    unique = len(set(names)) == count and all(names)
    keys = names if unique else [f"{n} {name}".strip() for n, name in enumerate(names, 1)]
    per_video = {key: percentages(alone, n) for n, key in enumerate(keys)}
    return {"figures": whole, "intervals": intervals, "per_video": per_video}


def paired(
    truths: Sequence[SceneGraphs], predictions: Sequence[SceneGraphs]
) -> list[tuple[SceneGraphs, SceneGraphs]]:
    """Refuse what does not correspond record by record; `metrics.matching` brings that about."""
    if not truths or len(truths) != len(predictions):
        raise CatsgError(f"cannot score {len(predictions)} predictions on {len(truths)} videos")
    for truth, prediction in zip(truths, predictions, strict=True):
        truths[0].vocabulary.require_same(truth.vocabulary)
        prediction.vocabulary.require_same(truth.vocabulary)
        if not np.array_equal(truth.frames, prediction.frames):
            raise CatsgError(f"{truth.name}: truth and prediction have different frame numbers")
    return list(zip(truths, predictions, strict=True))
