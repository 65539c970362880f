"""The exported `fast` segmenter, under the `Segmenter` contract."""

import os
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from catsg.graph.scene_graphs import Floats
from catsg.inference.changed_patches import ChangedPatches
from catsg.inference.cleanup import MaskBuilder
from catsg.inference.contracts import Segmentation
from catsg.inference.model_folder import Model
from catsg.inference.runtime import open_network

Memory = dict[str, Floats]


class FastSegmenter:
    clip_frames = 1

    def __init__(self, model: Model, threads: int | None = None) -> None:
        part = model.parts["segmenter"]
        self.size: tuple[int, int] = tuple(part.config["size"])
        self.grid: tuple[int, int] = tuple(part.config["grid"])
        # The other half of the cores decode the video.
        threads = threads or min(4, max(1, (os.cpu_count() or 1) // 2))
        self.network = open_network(model.read("segmenter", "network.onnx"), threads, gpu=True)
        self.builder = MaskBuilder(model.vocabulary, self.size, part.unseen)
        self.blank = {i.name: np.zeros(i.shape, np.float32) for i in self.network.get_inputs()[2:]}

    def run(
        self,
        picture: NDArray[np.uint8],
        patches: NDArray[np.intp] | None = None,
        memory: Memory | None = None,
    ) -> tuple[list[Any], Memory]:
        """The network's four outputs for one picture, before any clean-up, and its new memory."""
        patches = np.arange(self.grid[0] * self.grid[1]) if patches is None else patches
        planes = np.stack(cv2.split(picture))[None]
        inputs = {"picture": planes, "chosen": np.append(0, patches + 1).astype(np.int64)}
        outputs = self.network.run(None, inputs | (memory or self.blank))
        return [output[0] for output in outputs[:4]], dict(
            zip(self.blank, outputs[4:], strict=True)
        )

    def _finish(self, outputs: list[Any]) -> Segmentation:
        return Segmentation(*self.builder.build(*outputs[:3]), outputs[3])

    def __call__(self, clip: NDArray[np.uint8]) -> Segmentation:
        return self._finish(self.run(clip[-1])[0])

    def follow(self) -> Callable[[NDArray[np.uint8]], Segmentation]:
        changes, memory = ChangedPatches(self.grid), self.blank
        found: Segmentation

        def segment(clip: NDArray[np.uint8]) -> Segmentation:
            nonlocal memory, found
            if len(patches := changes.choose(clip[-1])):
                outputs, memory = self.run(clip[-1], patches, memory)
                changes.watch(outputs[0][-1])
                found = self._finish(outputs)
            return found

        return segment


def load(model: Model) -> FastSegmenter:
    return FastSegmenter(model)
