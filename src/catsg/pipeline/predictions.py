"""What is to be scored: result folders, or any other program's files, read in the truth's terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from catsg.errors import about
from catsg.formats.data_folder import masks_in
from catsg.formats.dataset import Surgery, open_dataset
from catsg.formats.label_tables import read_labels
from catsg.formats.masks import LazyMasks
from catsg.formats.origin import Origin, read_origin
from catsg.formats.release import GRAPHS, read_graphs
from catsg.formats.result import find_results, read_result
from catsg.formats.step_lists import read_step_list, step_lists
from catsg.formats.summary import read_summary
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


def _read(surgery: Surgery, truth: SceneGraphs) -> SceneGraphs:
    path, vocabulary = surgery.path, truth.vocabulary
    if path.suffix.lower() in (".csv", ".tsv"):
        # Tables that stand in several folders, such as tools/ and steps/, are read together.
        if path.parent.name != "tools":
            table = read_labels(path, vocabulary)
            blank = SceneGraphs.blank(vocabulary, truth.frames, truth.times).replace(
                name=truth.name
            )
            return table.onto(blank[table.covered(blank)])
    elif path.suffix.lower() == ".json" and not (path.parent / VOCABULARY).exists():
        return read_graphs(path, vocabulary)
    return surgery.graphs()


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
    dataset = open_dataset(path)

    def masks(surgery: Surgery) -> Mapping[int, Mask]:
        if differing_kind(dataset.vocabulary, vocabulary) == "object":
            if surgery.path.is_dir() and not (path / VOCABULARY).exists():
                return masks_in(surgery.path, vocabulary)
            with about(path):
                dataset.vocabulary.require_same(vocabulary)
        return surgery.masks

    def graphs(surgery: Surgery, truth: SceneGraphs) -> SceneGraphs:
        named_otherwise = differing_kind(dataset.vocabulary, vocabulary) is not None
        own_layout = surgery.path.suffix.lower() == ".json" and not named_otherwise
        return surgery.graphs() if own_layout else _read(surgery, truth)

    def origin(surgery: Surgery) -> Origin | None:
        own = surgery.path.name in (GRAPHS, "steps.csv")
        return read_origin(surgery.path.parent) if own else None

    return [
        Prediction(s.name, s.path, partial(graphs, s), partial(masks, s), origin(s))
        for s in dataset.surgeries
    ]
