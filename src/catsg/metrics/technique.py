"""Scores of technique recognition, by window and by surgery."""

from collections.abc import Sequence

import numpy as np

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.metrics.scores import Array, Scores, Tally, confusion_of, over_videos, paired, ratio

PROTOCOL = (
    "each record with a true technique ends one window; a surgery's answer is its commonest one; "
    "F1 over the techniques that are true or predicted; not determined is wrong; "
    "the majority figures always answer the commonest technique of this truth"
)


def _commonest(techniques: Array) -> Array:
    known = techniques[techniques != UNDETERMINED]
    return np.array([np.bincount(known).argmax() if len(known) else UNDETERMINED])


def _majority(tally: Tally) -> Tally:
    chosen = np.arange(tally.true.shape[1]) == tally.true.sum(0).argmax()
    return Tally(tally.true * chosen, tally.true, tally.true.sum(1, keepdims=True) * chosen)


def score_technique(truths: Sequence[SceneGraphs], predictions: Sequence[SceneGraphs]) -> Scores:
    """Each prediction has its truth's frame numbers."""
    videos = [
        (truth, prediction, known)
        for truth, prediction in paired(truths, predictions)
        if (known := truth.techniques != UNDETERMINED).any()
    ]
    if not videos:
        raise CatsgError("the truth has no technique labels")
    names = truths[0].vocabulary.techniques
    confusion = np.stack(
        [
            confusion_of(t.techniques[known], p.techniques[known], len(names))
            for t, p, known in videos
        ]
    )
    votes = [(_commonest(t.techniques), _commonest(p.techniques)) for t, p, _ in videos]
    windows = Tally.of(confusion)
    surgeries = Tally.of(np.stack([confusion_of(*vote, len(names)) for vote in votes]))
    tallies = {
        "": windows,
        "majority_": _majority(windows),
        "surgery_": surgeries,
        "majority_surgery_": _majority(surgeries),
    }

    def figures(draws: Array) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for prefix, tally in tallies.items():
            pooled = tally.pooled(draws)
            found |= {f"{prefix}accuracy": pooled.accuracy, f"{prefix}macro_f1": pooled.macro_f1}
        pooled = windows.pooled(draws)
        return found | {"answered": ratio(pooled.predicted.sum(1), pooled.true.sum(1))}

    return Scores(
        protocol=PROTOCOL,
        **over_videos(figures, [truth.name for truth, _, _ in videos]),
        per_class=windows.per_class(names),
        frames=int(confusion.sum()),
        labels=names,
        confusion=confusion.sum(0).tolist(),
    )
