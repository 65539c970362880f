"""Floors that need no network: the commonest label, overall or for each set of instruments."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs


def majority(labels: Sequence[NDArray[np.int16]]) -> int:
    pooled = np.concatenate(labels)
    return int(np.bincount(pooled[pooled != UNDETERMINED]).argmax())


def _instrument_sets(graphs: SceneGraphs) -> list[bytes]:
    packed = np.packbits(graphs.present & graphs.vocabulary.is_instrument, axis=1)
    return [row.tobytes() for row in packed]


class StepLookup:
    """The step most often seen with a record's instruments; for a new set, the commonest step."""

    def __init__(self, surgeries: Sequence[SceneGraphs]) -> None:
        seen: defaultdict[bytes, Counter[int]] = defaultdict(Counter)
        for graphs in surgeries:
            for instruments, step in zip(
                _instrument_sets(graphs), graphs.steps.tolist(), strict=True
            ):
                if step != UNDETERMINED:
                    seen[instruments][step] += 1
        self._steps = {key: counts.most_common(1)[0][0] for key, counts in seen.items()}
        self._otherwise = majority([graphs.steps for graphs in surgeries])

    def __call__(self, graphs: SceneGraphs) -> NDArray[np.int16]:
        sets = _instrument_sets(graphs)
        return np.array([self._steps.get(key, self._otherwise) for key in sets], np.int16)
