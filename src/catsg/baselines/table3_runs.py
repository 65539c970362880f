"""Training and scoring the models of Table 3."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from transformers import AutoConfig

from catsg.baselines.lora import ModelUnavailable, pretrained
from catsg.baselines.oracle import Oracle, OracleSettings
from catsg.baselines.oracle_text import question, triplets_of, write_answer
from catsg.baselines.reproduction import Figures, MissingInput, Request, Split
from catsg.baselines.tiny_llava import write_tiny_llava
from catsg.formats.dataset import Surgery
from catsg.formats.pairing import check_pairing
from catsg.graph.scene_graphs import SceneGraphs, relation_rows
from catsg.inference.model_folder import Model
from catsg.metrics.masks import MaskConfusion
from catsg.metrics.relations import score_relations
from catsg.terminal import say
from catsg.training.labelled_frames import clips, spread
from catsg.training.loop import Hardware
from catsg.training.relation_examples import SegmenterOutputs, has_footage
from catsg.training.relation_fitting import PRESETS, NothingToLearn, fit_relations, predictions
from catsg.training.segmenter import SegmenterRecipe, train_segmenter
from catsg.video.reading import fingerprint


@dataclass(frozen=True)
class Scale:
    """How large the models are and how long they train. None is the preset's own length."""

    tiny: bool = False
    segmenter_steps: int | None = None
    chunks: int = 18
    """Of each video, for the paper's segmenter."""
    fast_steps: int | None = None
    relation_steps: int | None = None
    oracle: OracleSettings = field(default_factory=OracleSettings)
    """Without a name, a random model is made."""
    temporal_steps: int | None = None
    """ORacleSVT's, if not as many as ORacleSV's."""
    sample: int | None = None
    """Test frames to score; None for all."""


class Runs:
    """Trains what the rows need, once for all of them, and scores it on test."""

    def __init__(self, request: Request, scale: Scale) -> None:
        self.request, self.scale, self.vocabulary = request, scale, request.dataset.vocabulary
        self.hardware = Hardware(request.options.device)
        backbone = request.options.backbone
        self.backbone = fingerprint([backbone]) if backbone else None

    def _splits(self, masks: bool) -> list[Split]:
        splits = self.request.splits
        surgeries = [surgery for group in splits[0] for surgery in group]
        if lacking := [surgery.name for surgery in surgeries if not has_footage(surgery)]:
            raise MissingInput(
                f"{len(lacking)} of {len(surgeries)} surgeries, such as {lacking[0]}, have no "
                "video. Join the labels with their videos by: catsg data prepare"
            )
        if masks and not all(any(s.masks for s in split.train) for split in splits):
            raise MissingInput(
                "the training videos have no masks. Make them by: catsg data prepare"
            )
        for surgery in surgeries:
            check_pairing(surgery)
        return splits

    def _sampled(self, items: Sequence[int]) -> list[int]:
        """One test surgery's share of `--sample`, evenly spaced and without its two ends."""
        if not (sample := self.scale.sample):
            return list(items)
        share = max(1, sample // len(self.request.tested))
        return list(items) if share >= len(items) - 1 else spread(items, share + 2)[1:-1]

    def _scored(self, graphs: SceneGraphs) -> NDArray[np.intp]:
        return np.array(self._sampled(range(len(graphs))))

    def score(self, truths: Sequence[SceneGraphs], predicted: Sequence[SceneGraphs]) -> Figures:
        return _figures(*([g[self._scored(g)] for g in side] for side in (truths, predicted)))

    def _segmenter(self, preset: str, split: Split, seed: int) -> Model:
        backbone = self.request.options.backbone if preset == "paper" else None
        steps = self.scale.segmenter_steps if preset == "paper" else self.scale.fast_steps
        preset += "-tiny" * self.scale.tiny
        recipe = SegmenterRecipe(preset, steps, seed, backbone=backbone, chunks=self.scale.chunks)
        folder = self.request.place(recipe, backbone and self.backbone, _names(split.train))
        if (folder / "manifest.json").is_file():
            return Model(folder)
        return train_segmenter(split.train, [], self.vocabulary, folder, recipe, self.hardware)

    def masks(self, preset: str, seed: int) -> Figures:
        splits, confusion = self._splits(masks=True), MaskConfusion(self.vocabulary)
        if not any(surgery.masks for surgery in self.request.tested):
            raise MissingInput("the test videos have no masks. Make them by: catsg data prepare")
        for split in splits:
            segmenter = self._segmenter(preset, split, seed).load("segmenter")
            for surgery in split.test:
                keys = self._sampled(sorted(surgery.masks))
                for key, clip in clips(surgery, keys, segmenter.size, segmenter.clip_frames):
                    confusion.add(surgery.masks[key], segmenter(clip).mask, surgery.name)
        return {"miou": confusion.scores()["miou"]}

    def relations(self, preset: str, seed: int) -> Figures:
        method = PRESETS[preset]
        method = dataclasses.replace(method, steps=self.scale.relation_steps or method.steps)
        truths, predicted, heads = [], [], 0
        for split in self._splits(masks=True):
            if not any(len(surgery.graphs().semantic) for surgery in split.train):
                raise MissingInput(
                    "the training surgeries have no semantic relations. Join their labels with the "
                    "videos by: catsg data prepare"
                )
            model = self._segmenter("fast" if preset == "fast" else "paper", split, seed)
            outputs = SegmenterOutputs(model, self.request.work / "segmented")
            train, val = (
                [outputs.example(s, method.chunks) for s in group if len(s.graphs().semantic)]
                for group in (split.train, split.val if method.tuned else [])
            )
            work = self.request.place(method, model.digest)
            test = [outputs.example(surgery) for surgery in split.test]
            truths += [example.truth for example in test]
            try:
                head = fit_relations(
                    train, val, method, seed=seed, hardware=self.hardware, work=work
                ).head
            except NothingToLearn:
                # A segmenter this poor is a result, and must not cost the table its other rows.
                say(f"{preset}: its segmenter finds no labelled pair, so it gives only Close to")
                predicted += [example.predicted(relation_rows()) for example in test]
            else:
                predicted, heads = predicted + predictions(head, test), heads + 1
        return {**self.score(truths, predicted), "trained_heads": heads}

    def _image_model(self, train: Sequence[Surgery]) -> str:
        if name := self.scale.oracle.name:
            try:
                pretrained(AutoConfig, name)
            except ModelUnavailable as error:
                raise MissingInput(f"{error}. --image-model NAME takes another") from error
            return name
        folder = self.request.place("tiny image model", _names(train))
        answers = [write_answer(t, self.vocabulary) for t in triplets_of(train[0].graphs())]
        write_tiny_llava(folder, [question(self.vocabulary), *answers])
        return str(folder)

    def oracle(self, temporal: bool, seed: int) -> Figures:
        truths, predicted, counts = [], [], Counter[str]()
        for split in self._splits(masks=False):
            settings = dataclasses.replace(self.scale.oracle, name=self._image_model(split.train))
            oracle = Oracle(settings, self.vocabulary, seed, self.hardware)
            for stage in (False, True)[: 1 + temporal]:
                work = self.request.place(self.scale.oracle, stage, seed, _names(split.train))
                steps = self.scale.temporal_steps if stage else None
                oracle.fit(split.train, split.val, stage, work, steps)
            records = [self._scored(surgery.graphs()) for surgery in split.test]
            graphs, parsed = oracle.predict(split.test, records)
            truths += [s.graphs()[chosen] for s, chosen in zip(split.test, records, strict=True)]
            predicted += graphs
            counts += parsed
        parsing = ("answers", "closed", "with_triplets", "items", "dropped")
        return {**_figures(truths, predicted), **{name: counts[name] for name in parsing}}


def _names(surgeries: Sequence[Surgery]) -> list[str]:
    return [surgery.name for surgery in surgeries]


def _figures(truths: Sequence[SceneGraphs], predicted: Sequence[SceneGraphs]) -> Figures:
    strict, lenient = (score_relations(truths, predicted, name) for name in ("strict", "oracle"))
    return {
        **{f"f1 {name}": scores["f1"] for name, scores in strict.per_class.items()},
        **{key: strict[key] for key in ("micro_f1", "macro_f1")},
        **{f"oracle_{key}": lenient[key] for key in ("micro_f1", "macro_f1")},
    }
