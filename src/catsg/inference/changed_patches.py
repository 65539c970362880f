"""Which patches of a video's next picture are worth encoding again."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from catsg.inference.cleanup import NEARLY

SHARE = 0.25
"""Of the patches, encoded at every picture: those that changed most since they last were."""
MUST = 0.15
"""A patch that has changed by this share of the picture's brightness is encoded in any case."""
STILL = 0.02
"""If no patch has changed by more, the picture is the same but for noise, and none is encoded."""
CUT = 0.5
"""If this share of the patches must be encoded, all are."""
NEAR_INSTRUMENT = 2.5
PER_PICTURE = 0.004
"""Urgency that a patch gains by waiting, so that none stays stale for long."""
_SIDE = 8


class ChangedPatches:
    def __init__(self, grid: tuple[int, int]) -> None:
        self.grid = grid
        count = grid[0] * grid[1]
        self.encoded = np.full((count, _SIDE * _SIDE * 3), 1e4, np.float32)
        self.waited = np.zeros(count)
        self.attention = np.ones(count)

    def choose(self, picture: NDArray[np.uint8]) -> NDArray[np.intp]:
        rows, columns = self.grid
        small = cv2.resize(cv2.blur(picture, (2, 2)), (columns * _SIDE, rows * _SIDE))
        tiles = small.reshape(rows, _SIDE, columns, -1).swapaxes(1, 2)
        patches = tiles.reshape(rows * columns, -1).astype(np.float32)
        moved = patches - self.encoded
        change = np.sqrt(np.einsum("ij,ij->i", moved, moved) / moved.shape[1]) / (
            patches.mean() + 8
        )
        if change.max() < STILL:
            return np.empty(0, np.intp)
        cut = (change > MUST).mean() > CUT
        change *= self.attention
        count = len(change) if cut else max(int((change > MUST).sum()), round(SHARE * len(change)))
        urgency = change + PER_PICTURE * self.waited + 1e3 * (change > MUST)
        chosen = np.sort(np.argsort(-urgency, kind="stable")[:count])
        self.encoded[chosen] = patches[chosen]
        self.waited += 1
        self.waited[chosen] = 0
        return chosen

    def watch(self, instrument_layer: NDArray[Any]) -> None:
        """Give more weight to changes where the last picture had an instrument."""
        near = cv2.compare(instrument_layer, NEARLY, cv2.CMP_GE)
        near = cv2.dilate(near, np.ones((7, 7), np.uint8))
        share = cv2.resize(near, self.grid[::-1], interpolation=cv2.INTER_AREA)
        self.attention = np.where(share.ravel() > 0, NEAR_INSTRUMENT, 1)
