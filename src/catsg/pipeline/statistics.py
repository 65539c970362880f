"""Counts of a data set: the paper's Tables 1 and 2, and the same by split and by step."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from catsg.errors import needs_extra
from catsg.formats.dataset import Dataset, Surgery
from catsg.formats.surgery import SPLITS
from catsg.graph.events import runs
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.graph.timebase import end_times
from catsg.graph.vocabulary import Vocabulary
from catsg.metrics.scores import Array


class Counts(msgspec.Struct, frozen=True, kw_only=True):
    videos: int
    frames: int
    mean_duration_s: float | None
    unique_objects: int
    unique_relations: int
    annotated_relations: int
    relations: dict[str, int]
    """List entries by predicate, so a repeated triplet counts twice and Close to once per pair."""
    objects: dict[str, int]
    """Frames that have each."""
    steps: dict[str, int]
    """Frames."""
    techniques: dict[str, int]
    """Videos."""
    masks: int


class StepCounts(msgspec.Struct, frozen=True, kw_only=True):
    videos: int
    frames: int
    segments: int | None
    duration_s: float | None
    relations: dict[str, int]


class Statistics(Counts, frozen=True, kw_only=True):
    name: str
    by_split: dict[str, Counts]
    by_step: dict[str, StepCounts]


def _named(names: Sequence[str], ids: Sequence[Array]) -> dict[str, int]:
    counts = sum(np.bincount(some[some != UNDETERMINED], minlength=len(names)) for some in ids)
    return dict(zip(names, np.asarray(counts).tolist(), strict=True))


def _once(surgeries: Sequence[Surgery]) -> list[Surgery]:
    """A video that two splits list is still one video."""
    return list({(surgery.name, surgery.path): surgery for surgery in surgeries}.values())


def count(surgeries: Sequence[Surgery], vocabulary: Vocabulary) -> Counts:
    videos = [surgery.graphs() for surgery in surgeries]
    relations = _named(vocabulary.predicates, [g.relations["predicate"] for g in videos])
    objects = np.sum([graphs.present.sum(0) for graphs in videos], 0)
    lengths_s = [
        end_times(g.times)[-1] - g.times[0] for g in videos if g.times is not None and len(g)
    ]
    return Counts(
        videos=len(videos),
        frames=sum(map(len, videos)),
        mean_duration_s=round(float(np.mean(lengths_s)), 2)
        if len(lengths_s) == len(videos)
        else None,
        unique_objects=int(np.count_nonzero(objects)),
        unique_relations=sum(map(bool, relations.values())),
        annotated_relations=sum(relations.values()),
        relations=relations,
        objects=dict(zip(vocabulary.objects, objects.tolist(), strict=True)),
        steps=_named(vocabulary.steps, [graphs.steps for graphs in videos]),
        techniques=_named(vocabulary.techniques, [np.unique(g.techniques) for g in videos]),
        masks=sum(len(surgery.masks) for surgery in surgeries),
    )


def _step_counts(videos: Sequence[SceneGraphs], step: int) -> StepCounts:
    timed = [(g.steps == step, g.times) for g in videos if g.times is not None]
    segments = sum(int(during[runs(during, times)[0]].sum()) for during, times in timed)
    duration_s = sum(float((end_times(times) - times)[during].sum()) for during, times in timed)
    rows = [g.relations["predicate"][g.steps[g.relations["record"]] == step] for g in videos]
    return StepCounts(
        videos=len(videos),
        frames=sum(int((graphs.steps == step).sum()) for graphs in videos),
        segments=segments if len(timed) == len(videos) else None,
        duration_s=round(duration_s, 2) if len(timed) == len(videos) else None,
        relations=_named(videos[0].vocabulary.predicates, rows),
    )


def statistics(dataset: Dataset) -> Statistics:
    vocabulary, surgeries = dataset.vocabulary, _once(dataset.surgeries)
    videos = [surgery.graphs() for surgery in surgeries]
    return Statistics(
        **msgspec.structs.asdict(count(surgeries, vocabulary)),
        name=dataset.name,
        by_split={s: count(found, vocabulary) for s in SPLITS if (found := dataset.split(s))},
        by_step={
            name: _step_counts(having, step)
            for step, name in enumerate(vocabulary.steps)
            if (having := [graphs for graphs in videos if step in graphs.steps])
        },
    )


def plot_statistics(counts: Counts, folder: Path) -> None:
    with needs_extra("plots"):
        from catsg.pipeline.plots import plot_bars
    for name, unit in (("relations", "entries"), ("objects", "frames"), ("steps", "frames")):
        if values := {key: value for key, value in getattr(counts, name).items() if value}:
            plot_bars(values, unit, folder / f"{name}.png", log=name != "steps")
