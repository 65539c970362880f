"""Table 3: scene graphs from video, by ORacle, CatSGG, CatSGG+ and the `fast` preset."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

from catsg.baselines.lora import Lora
from catsg.baselines.oracle import DEFAULT_IMAGE_MODEL, OracleSettings
from catsg.baselines.reproduction import Request, Row, Table
from catsg.baselines.table3_runs import Runs, Scale
from catsg.errors import CatsgError
from catsg.graph.cataract import CATSG
from catsg.metrics.relations import NONE, PROTOCOLS

QUICK = {"surgeries": 3, "seed": 5, "duration_s": 4, "size": (72, 128), "split": True}
"""This seed's instruments are large enough for a tiny segmenter to find some."""

_PUBLISHED = {
    "oracle-sv": (67.03, 3.74, 41.76, 1.57, 33.08, 31.06, 39.75, 15.00, 78.83, 72.45, 34.65),
    "oracle-svt": (57.64, 19.82, 35.93, 15.58, 32.99, 14.74, 42.16, 17.10, 74.48, 66.19, 34.49),
    "catsgg": (91.63, 7.52, 45.81, 4.32, 43.09, 49.23, 37.74, 7.26, 92.10, 89.78, 42.08),
    "catsgg+": (91.63, 8.60, 44.90, 0.00, 42.86, 46.04, 39.32, 22.55, 92.08, 89.78, 43.11),
}
_PUBLISHED_MIOU = 92.12


TINY = Scale(
    tiny=True,
    segmenter_steps=200,
    chunks=4,
    fast_steps=80,
    relation_steps=30,
    oracle=OracleSettings(
        "", Lora(16, 32, 0), rate=5e-3, batch_size=1, steps=15, checks=1, validation_frames=2
    ),
    sample=6,
)


def _scale(request: Request) -> Scale:
    options = request.options
    scale = TINY if options.quick else Scale()
    name, steps = options.image_model or scale.oracle.name, options.steps or scale.oracle.steps
    oracle = dataclasses.replace(scale.oracle, name=name, steps=steps)
    lengths: dict[str, Any] = {
        part: options.steps or getattr(scale, part)
        for part in ("segmenter_steps", "fast_steps", "relation_steps")
    }
    sample = options.sample or scale.sample
    return dataclasses.replace(scale, oracle=oracle, sample=sample, **lengths)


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
    frames = f"about {scale.sample} evenly spaced" if scale.sample else "all"
    protocol = f"{frames} test frames; {PROTOCOLS['strict']}"
    mask_protocol = f"{frames} test masks in one confusion matrix; mean over the classes in them"
    start = options.backbone.name if options.backbone else "random weights (see --backbone)"
    paper = [f"{'a tiny' if scale.tiny else 'the'} backbone starts from {start}, not Watch&Learn's"]
    pooled = "the eight pooled queries each come from the chunk that ends at their frame"
    tuning = [
        "only the language model is tuned; the vision encoder and projector stay frozen",
        "decoding stops when an item repeats",
    ]
    if scale.oracle.name != DEFAULT_IMAGE_MODEL:
        tuning += [f"{scale.oracle.name or 'a tiny random model'} stands in for LLaVA-1.5-7B"]
    memory = [*tuning, "the memory sees only the sampled frames"] if scale.sample else tuning
    ours = ["not in the paper: this is catsg's own preset, trained on the same split"]

    def row(key: str, name: str, run: Any, departures: list[str], masks: bool = False) -> Row:
        published = dict(zip(_headings(CATSG.predicates), _PUBLISHED.get(key, ()), strict=False))
        own = (
            scale.oracle
            if key.startswith("oracle")
            else (scale.segmenter_steps, scale.fast_steps, runs.backbone)
        )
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
            row("catsgg", "CatSGG", partial(runs.relations, "catsgg"), paper),
            row("catsgg+", "CatSGG+", partial(runs.relations, "catsgg+"), [*paper, pooled]),
            row("fast", "fast", partial(runs.relations, "fast"), ours),
            row("segmenter", "Mask2Former + VideoSwin", partial(runs.masks, "paper"), paper, True),
            row("fast-segmenter", "fast segmenter", partial(runs.masks, "fast"), ours, True),
        ],
        notes=[
            "The paper does not state its protocol. The last two F1 columns use "
            f"{PROTOCOLS['oracle']}.",
            "Validation chooses ORacle's checkpoint and the fast head's thresholds. The segmenters "
            "and CatSGG's heads are those of the last step, with the paper's threshold of 0.5.",
        ],
        score=runs.score,
        score_protocol=protocol,
        part="relations",
    )
