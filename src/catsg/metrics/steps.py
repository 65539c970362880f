"""Frame and segment scores of step recognition."""

from collections.abc import Sequence

import numpy as np

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.metrics.scores import (
    Array,
    Scores,
    Tally,
    confusion_of,
    mean_of_videos,
    mean_where,
    over_videos,
    paired,
)

OVERLAPS = (10, 25, 50)
PROTOCOL = (
    "exact boundaries; pooled F1 and Jaccard over the steps that are true or predicted anywhere, "
    "per-video ones over the steps in that video's truth; frames without a true step are left out; "
    "a step that is not determined is wrong"
)


def _segments(steps: Array) -> tuple[Array, Array, Array]:
    """Each segment's step and length, and each frame's segment."""
    begins = np.append(True, steps[1:] != steps[:-1])
    segment = begins.cumsum() - 1
    return steps[begins], np.bincount(segment), segment


def edit_score(true: Array, predicted: Array) -> float:
    """One minus the Levenshtein distance between the two orders of steps, over the longer."""
    shorter, longer = sorted((_segments(true)[0], _segments(predicted)[0]), key=len)
    offsets = row = np.arange(len(longer) + 1)
    for step in shorter:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (longer != step)))
        row = np.minimum.accumulate(row - offsets) + offsets
    return float(1 - row[-1] / len(longer))


def segment_counts(true: Array, predicted: Array) -> Array:
    """(3, overlaps) matched, true and predicted segments, as MS-TCN counts them.

    A predicted segment claims the true one of its step with the highest IoU; each counts once.
    """
    (_, true_length, true_of), (_, length, predicted_of) = _segments(true), _segments(predicted)
    shared = (predicted_of * len(true_length) + true_of)[true == predicted]
    pairs, overlap = np.unique(shared, return_counts=True)
    ours, theirs = np.divmod(pairs, len(true_length))
    iou = overlap / (length[ours] + true_length[theirs] - overlap)
    ranked = np.lexsort((-iou, ours))
    best = ranked[np.unique(ours[ranked], return_index=True)[1]]
    hits = [len(np.unique(theirs[best][iou[best] >= least / 100])) for least in OVERLAPS]
    return np.array([hits, [len(true_length)] * len(hits), [len(length)] * len(hits)])


def cataracts_2020(true: Array, predicted: Array, idle: int, classes: int) -> float:
    """F1 over a video's steps but Idle, forgiving idle frames taken for a step on either side."""
    order, _, segment = _segments(true)
    padded = np.concatenate([[idle], order, [idle]])
    forgiven = (true == idle) & (
        (predicted == padded[segment]) | (predicted == padded[segment + 2])
    )
    tally = Tally.of(confusion_of(true, np.where(forgiven, idle, predicted), classes))
    return float(mean_where(tally.f1, (tally.true > 0) & (np.arange(classes) != idle)))


def score_steps(truths: Sequence[SceneGraphs], predictions: Sequence[SceneGraphs]) -> Scores:
    """Each prediction has its truth's frame numbers."""
    videos = [
        (truth.name, truth.steps[known], prediction.steps[known])
        for truth, prediction in paired(truths, predictions)
        if (known := truth.steps != UNDETERMINED).any()
    ]
    if not videos:
        raise CatsgError("the truth has no step labels")
    vocabulary = truths[0].vocabulary
    classes, idle = len(vocabulary.steps), vocabulary.role("step", vocabulary.roles.idle_step)
    confusion = np.stack([confusion_of(true, said, classes) for _, true, said in videos])
    frames = Tally.of(confusion)
    segments = Tally(*np.stack([segment_counts(true, said) for _, true, said in videos], 1))
    by_video = {
        "video_accuracy": frames.accuracy,
        "video_f1": mean_where(frames.f1, frames.true > 0),
        "video_jaccard": mean_where(frames.iou, frames.true > 0),
        "edit": np.array([edit_score(true, said) for _, true, said in videos]),
    }
    if idle is not None:
        scores = [cataracts_2020(true, said, idle, classes) for _, true, said in videos]
        by_video["cataracts_2020"] = np.array(scores)

    def figures(draws: Array) -> dict[str, Array]:
        pooled, matched = frames.pooled(draws), segments.pooled(draws).f1
        return {
            "accuracy": pooled.accuracy,
            "macro_f1": pooled.macro_f1,
            "jaccard": mean_where(pooled.iou, pooled.occurs),
            **{name: mean_of_videos(draws, values) for name, values in by_video.items()},
            **{f"segmental_f1_{least}": matched[:, n] for n, least in enumerate(OVERLAPS)},
        }

    results = over_videos(figures, [name for name, _, _ in videos])
    if len(videos) > 1:
        for name in ("video_accuracy", "video_f1", "video_jaccard"):
            results["figures"][f"{name}_std"] = float(100 * by_video[name].std(ddof=1))
    return Scores(
        protocol=PROTOCOL,
        **results,
        per_class=frames.per_class(vocabulary.steps),
        frames=int(confusion.sum()),
        labels=vocabulary.steps,
        confusion=confusion.sum(0).tolist(),
    )
