"""`catsg train segmenter`: the split, the checks and the score that every preset shares."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from catsg.errors import CatsgError
from catsg.formats.dataset import Surgery
from catsg.formats.pairing import check_pairing
from catsg.graph.enlarging import resize_mask
from catsg.graph.vocabulary import Vocabulary
from catsg.inference.contracts import Segmenter
from catsg.inference.model_folder import Model, Part, save_part
from catsg.metrics.masks import MaskConfusion, groupings
from catsg.training.fast_segmenter import train_fast_segmenter
from catsg.training.labelled_frames import clips, labelled_pictures, spread
from catsg.training.loop import Hardware

PRESETS = ("fast", "fast-tiny", "paper", "paper-tiny")
VALIDATION_FRAMES = 600


@dataclass(frozen=True)
class SegmenterRecipe:
    preset: str = "fast"
    steps: int | None = None
    seed: int = 0
    rate: float | None = None
    distinct_views: int | None = None
    backbone: Path | None = None
    chunks: int = 18


def score_segmenter(
    segmenter: Segmenter, surgeries: Sequence[Surgery], vocabulary: Vocabulary, frames: int
) -> dict[str, float]:
    """mIoU under each grouping, on about `frames` frames shared among the surgeries."""
    confusion = MaskConfusion(vocabulary)
    for surgery in surgeries:
        keys = spread(surgery.masks, max(1, frames // len(surgeries)))
        for key, clip in clips(surgery, keys, segmenter.size, segmenter.clip_frames):
            truth = surgery.masks[key]
            confusion.add(truth, resize_mask(segmenter(clip).mask, truth.shape), surgery.name)
    return {
        f"miou_{name}": round(confusion.scores(name)["miou"], 2) for name in groupings(vocabulary)
    }


def train_segmenter(
    train: Sequence[Surgery],
    validation: Sequence[Surgery],
    vocabulary: Vocabulary,
    output: Path,
    recipe: SegmenterRecipe,
    hardware: Hardware | None = None,
    start: Model | None = None,
) -> Model:
    """Train, save into `output`, and score on `validation`, which nothing is chosen on."""
    if recipe.preset not in PRESETS:
        raise CatsgError(f"unknown preset {recipe.preset!r}; there are {', '.join(PRESETS)}")
    train, validation = ([s for s in group if s.masks] for group in (train, validation))
    if not train:
        raise CatsgError("the training data has no masks; make them with: catsg data prepare")
    for model in (start, Model(output) if (output / "manifest.json").exists() else None):
        if model:
            model.vocabulary.require_same(vocabulary)
    for surgery in (*train, *validation):
        check_pairing(surgery)
    work = output / "segmenter-checkpoints"
    work.mkdir(parents=True, exist_ok=True)
    part, files = _fit(train, vocabulary, recipe, hardware or Hardware(), work, start)

    inherited = start.parts["segmenter"] if start and "segmenter" in start.parts else None
    seen = {surgery.identity for surgery in train} | set(inherited.trained_on if inherited else ())
    part = msgspec.structs.replace(part, trained_on=tuple(sorted(seen)))
    if inherited:
        part.recipe["from"] = inherited.recipe
    model = save_part(output, "segmenter", part, files, vocabulary, start)
    shutil.rmtree(work)
    if unseen := [surgery for surgery in validation if surgery.identity not in seen]:
        scores = score_segmenter(model.load("segmenter"), unseen, vocabulary, VALIDATION_FRAMES)
        part.recipe["validated_on"] = [surgery.identity for surgery in unseen]
        model = save_part(
            output, "segmenter", msgspec.structs.replace(part, scores=scores), files, vocabulary
        )
    return model


def _fit(
    train: list[Surgery],
    vocabulary: Vocabulary,
    recipe: SegmenterRecipe,
    hardware: Hardware,
    work: Path,
    start: Model | None,
) -> tuple[Part, dict[str, bytes]]:
    shared: dict[str, Any] = dict(
        steps=recipe.steps, seed=recipe.seed, hardware=hardware, work=work, start=start
    )
    shared |= {"tiny": recipe.preset.endswith("tiny"), "rate": recipe.rate}
    if recipe.preset.startswith("fast"):
        pictures = labelled_pictures(train)
        return train_fast_segmenter(
            pictures, vocabulary, distinct_views=recipe.distinct_views, **shared
        )
    from catsg.training.paper_segmenter import train_paper_segmenter

    return train_paper_segmenter(
        train, vocabulary, backbone=recipe.backbone, chunks=recipe.chunks, **shared
    )
