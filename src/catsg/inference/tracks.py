"""An instrument keeps its name for as long as it stays in view."""

import cv2
import numpy as np

from catsg.graph.outlines import Mask
from catsg.graph.scene_graphs import Floats
from catsg.graph.vocabulary import Vocabulary
from catsg.inference.contracts import Segmentation

LONGEST_PAUSE_S = 0.45
"""No instrument can be exchanged for another in the same place within this time."""
MEMORY_S = 2.0
_COARSE = 4
_REACH = np.ones((7, 7), np.uint8)


class InstrumentTracks:
    """Each instrument inherits the votes of the one that lay in its place a moment ago."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.is_instrument = np.zeros(256, bool)
        self.is_instrument[: len(vocabulary.objects)] = vocabulary.is_instrument
        self.tracks: list[tuple[Mask, Floats]] = []
        self.time_s = -np.inf

    def rename(self, found: Segmentation, time_s: float | None) -> Segmentation:
        if time_s is None:
            return found
        elapsed, self.time_s = time_s - self.time_s, time_s
        earlier = self.tracks if elapsed <= LONGEST_PAUSE_S else []
        coarse = found.mask[::_COARSE, ::_COARSE]
        counts = np.bincount(coarse.ravel(), minlength=256)
        own = np.flatnonzero((counts > 0) & self.is_instrument)
        own = own[np.argsort(-counts[own], kind="stable")].tolist()
        names, scores = np.arange(256, dtype=np.uint8), found.scores.copy()
        self.tracks, claimed = [], set()
        for instrument in own:
            where = coarse == instrument
            votes = np.zeros_like(scores)
            overlaps = [place[where].mean() for place, _ in earlier]
            # A track goes to one heir only, and first to the instrument that has its name.
            for index in np.argsort(overlaps)[::-1]:
                name = earlier[index][1].argmax()
                taken = index in claimed or (name != instrument and name in own)
                if overlaps[index] > 0.5 and not taken:
                    votes += earlier[index][1] * np.exp(-elapsed / MEMORY_S)
                    claimed.add(index)
                    break
            votes[instrument] += found.scores[instrument] ** 2 + 1e-3
            names[instrument] = name = votes.argmax()
            if name != instrument:
                scores[name] = found.scores[instrument] * votes[name] / votes.sum()
            self.tracks.append((cv2.dilate(where.view(np.uint8), _REACH), votes))
        if (names[own] == own).all():
            return found
        return found._replace(mask=cv2.LUT(found.mask, names), scores=scores)
