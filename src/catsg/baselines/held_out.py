"""Fit on the training surgeries of each split, and keep the answers for those held out."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catsg.baselines.reproduction import Request, Split
from catsg.graph.scene_graphs import SceneGraphs

Labeller = Callable[[SceneGraphs], NDArray[Any]]
"""From a surgery to a step or technique id for each record."""
Learner = Callable[[Split], Mapping[str, Labeller]]
"""Fits once, and gives a labeller for each way in which the fitted model can be asked."""


class HeldOut(NamedTuple):
    truths: list[SceneGraphs]
    labels: dict[str, list[NDArray[np.int16]]]
    """For each way of asking, the answers for `truths`."""
    fit_s: float
    """Processor time of one fit, on average."""

    def predictions(self, field: str, way: str = "") -> list[SceneGraphs]:
        pairs = zip(self.truths, self.labels[way], strict=True)
        return [truth.replace(**{field: labels}) for truth, labels in pairs]


def training_graphs(request: Request, split: Split) -> list[SceneGraphs]:
    """With folds, all that is not scored; a data set's own validation surgeries never train."""
    return request.graphs([*split.train, *split.val] if len(request.splits) > 1 else split.train)


def held_out(request: Request, learn: Learner, key: Callable[[Split], object]) -> HeldOut:
    """`key` names all that a split's answers depend on. Finished splits are not fitted again."""

    def answer(split: Split) -> dict[str, Any]:
        start = time.process_time()
        labellers = learn(split)
        fit_s = time.process_time() - start
        tested = request.graphs(split.test)
        labels = {way: [label(graphs) for graphs in tested] for way, label in labellers.items()}
        return {"labels": labels, "fit_s": fit_s}

    runs = [
        request.remembered(partial(answer, split), "held out", number, key(split))
        for number, split in enumerate(request.splits)
    ]
    return HeldOut(
        [graphs for split in request.splits for graphs in request.graphs(split.test)],
        {
            way: [np.array(labels, np.int16) for run in runs for labels in run["labels"][way]]
            for way in runs[0]["labels"]
        },
        float(np.mean([run["fit_s"] for run in runs])),
    )


def split_protocol(splits: Sequence[Split]) -> str:
    tested = sum(len(split.test) for split in splits)
    if len(splits) == 1:
        return f"trained on {len(splits[0].train)} surgeries and scored on the {tested} of test"
    return f"{len(splits)} folds, whose {tested} held-out surgeries are scored together"
