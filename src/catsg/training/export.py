"""From a trained network to the files of a model folder."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import safetensors.torch
import torch
from torch import Tensor, nn


def to_onnx(
    network: nn.Module, example: dict[str, Tensor], outputs: Sequence[str], dynamic: Any = None
) -> onnx.ModelProto:
    """`example` names `forward`'s inputs in order; `dynamic` is torch.export's `dynamic_shapes`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=list(outputs),
            dynamic_shapes=dynamic,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold paths of the machine that trained.
    graph = model.graph
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del item.metadata_props[:]
    del graph.value_info[:]
    return model


def weights_file(network: nn.Module, half: bool = False) -> bytes:
    state = {
        name: value.detach().cpu().contiguous() for name, value in network.state_dict().items()
    }
    if half:
        state = {n: v.half() if v.is_floating_point() else v for n, v in state.items()}
    return safetensors.torch.save(state)
