"""Truth and prediction side by side, by frame number, whatever their rates."""

from typing import NamedTuple

import numpy as np

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.timebase import HOLD_S

TOLERATED = 0.01
"""So much of the truth may lack a prediction, as where a video's last frames do not decode."""


class Match(NamedTuple):
    truth: SceneGraphs
    prediction: SceneGraphs
    """With the frame numbers of `truth`."""
    held: int
    """True frames answered by an earlier predicted frame."""
    missing: int
    """True frames without a prediction, which `truth` no longer has."""
    unused: int
    """Predicted frames that answer no true frame."""


def require_coverage(missing: int, total: int, partial: bool) -> None:
    if missing == total:
        raise CatsgError("truth and prediction have no frame numbers in common")
    if missing > max(TOLERATED * total, 1) and not partial:
        raise CatsgError(
            f"the prediction lacks {missing} of the {total} true frames. "
            "To score only the others, give --partial"
        )


def match_frames(truth: SceneGraphs, prediction: SceneGraphs, partial: bool = False) -> Match:
    """Answer each true frame by the prediction with its number or else by the one just before.

    A prediction holds for its usual spacing and, where there are times, for `HOLD_S` at most.
    """
    if not len(prediction) or not len(truth):
        raise CatsgError(f"the {'prediction' if len(truth) else 'truth'} has no records")
    spacing = np.diff(prediction.frames)
    usual = float(np.median(spacing)) if len(spacing) else 1.0
    # At 29.19 fps, samples are 5 or 6 frames apart.
    reach = usual + 1 if usual > 1 else 1
    timed = truth if truth.times is not None else prediction
    if timed.times is not None and np.ptp(timed.times) > 0:
        reach = min(reach, HOLD_S * np.ptp(timed.frames) / np.ptp(timed.times) + 1)
    answer = np.searchsorted(prediction.frames, truth.frames, side="right") - 1
    age = truth.frames - prediction.frames[answer]
    covered = (answer >= 0) & (age < reach)
    missing = int((~covered).sum())
    require_coverage(missing, len(truth), partial)
    kept, answer = truth[covered] if missing else truth, answer[covered]
    return Match(
        kept,
        prediction[answer].replace(frames=kept.frames, times=kept.times),
        held=int((age[covered] > 0).sum()),
        missing=missing,
        unused=len(prediction) - int(np.count_nonzero(np.bincount(answer))),
    )
