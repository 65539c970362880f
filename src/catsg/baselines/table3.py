"""Table 3: scene graphs from video, by ORacle, CatSGG, CatSGG+ and the `fast` preset."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers import AutoConfig

from catsg.baselines.lora import Lora, ModelUnavailable, pretrained
from catsg.baselines.oracle import DEFAULT_IMAGE_MODEL, Oracle, OracleSettings
from catsg.baselines.oracle_text import question, triplets_of, write_answer
from catsg.baselines.reproduction import Figures, MissingInput, Request, Row, Split, Table
from catsg.baselines.tiny_llava import write_tiny_llava
from catsg.errors import CatsgError
from catsg.formats.dataset import Surgery
from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import SceneGraphs
from catsg.inference.model_folder import Model
from catsg.metrics.masks import MaskConfusion
from catsg.metrics.relations import NONE, PROTOCOLS, score_relations
from catsg.training.labelled_frames import clips, spread
from catsg.training.loop import Hardware
from catsg.training.relation_examples import SegmenterOutputs, has_footage
from catsg.training.relation_fitting import predictions
from catsg.training.relations import RelationRecipe, train_relations
from catsg.training.segmenter import SegmenterRecipe, train_segmenter
from catsg.video.reading import fingerprint

QUICK = {"surgeries": 3, "duration_s": 8, "size": (96, 160), "split": True}

_PUBLISHED = {
    "oracle-sv": (67.03, 3.74, 41.76, 1.57, 33.08, 31.06, 39.75, 15.00, 78.83, 72.45, 34.65),
    "oracle-svt": (57.64, 19.82, 35.93, 15.58, 32.99, 14.74, 42.16, 17.10, 74.48, 66.19, 34.49),
    "catsgg": (91.63, 7.52, 45.81, 4.32, 43.09, 49.23, 37.74, 7.26, 92.10, 89.78, 42.08),
    "catsgg+": (91.63, 8.60, 44.90, 0.00, 42.86, 46.04, 39.32, 22.55, 92.08, 89.78, 43.11),
}
_PUBLISHED_MIOU = 92.12


@dataclass(frozen=True)
class Scale:
    """How large the models are and how long they train. None is the preset's own length."""

    tiny: bool = False
    segmenter_steps: int | None = None
    relation_steps: int | None = None
    oracle: OracleSettings = field(default_factory=OracleSettings)
    """Without a name, a random model is made."""


TINY = Scale(True, 120, 30, OracleSettings("", Lora(16, 32, 0), 3e-3, 2, 8, 1, 2))


def _scale(request: Request) -> Scale:
    options = request.options
    scale = TINY if options.quick else Scale()
    name, steps = options.image_model or scale.oracle.name, options.steps or scale.oracle.steps
    return Scale(
        scale.tiny,
        options.steps or scale.segmenter_steps,
        options.steps or scale.relation_steps,
        dataclasses.replace(scale.oracle, name=name, steps=steps),
    )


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
        return splits

    def _sampled(self, items: Sequence[int]) -> list[int]:
        """One test surgery's share of `--sample`, evenly spaced and without its two ends."""
        if not (sample := self.request.options.sample):
            return list(items)
        share = max(1, sample // sum(len(split.test) for split in self.request.splits))
        return list(items) if share >= len(items) - 1 else spread(items, share + 2)[1:-1]

    def _scored(self, graphs: SceneGraphs) -> NDArray[np.intp]:
        return np.array(self._sampled(range(len(graphs))))

    def score(self, truths: Sequence[SceneGraphs], predicted: Sequence[SceneGraphs]) -> Figures:
        return _figures(*([g[self._scored(g)] for g in side] for side in (truths, predicted)))

    def _segmenter(self, preset: str, split: Split, seed: int) -> Model:
        backbone = self.request.options.backbone if preset == "paper" else None
        preset += "-tiny" * self.scale.tiny
        recipe = SegmenterRecipe(preset, self.scale.segmenter_steps, seed, backbone=backbone)
        folder = self.request.place(recipe, backbone and self.backbone, _names(split.train))
        if (folder / "manifest.json").is_file():
            return Model(folder)
        return train_segmenter(split.train, [], self.vocabulary, folder, recipe, self.hardware)

    def masks(self, preset: str, seed: int) -> Figures:
        splits, confusion = self._splits(masks=True), MaskConfusion(self.vocabulary)
        if not any(surgery.masks for split in splits for surgery in split.test):
            raise MissingInput("the test videos have no masks. Make them by: catsg data prepare")
        for split in splits:
            segmenter = self._segmenter(preset, split, seed).load("segmenter")
            for surgery in split.test:
                keys = self._sampled(sorted(surgery.masks))
                for key, clip in clips(surgery, keys, segmenter.size, segmenter.clip_frames):
                    confusion.add(surgery.masks[key], segmenter(clip).mask, surgery.name)
        return {"miou": confusion.scores()["miou"]}

    def relations(self, preset: str, seed: int) -> Figures:
        cache = self.request.work / "segmented"
        recipe = RelationRecipe(preset, self.scale.relation_steps, seed, cache=cache)
        truths, predicted = [], []
        for split in self._splits(masks=True):
            start = self._segmenter("fast" if preset == "fast" else "paper", split, seed)
            folder = self.request.place(preset, recipe.steps, start.digest)
            model = train_relations(
                split.train, split.val, self.vocabulary, folder, recipe, self.hardware, start
            )
            examples = [SegmenterOutputs(model, cache).example(surgery) for surgery in split.test]
            truths += [example.truth for example in examples]
            predicted += predictions(model.load("relations"), examples)
        return self.score(truths, predicted)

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
                oracle.fit(split.train, split.val, stage, work)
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


def _headings(predicates: Sequence[str]) -> dict[str, str]:
    classes = {f"f1 {name}": name for name in (*predicates, NONE)}
    return classes | {"micro_f1": "Micro F1", "macro_f1": "Macro F1"}


def table(request: Request, scale: Scale | None = None) -> Table:
    options, scale = request.options, scale or _scale(request)
    if options.model:
        raise CatsgError(
            "table3 trains its own models. To add yours, analyze with it and give --pred"
        )
    runs = Runs(request, scale)
    frames = f"about {options.sample} evenly spaced" if options.sample else "all"
    protocol = f"{frames} test frames; {PROTOCOLS['strict']}"
    mask_protocol = f"{frames} test masks in one confusion matrix; mean over the classes in them"
    start = options.backbone.name if options.backbone else "random weights (see --backbone)"
    paper = [f"{'a tiny' if scale.tiny else 'the'} backbone starts from {start}, not Watch&Learn's"]
    heads = [*paper, "instrument names are steadied over time, as in catsg analyze"]
    pooled = "the eight pooled queries each come from the chunk that ends at their frame"
    tuning = ["only the language model is tuned; the vision encoder and projector stay frozen"]
    if scale.oracle.name != DEFAULT_IMAGE_MODEL:
        tuning += [f"{scale.oracle.name or 'a tiny random model'} stands in for LLaVA-1.5-7B"]
    memory = [*tuning, "the memory sees only the sampled frames"] if options.sample else tuning
    ours = ["not in the paper: this is catsg's own preset, trained on the same split"]

    def row(key: str, name: str, run: Any, departures: list[str], masks: bool = False) -> Row:
        published = dict(zip(_headings(CATSG.predicates), _PUBLISHED.get(key, ()), strict=False))
        own = scale.oracle if key.startswith("oracle") else (scale.segmenter_steps, runs.backbone)
        return Row(
            key=key,
            name=name,
            run=run,
            protocol=mask_protocol if masks else protocol,
            departures=departures,
            paper={"miou": _PUBLISHED_MIOU} if key == "segmenter" else published,
            settings=(own, scale.relation_steps),
        )

    lenient = {"oracle_micro_f1": "Micro F1, oracle", "oracle_macro_f1": "Macro F1, oracle"}
    return Table(
        title="Table 3: scene graph generation",
        figures=_headings(request.dataset.vocabulary.predicates) | lenient | {"miou": "mIoU"},
        rows=[
            row("oracle-sv", "ORacleSV", partial(runs.oracle, False), tuning),
            row("oracle-svt", "ORacleSVT", partial(runs.oracle, True), memory),
            row("catsgg", "CatSGG", partial(runs.relations, "catsgg"), heads),
            row("catsgg+", "CatSGG+", partial(runs.relations, "catsgg+"), [*heads, pooled]),
            row("fast", "fast", partial(runs.relations, "fast"), ours),
            row("segmenter", "Mask2Former + VideoSwin", partial(runs.masks, "paper"), paper, True),
            row("fast-segmenter", "fast segmenter", partial(runs.masks, "fast"), ours, True),
        ],
        notes=[
            f"The paper does not state its protocol. The last two F1 columns use {PROTOCOLS['oracle']}.",
            "Validation chooses ORacle's checkpoint and the fast head's thresholds. The segmenters "
            "and CatSGG's heads are those of the last step, with the paper's threshold of 0.5.",
        ],
        score=runs.score,
        score_protocol=protocol,
    )
