"""Relation predictors that run through PyTorch: CatSGG, CatSGG+, and any in training."""

from typing import Any

import msgspec
import safetensors.torch
import torch
from numpy.typing import NDArray

from catsg.graph.scene_graphs import Floats
from catsg.inference.model_folder import Model
from catsg.inference.relation_head import Predictor, RelationConfig, RelationHead
from catsg.models.relation_predictor import RelationPredictor


def as_predictor(network: RelationPredictor) -> Predictor:
    @torch.inference_mode()
    def predict(inputs: dict[str, NDArray[Any]]) -> tuple[Floats, Floats]:
        exists, kinds = network(**{name: torch.from_numpy(a) for name, a in inputs.items()})
        return exists.numpy(), kinds.numpy()

    return predict


def saved_weights(model: Model) -> dict[str, torch.Tensor]:
    return safetensors.torch.load(model.read("relations", "weights.safetensors"))


def load(model: Model) -> RelationHead:
    config = msgspec.convert(model.parts["relations"].config, RelationConfig)
    network = RelationPredictor(config)
    network.load_state_dict(saved_weights(model))
    return RelationHead(config, as_predictor(network.eval()))
