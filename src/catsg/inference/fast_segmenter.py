"""The exported `fast` segmenter, under the `Segmenter` contract."""

import os

import numpy as np
from numpy.typing import NDArray

from catsg.inference.cleanup import MaskBuilder
from catsg.inference.contracts import Segmentation
from catsg.inference.model_folder import Model
from catsg.inference.runtime import open_network


class FastSegmenter:
    clip_frames = 1

    def __init__(self, model: Model, threads: int | None = None) -> None:
        part = model.parts["segmenter"]
        height, width = part.config["size"]
        self.size = (height, width)
        # The other half of the cores decode the video.
        threads = threads or min(4, max(1, (os.cpu_count() or 1) // 2))
        self.network = open_network(model.read("segmenter", "network.onnx"), threads, gpu=True)
        self.builder = MaskBuilder(model.vocabulary, self.size, part.unseen)

    def __call__(self, clip: NDArray[np.uint8]) -> Segmentation:
        layers, names, presence, queries = self.network.run(None, {"pictures": clip[-1:]})
        mask, scores = self.builder.build(layers[0], names[0], presence[0])
        return Segmentation(mask, scores, queries[0])


def load(model: Model) -> FastSegmenter:
    return FastSegmenter(model)
