"""Training the `paper` segmenter on chunks, and running it under the `Segmenter` contract."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import safetensors.torch
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from catsg.errors import CatsgError
from catsg.formats.dataset import Surgery
from catsg.graph.enlarging import resize_mask
from catsg.graph.outlines import Mask
from catsg.graph.vocabulary import NO_OBJECT, Vocabulary
from catsg.inference.contracts import Segmentation
from catsg.inference.model_folder import Model, Part
from catsg.models.paper_segmenter import CLIP_FRAMES, PaperSegmenter, PaperSegmenterConfig
from catsg.models.swin_checkpoint import SwinCheckpoint, describe_keys
from catsg.terminal import say
from catsg.training.devices import has_bfloat16, run_device
from catsg.training.export import weights_file
from catsg.training.labelled_frames import clips
from catsg.training.loop import Hardware, Schedule, fit

KIND = "paper-segmenter"
PUBLISHED = Schedule(steps=30_000, batch_size=1, rate=1e-4, clip=0.01, mixed=True)
TINY = Schedule(steps=2000, batch_size=1, rate=3e-3)


class ChunkSegmenter:
    """With `mixed`, it runs in bfloat16 where the hardware is made for that."""

    clip_frames = CLIP_FRAMES

    def __init__(
        self,
        network: PaperSegmenter,
        vocabulary: Vocabulary,
        unseen: Sequence[str] = (),
        mixed: bool = True,
        device: str = "auto",
    ) -> None:
        self.size, self.device = network.config.size, run_device(device)
        self.network = network.to(self.device).eval()
        self.bfloat16 = mixed and has_bfloat16(device)
        known = [name not in unseen for name in vocabulary.objects]
        self.known = torch.tensor(known, device=self.device)
        self.limbus = vocabulary.ids("object", vocabulary.roles.limbus)

    @torch.inference_mode()
    def __call__(self, clip: NDArray[np.uint8]) -> Segmentation:
        with torch.autocast(self.device, torch.bfloat16, self.bfloat16):
            outputs = self.network.segment(torch.tensor(clip, device=self.device), self.known)
        mask, scores, queries = (output.cpu().numpy() for output in outputs)
        if self.limbus and not np.isin(mask, self.limbus).any():
            mask.fill(NO_OBJECT)
        return Segmentation(mask, scores, queries)


def restore(model: Model) -> PaperSegmenter:
    network = PaperSegmenter(msgspec.convert(model.parts["segmenter"].config, PaperSegmenterConfig))
    network.load_state_dict(safetensors.torch.load(model.read("segmenter", "weights.safetensors")))
    return network


def load(model: Model) -> ChunkSegmenter:
    part = model.parts["segmenter"]
    return ChunkSegmenter(restore(model), model.vocabulary, part.unseen, part.recipe["mixed"])


class Chunk(NamedTuple):
    clip: NDArray[np.uint8]
    mask: Mask
    """Of the last frame."""


def sample_chunks(
    surgery: Surgery, count: int, size: tuple[int, int], rng: Generator
) -> list[Chunk]:
    """One chunk at random from each of `count` equal stretches of the frames that have masks."""
    keys = sorted(surgery.masks)
    chosen = [int(rng.choice(stretch)) for stretch in np.array_split(keys, min(count, len(keys)))]
    found = clips(surgery, chosen, size, CLIP_FRAMES)
    chunks = [Chunk(clip, resize_mask(surgery.masks[key], size)) for key, clip in found]
    return [chunk for chunk in chunks if (chunk.mask != NO_OBJECT).any()]


@dataclasses.dataclass
class _Epochs:
    """Every chunk once per epoch, in a new order."""

    chunks: list[Chunk]
    seed: int

    def __getitem__(self, number: int) -> Chunk:
        epoch, place = divmod(number, len(self.chunks))
        rng = np.random.default_rng([self.seed, epoch])
        return self.chunks[rng.permutation(len(self.chunks))[place]]


def _starting_network(
    objects: int, tiny: bool, backbone: Path | None, start: Model | None
) -> PaperSegmenter:
    if start and backbone:
        raise CatsgError("give --backbone or --from, not both: each sets the backbone's weights")
    if start:
        if "segmenter" not in start.parts or start.parts["segmenter"].kind != KIND:
            raise CatsgError(f"{start.folder}: it has no paper segmenter to start from")
        return restore(start)
    config = PaperSegmenterConfig.tiny(objects) if tiny else PaperSegmenterConfig(objects)
    if not backbone:
        if not tiny:
            say("The backbone starts from random weights; --backbone FILE gives pretrained ones.")
        return PaperSegmenter(config)
    checkpoint = SwinCheckpoint(backbone)
    network = PaperSegmenter(
        config if tiny else msgspec.structs.replace(config, backbone=checkpoint.size)
    )
    if unplaced := checkpoint.load_into(network.backbone):
        say(f"{backbone}: not part of the backbone, and left out: {describe_keys(unplaced)}")
    return network


def train_paper_segmenter(
    train: list[Surgery],
    vocabulary: Vocabulary,
    *,
    tiny: bool = False,
    backbone: Path | None = None,
    chunks: int = 18,
    steps: int | None = None,
    rate: float | None = None,
    seed: int = 0,
    hardware: Hardware | None = None,
    work: Path | None = None,
    start: Model | None = None,
) -> tuple[Part, dict[str, bytes]]:
    usual = TINY if tiny else PUBLISHED
    schedule = dataclasses.replace(
        usual, steps=steps or usual.steps, rate=rate or usual.rate, seed=seed
    )
    torch.manual_seed(seed)
    network = _starting_network(len(vocabulary.objects), tiny, backbone, start)
    rng, size = np.random.default_rng(seed), network.config.size
    sampled = [chunk for surgery in train for chunk in sample_chunks(surgery, chunks, size, rng)]
    if not sampled:
        raise CatsgError("none of the sampled training masks shows an object of the vocabulary")
    areas = np.array([np.bincount(chunk.mask.ravel(), minlength=256) for chunk in sampled])
    starting_weights = sum(weights.sum().item() for weights in network.parameters())
    losses = fit(
        network,
        lambda batch: network.loss(*batch),
        _Epochs(sampled, seed),
        schedule,
        hardware=hardware,
        groups=network.parameter_groups(schedule.rate, pretrained=bool(backbone or start)),
        work=work,
        identity=(network.config, areas.sum(0).tolist(), round(starting_weights)),
        label="Segmenter",
    )
    unseen = [name for n, name in enumerate(vocabulary.objects) if not areas[:, n].any()]
    real = any(surgery.graphs().provenance.get("nodes") != "simulator" for surgery in train)
    if start:
        unseen = [name for name in unseen if name in start.parts["segmenter"].unseen]
        real |= start.parts["segmenter"].source == "model trained on real labels"
    tenths = np.array_split(losses, min(10, len(losses)))
    part = Part(
        kind=KIND,
        source="model trained on real labels" if real else "model trained on simulation",
        config=msgspec.to_builtins(network.config),
        unseen=tuple(unseen),
        recipe={
            "backbone": backbone.name if backbone else None,
            "chunks_per_video": chunks,
            "chunks": len(sampled),
            **dataclasses.asdict(schedule),
            "losses": [round(float(tenth.mean()), 2) for tenth in tenths],
        },
        seed=seed,
    )
    return part, {"weights.safetensors": weights_file(network)}
