"""Training and export of the `fast` segmenter."""

import dataclasses
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.torch
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor

from catsg.errors import CatsgError
from catsg.graph.vocabulary import Vocabulary
from catsg.inference.model_folder import Model, Part
from catsg.models.fast_segmenter import FastSegmenter, FastSegmenterConfig
from catsg.models.fast_segmenter_loss import fast_segmenter_loss
from catsg.models.patch_updates import PatchUpdates
from catsg.training.export import to_onnx, weights_file
from catsg.training.loop import Hardware, Schedule, fit
from catsg.training.views import LabelledPicture, Views

ENCODER = "facebook/dinov2-small"
TINY: dict[str, Any] = dict(size=(144, 256), grid=(4, 7), width=64, depth=2, frozen_blocks=0)
"""A random encoder that needs no download, for trying things out."""
FROM_ENCODER = Schedule(steps=8000, batch_size=4, rate=2e-3, mixed=True)
FINE_TUNING = Schedule(steps=600, batch_size=4, rate=4e-4, mixed=True)


class _Cycle:
    """The same `count` views again and again, each with its number."""

    def __init__(self, views: Views, count: int) -> None:
        self.views, self.count = views, count

    def __getitem__(self, number: int) -> tuple[object, ...]:
        return number % self.count, *self.views[number % self.count]


def restore(model: Model) -> FastSegmenter:
    part = model.parts.get("segmenter")
    if part is None or part.kind != "fast-segmenter":
        raise CatsgError(f"{model.folder}: it has no fast segmenter to start from")
    network = FastSegmenter(msgspec.convert(part.config, FastSegmenterConfig))
    network.load_state_dict(safetensors.torch.load(model.read("segmenter", "weights.safetensors")))
    return network.eval()


def export(network: FastSegmenter) -> dict[str, bytes]:
    """The encoder's products go to 8 bits. The convolutions are faster left as floats."""
    updating = PatchUpdates(network)
    example = updating.example()
    dynamic = torch.export.ShapesCollection()
    dynamic[example["chosen"]] = {0: torch.export.Dim("tokens")}
    memories = [f"new_{name}" for name in list(example)[2:]]
    exact = to_onnx(
        updating, example, ("layers", "names", "scores", "embeddings", *memories), dynamic
    )
    logging.getLogger().addFilter(lambda record: "pre-processing" not in record.getMessage())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "quantised.onnx")
        quantize_dynamic(
            exact, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
        )
        return {
            "network.onnx": path.read_bytes(),
            "weights.safetensors": weights_file(network, half=True),
        }


def train_fast_segmenter(
    pictures: Sequence[LabelledPicture],
    vocabulary: Vocabulary,
    *,
    tiny: bool = False,
    steps: int | None = None,
    rate: float | None = None,
    distinct_views: int | None = None,
    seed: int = 0,
    hardware: Hardware | None = None,
    work: Path | None = None,
    start: Model | None = None,
) -> tuple[Part, dict[str, bytes]]:
    """With `distinct_views`, views come round again and the frozen blocks run once for each."""
    usual = FINE_TUNING if start else FROM_ENCODER
    schedule = dataclasses.replace(
        usual, steps=steps or usual.steps, rate=rate or usual.rate, seed=seed
    )
    torch.manual_seed(seed)
    if start:
        network = restore(start)
    else:
        counts = len(vocabulary.anatomy), len(vocabulary.instruments)
        network = FastSegmenter(FastSegmenterConfig(*counts, **(TINY if tiny else {})))
        if not tiny:
            network.encoder.load_pretrained(ENCODER)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    views = Views(pictures, vocabulary, network.config.size, seed)
    cache: dict[int, Tensor] = {}

    def frozen_tokens(numbers: list[int], balanced: Tensor) -> Tensor:
        if all(number in cache for number in numbers):
            return torch.stack([cache[number] for number in numbers]).to(balanced)
        tokens = network.frozen_tokens(balanced).bfloat16()
        if distinct_views:
            cache.update(zip(numbers, tokens.cpu(), strict=True))
        return tokens.to(balanced)

    def loss(batch: list[Tensor]) -> Tensor:
        numbers, shown, masks, named = batch
        balanced = network.balance(shown.permute(0, 3, 1, 2))
        logits = network.logits(balanced, frozen_tokens(numbers.tolist(), balanced))
        return fast_segmenter_loss(logits, masks, named)

    fit(
        network,
        loss,
        _Cycle(views, distinct_views or 2**62),
        schedule,
        hardware=hardware,
        groups=network.parameter_groups(schedule.rate),
        work=work,
        identity=(
            [(p.surgery, int(p.mask.sum())) for p in pictures],
            distinct_views,
            start and start.digest,
        ),
        label="Segmenter",
    )
    seen = views.classes[[picture.named for picture in pictures]].any(0)
    unseen = [vocabulary.objects[index] for index in np.flatnonzero(~seen)]
    if start:
        unseen = [name for name in unseen if name in start.parts["segmenter"].unseen]
    real = any(picture.real for picture in pictures)
    part = Part(
        kind="fast-segmenter",
        source="model trained on real labels" if real else "model trained on simulation",
        config=msgspec.to_builtins(network.config),
        unseen=tuple(unseen),
        recipe={
            "encoder": None if tiny else ENCODER,
            "pictures": len(pictures),
            **dataclasses.asdict(schedule),
        },
        seed=seed,
    )
    # The exported network is made from the weights as they are saved, in half precision.
    return part, export(network.half().float().to(memory_format=torch.contiguous_format))
