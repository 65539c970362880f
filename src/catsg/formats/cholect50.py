"""CholecT50: instrument, verb and target triplets and phases of gall-bladder surgery."""

from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError, about
from catsg.formats.footage import footage
from catsg.formats.nodes import with_boxes
from catsg.formats.surgery import Dataset, Surgery
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs, relation_rows
from catsg.graph.vocabulary import Kind, Vocabulary
from catsg.json_files import read_json

FOLDS = 3
_Row = Annotated[list[float], msgspec.Meta(min_length=15, max_length=15)]
_Frame = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class _Categories(msgspec.Struct):
    instrument: dict[int, str]
    verb: dict[int, str]
    target: dict[int, str]
    phase: dict[int, str]


class _Names(msgspec.Struct):
    categories: _Categories


class _Video(_Names):
    annotations: dict[_Frame, list[_Row]]
    fps: Annotated[float, msgspec.Meta(gt=0)] = 1


def _real(names: dict[int, str]) -> dict[int, str]:
    return {key: names[key] for key in sorted(names) if not names[key].startswith("null_")}


def _read(path: Path, vocabulary: Vocabulary) -> SceneGraphs:
    video = read_json(path, _Video, "a CholecT50 label file")
    frames = np.array(sorted(video.annotations), np.int64)
    lists = [video.annotations[frame] for frame in frames.tolist()]
    rows = np.array([row for rows in lists for row in rows]).reshape(-1, 15)
    record = np.repeat(np.arange(len(frames)), list(map(len, lists)))

    def ids(column: int, names: dict[int, str], kind: Kind) -> NDArray[np.int16]:
        for row in np.flatnonzero(~np.isin(rows[:, column], [-1, *names]))[:1]:
            raise CatsgError(
                f"frame {frames[record[row]]}: no {kind} has the id {rows[row, column]:g}"
            )
        found = np.full(len(rows), UNDETERMINED, np.int16)
        for key, name in _real(names).items():
            found[rows[:, column] == key] = vocabulary.id(kind, name)
        return found

    with about(path):
        instrument = ids(1, video.categories.instrument, "object")
        verb = ids(7, video.categories.verb, "predicate")
        target = ids(8, video.categories.target, "object")
        phase = ids(14, video.categories.phase, "step")
    graphs = SceneGraphs.blank(vocabulary, frames, frames / video.fps)
    graphs.steps[record[phase >= 0]] = phase[phase >= 0]
    for node, box in ((instrument, rows[:, 3:7]), (target, rows[:, 10:14])):
        graphs.present[record[node >= 0], node[node >= 0]] = True
        boxed = (node >= 0) & (box[:, 2:] > 0).all(1)
        graphs = with_boxes(graphs, record[boxed], node[boxed], box[boxed])
    acting = (instrument >= 0) & (verb >= 0) & (target >= 0)
    return graphs.replace(
        relations=relation_rows(record[acting], instrument[acting], verb[acting], target[acting]),
        provenance=dict.fromkeys(("nodes", "relations", "steps"), "human labels"),
    )


def open_cholect50(files: list[Path]) -> Dataset:
    """Every third file by name is in the same fold."""
    names = read_json(files[0], _Names, "a CholecT50 label file").categories
    with about(files[0]):
        vocabulary = Vocabulary(
            instruments=tuple(_real(names.instrument).values()),
            anatomy=tuple(_real(names.target).values()),
            predicates=tuple(_real(names.verb).values()),
            steps=tuple(_real(names.phase).values()),
        )
    folder = files[0].absolute().parent
    home = folder.parent if folder.name == "labels" else folder
    surgeries = [
        Surgery(
            name=path.stem,
            path=path,
            read=partial(_read, path, vocabulary),
            fold=place % FOLDS,
            **footage(home / "videos", path.stem),
        )
        for place, path in enumerate(files)
    ]
    return Dataset(home.name, vocabulary, surgeries)
