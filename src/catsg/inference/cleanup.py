"""From the `fast` network's scores to a mask with one eye, whole instruments and no specks."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from catsg.graph.outlines import Mask
from catsg.graph.scene_graphs import Floats
from catsg.graph.vocabulary import NO_OBJECT, Vocabulary

BEST = 255
"""In `layers`, the value of a pixel's most likely layer. Each 12 below is one logit behind."""
NEARLY = BEST - 24
EYE_PRESENCE = 0.7
SMALLEST_EYE = 0.01
ANATOMY_PRESENCE = 0.15
SMALLEST_INSTRUMENT = 1.2e-3
SECOND_SHARE = 0.15
SECOND_PRESENCE = 0.75
OUTLYING_PRESENCE = 0.5
"""Away from the eye lie the speculum and wet folds of tape, which shine like instruments."""

_AROUND = np.ones((5, 5), np.uint8)


def best_layer(layers: NDArray[np.uint8], size: tuple[int, int]) -> Mask:
    """Each pixel's layer, decided after enlarging so that outlines fall between coarse pixels."""
    mask, highest = np.zeros((2, *size), np.uint8)
    for index, layer in enumerate(layers):
        if layer.max() >= NEARLY:
            large = cv2.resize(layer, size[::-1])
            cv2.max(mask, cv2.compare(large, highest, cv2.CMP_GT) & index, mask)
            cv2.max(highest, large, highest)
    return mask


class MaskBuilder:
    def __init__(
        self, vocabulary: Vocabulary, size: tuple[int, int], unseen: Sequence[str]
    ) -> None:
        self.size, self.anatomy = size, len(vocabulary.anatomy)
        self.pupil = vocabulary.ids("object", (vocabulary.roles.pupil,))
        self.limbus = vocabulary.ids("object", vocabulary.roles.limbus)
        self.known = np.array([name not in unseen for name in vocabulary.objects], np.float32)

    def build(
        self, layers: NDArray[np.uint8], names: Floats, presence: Floats
    ) -> tuple[Mask, Floats]:
        """`layers`: (anatomy + 1, h, w), changed in place. `names`: (h / 4, w / 4, instruments)."""
        scores = presence * self.known
        layers[: self.anatomy][scores[: self.anatomy] < ANATOMY_PRESENCE] = 0
        for parts in (self.limbus, self.pupil):
            self._keep_largest(layers, parts)
        if self.limbus and not self._shows_eye(layers, scores):
            return np.full(self.size, NO_OBJECT, np.uint8), scores
        named = self._name_instruments(layers, names, scores)
        mask = best_layer(layers, self.size)
        named = cv2.resize(named, self.size[::-1], interpolation=cv2.INTER_NEAREST)
        cv2.copyTo(named, (mask == self.anatomy).view(np.uint8), mask)
        return mask, scores

    def _shows_eye(self, layers: NDArray[np.uint8], scores: Floats) -> bool:
        areas = np.array([np.count_nonzero(layers[part] == BEST) for part in self.limbus])
        large_enough = (
            areas.sum() > SMALLEST_EYE * layers[0].size and areas.min() > 0.02 * areas.sum()
        )
        return bool(large_enough and scores[self.limbus].max() >= EYE_PRESENCE)

    @staticmethod
    def _keep_largest(layers: NDArray[np.uint8], parts: list[int]) -> None:
        """Leave `parts` in one place only. An instrument that lies across does not divide them."""
        if not parts:
            return
        inside = layers[parts].max(0) == BEST
        count, regions = cv2.connectedComponents((inside | (layers[-1] >= NEARLY)).view(np.uint8))
        if count > 2:
            largest = np.bincount(regions[inside], minlength=2).argmax()
            layers[parts] *= cv2.dilate((regions == largest).view(np.uint8), _AROUND)

    def _name_instruments(self, layers: NDArray[np.uint8], names: Floats, scores: Floats) -> Mask:
        """Name each connected region as a whole, wipe specks from `layers`, correct `scores`."""
        layer = layers[-1]
        # Faint stretches join a shaft's pieces, though they do not become part of the mask.
        count, regions = cv2.connectedComponents((layer >= NEARLY).view(np.uint8))
        y, x = np.divmod(np.flatnonzero(regions > 0), layer.shape[1])
        region, sure = regions[y, x], layer[y, x] == BEST
        eye = layers[self.limbus or slice(None)].max(0)
        near_eye = cv2.dilate(eye, _AROUND, iterations=2)[y, x] == BEST
        sizes = np.bincount(region[sure], minlength=count)
        named = np.zeros_like(layer)
        presence = scores[self.anatomy :].copy()
        scores[self.anatomy :] = 0
        for index in np.flatnonzero(sizes >= SMALLEST_INSTRUMENT * layer.size):
            own = region == index
            votes = names[y[own] // 4, x[own] // 4] * self.known[self.anatomy :]
            chosen, choice = self._choose(votes, presence)
            if presence[chosen].max() < OUTLYING_PRESENCE and not near_eye[own].any():
                continue
            named[y[own], x[own]] = self.anatomy + chosen[choice]
            for rank, instrument in enumerate(chosen):
                agreement = votes[choice == rank, instrument].mean() if rank in choice else 0
                at = self.anatomy + instrument
                scores[at] = max(scores[at], np.sqrt(agreement * presence[instrument]))
        named = np.where(named > 0, named, cv2.dilate(named, _AROUND))
        layer *= named > 0
        return named

    @staticmethod
    def _choose(votes: Floats, presence: Floats) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """A region's instruments, and which of them each pixel is.

        It is one instrument, unless the queries too are sure of another that has a real share.
        """
        share = votes.mean(0)
        first = (share * presence).argmax()
        several = (share > SECOND_SHARE) & (presence > SECOND_PRESENCE)
        several[first] = True
        chosen = np.flatnonzero(several)
        return chosen, votes[:, chosen].argmax(1)
