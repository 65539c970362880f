"""IoU of masks from one confusion matrix, under several groupings of the objects."""

from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np

from catsg.errors import CatsgError
from catsg.graph.cataract import CATSG
from catsg.graph.outlines import Mask
from catsg.graph.vocabulary import Vocabulary
from catsg.metrics.scores import Array, Scores, Tally, mean_where, over_videos

Grouping = dict[str, tuple[int, ...]]
"""Class name to the object ids in it. Pixels whose true object is in no class are ignored."""

_EXACT_PIXELS = 1 << 24


def groupings(vocabulary: Vocabulary) -> dict[str, Grouping]:
    """`all` for any vocabulary; for CAT-SG's also CaDIS's `cadis8` and `cadis17`."""

    def alone(*ids: int) -> Grouping:
        return {vocabulary.objects[n]: (n,) for n in ids}

    found = {"all": alone(*range(len(vocabulary.objects)))}
    if vocabulary.objects == CATSG.objects:
        anatomy = alone(*range(len(CATSG.anatomy)))
        found["cadis8"] = anatomy | {"Instrument": tuple(CATSG.ids("object", CATSG.instruments))}
        merged: Grouping = {"Cannula": (7, 8, 10, 21), "Tissue Forceps": (11, 25)}
        found["cadis17"] = anatomy | merged | alone(9, *range(12, 19))
    return found


class _Video(NamedTuple):
    confusion: Array
    shown: list[Array]
    """For each frame, which objects its truth has."""


class MaskConfusion:
    """Add frames one at a time, then ask for the scores under any grouping."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        count = len(vocabulary.objects)
        self._videos: dict[str, _Video] = defaultdict(
            lambda: _Video(np.zeros((count, count + 1), np.int64), [])
        )

    def add(self, truth: Mask, prediction: Mask, video: str = "") -> None:
        """A prediction of another size is brought to the truth's. Unlabelled truth is ignored."""
        if prediction.shape != truth.shape:
            size = truth.shape[::-1]
            prediction = cv2.resize(prediction, size, interpolation=cv2.INTER_NEAREST_EXACT)
        count, entry = len(self.vocabulary.objects), self._videos[video]
        cells = np.zeros((count, 256), np.int64)
        # calcHist answers in float32, which counts exactly only so far.
        band = max(_EXACT_PIXELS // truth.shape[1], 1)
        for top in range(0, len(truth), band):
            pair = [truth[top : top + band], prediction[top : top + band]]
            cells += cv2.calcHist(pair, [0, 1], None, [count, 256], [0, count, 0, 256]).astype(int)
        entry.confusion[:, :-1] += cells[:, :count]
        entry.confusion[:, -1] += cells[:, count:].sum(1)
        entry.shown.append(cells.sum(1) > 0)

    def scores(self, grouping: str = "all") -> Scores:
        known = groupings(self.vocabulary)
        if grouping not in known:
            raise CatsgError(
                f"unknown grouping {grouping!r}; these objects have {', '.join(known)}"
            )
        if not self._videos:
            raise CatsgError("there are no masks to score")
        classes = known[grouping]
        columns = np.zeros((len(self.vocabulary.objects) + 1, len(classes) + 1), np.int64)
        for column, members in enumerate(classes.values()):
            columns[members, column] = 1
        columns[:, -1] = ~columns.any(1)
        rows = columns[:-1, :-1].copy()
        if grouping == "cadis8":
            # Any instrument is a right answer, but only those of the 17 classes are asked about.
            asked = [member for members in known["cadis17"].values() for member in members]
            rows[~np.isin(range(len(rows)), asked)] = 0
        confusion = (
            rows.T @ np.stack([video.confusion for video in self._videos.values()]) @ columns
        )
        shown = np.array([frame for video in self._videos.values() for frame in video.shown])
        frames = dict(zip(classes, (shown @ rows > 0).sum(0).tolist(), strict=True))
        tally = Tally.of(confusion)

        def figures(draws: Array) -> dict[str, Array]:
            pooled = tally.pooled(draws)
            miou = mean_where(pooled.iou, pooled.true > 0)
            return {"miou": miou, "pixel_accuracy": pooled.accuracy}

        per_class = tally.per_class(list(classes))
        return Scores(
            protocol=f"{grouping} ({len(classes)} classes): one confusion matrix over all frames "
            f"at the labels' size; mean over the {np.count_nonzero(tally.true.sum(0))} classes in "
            "the truth; pixels of no class in the truth are ignored",
            **over_videos(figures, list(self._videos)),
            per_class={name: row | {"frames": frames[name]} for name, row in per_class.items()},
            frames=len(shown),
            labels=tuple(classes),
            confusion=confusion.sum(0).tolist(),
        )
