"""The exported `fast` relation head."""

from functools import partial

import msgspec

from catsg.inference.model_folder import Model
from catsg.inference.relation_head import RelationConfig, RelationHead
from catsg.inference.runtime import open_network


def load(model: Model) -> RelationHead:
    config = msgspec.convert(model.parts["relations"].config, RelationConfig)
    network = open_network(model.read("relations", "network.onnx"))
    return RelationHead(config, partial(network.run, None))
