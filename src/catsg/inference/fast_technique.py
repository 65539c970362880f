"""The `fast` technique model: logistic regression on one row of features for each surgery."""

import msgspec
import numpy as np

from catsg.graph.scene_graphs import Floats, SceneGraphs
from catsg.inference.model_folder import Model
from catsg.inference.technique_features import Array, TechniqueFeatures, technique_records


def standardised(rows: Array, centre: Array, spread: Array) -> Array:
    """What could not be measured counts as usual, and no single oddity decides."""
    return np.nan_to_num((rows - centre) / spread).clip(-3, 3)


class FastTechnique(msgspec.Struct, frozen=True):
    features: TechniqueFeatures
    centre: list[float]
    spread: list[float]
    weights: list[list[float]]
    """(techniques, features)"""
    biases: list[float]

    def __call__(self, graphs: SceneGraphs) -> Floats | None:
        step = technique_records(graphs)
        if not len(step):
            return None
        row = standardised(self.features.read(step), np.array(self.centre), np.array(self.spread))
        logits = np.array(self.weights) @ row + self.biases
        odds = np.exp(logits - logits.max())
        return (odds / odds.sum()).astype(np.float32)


def load(model: Model) -> FastTechnique:
    return msgspec.json.decode(model.read("technique", "regression.json"), type=FastTechnique)
