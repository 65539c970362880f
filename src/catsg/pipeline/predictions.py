"""What is to be scored: result folders, or any other program's files, read in the truth's terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from catsg.errors import about
from catsg.formats.cataracts import label_files
from catsg.formats.dataset import Surgery, open_dataset
from catsg.formats.label_tables import LabelTable, read_labels
from catsg.formats.masks import LazyMasks, masks_in
from catsg.formats.origin import Origin, read_origin
from catsg.formats.release import GRAPHS, read_graphs
from catsg.formats.result import find_results, read_result
from catsg.formats.step_lists import read_step_list, step_lists
from catsg.formats.summary import read_summary
from catsg.formats.video_table import VIDEO_TABLE, facts_of, read_video_table, with_technique
from catsg.formats.vocabulary import VOCABULARY, differing_kind
from catsg.graph.enlarging import resize_mask
from catsg.graph.outlines import Mask
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.vocabulary import Vocabulary


@dataclass(frozen=True)
class Prediction:
    name: str
    path: Path
    graphs: Callable[[SceneGraphs], SceneGraphs]
    """Given the truth, whose times place a prediction that has no frame numbers."""
    masks: Callable[[], Mapping[int, Mask]] = field(default=dict)
    origin: Origin | None = None


def _model_graphs(folder: Path, truth: SceneGraphs) -> SceneGraphs:
    return read_graphs(folder / GRAPHS)


def _model_masks(folder: Path, vocabulary: Vocabulary) -> Mapping[int, Mask]:
    """A reviewed truth is drawn from outlines, so the model's masks are as well."""
    result = read_result(folder)
    graphs, video = result.model_graphs, result.model_summary.video
    with about(folder):
        graphs.vocabulary.require_same(vocabulary)
    if not result.is_corrected and (written := masks_in(folder / "masks", vocabulary)):
        return written
    return LazyMasks(
        {frame: record for record, frame in enumerate(graphs.frames.tolist())},
        lambda record: resize_mask(
            result.model_outlines().mask(record), (video.height, video.width)
        ),
    )


def _of_result(folder: Path, vocabulary: Vocabulary) -> Prediction:
    """The model's own output, without any corrections."""
    summary, masks = read_summary(folder), partial(_model_masks, folder, vocabulary)
    return Prediction(
        summary.name, folder, partial(_model_graphs, folder), masks, read_origin(folder)
    )


def _answered(table: LabelTable, blank: SceneGraphs) -> NDArray[np.bool_]:
    """A table that writes out its idle time ends where the prediction does."""
    covered = table.covered(blank)
    idle = blank.vocabulary.role("step", blank.vocabulary.roles.idle_step)
    if table.steps is not None and (idle is None or idle in table.steps):
        covered[table.matches(blank)[1].max(initial=-1) + 1 :] = False
    return covered


def _from_tables(paths: Sequence[Path], technique: int | None, truth: SceneGraphs) -> SceneGraphs:
    graphs = SceneGraphs.blank(truth.vocabulary, truth.frames, truth.times).replace(name=truth.name)
    for path in paths:
        table = read_labels(path, truth.vocabulary)
        # Interactions and techniques have rows only while they last.
        if table.steps is not None or table.tools is not None:
            graphs = graphs[_answered(table, graphs)]
        graphs = table.onto(graphs)
    return with_technique(graphs, technique)


def open_predictions(path: Path, vocabulary: Vocabulary) -> Sequence[Prediction]:
    if path.name == GRAPHS and find_results(path.parent) == [path.parent]:
        path = path.parent
    if path.is_dir() and (results := find_results(path)):
        return [_of_result(folder, vocabulary) for folder in results]
    if lists := step_lists(path):
        return [
            Prediction(file.stem, file, lambda truth, file=file: read_step_list(file, vocabulary))  # type: ignore[misc]
            for file in lists
        ]
    dataset, tables = open_dataset(path), label_files(path)

    def masks(surgery: Surgery) -> Mapping[int, Mask]:
        if differing_kind(dataset.vocabulary, vocabulary) == "object":
            if surgery.path.is_dir() and not (path / VOCABULARY).exists():
                return masks_in(surgery.path, vocabulary)
            with about(path):
                dataset.vocabulary.require_same(vocabulary)
        return surgery.masks

    def graphs(surgery: Surgery, truth: SceneGraphs) -> SceneGraphs:
        if surgery.path.absolute() in map(Path.absolute, tables.get(surgery.name, ())):
            listed = read_video_table(path / VIDEO_TABLE, vocabulary)
            return _from_tables(
                tables[surgery.name], facts_of(surgery.name, listed).technique, truth
            )
        own_names = (surgery.path.parent / VOCABULARY).exists()
        if (
            surgery.path.suffix.lower() == ".json"
            and not own_names
            and differing_kind(dataset.vocabulary, vocabulary)
        ):
            return read_graphs(surgery.path, vocabulary)
        return surgery.graphs()

    def origin(surgery: Surgery) -> Origin | None:
        own = surgery.path.name in (GRAPHS, "steps.csv")
        return read_origin(surgery.path.parent) if own else None

    return [
        Prediction(s.name, s.path, partial(graphs, s), partial(masks, s), origin(s))
        for s in dataset.surgeries
    ]
