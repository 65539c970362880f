"""`videos.csv`: what holds for a whole surgery."""

import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from catsg.errors import CatsgError, about
from catsg.formats.label_tables import label_ids
from catsg.formats.surgery import Split
from catsg.formats.tables import integers, place_of, rates, read_csv
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.graph.vocabulary import Vocabulary, plain
from catsg.video.container import VIDEO_SUFFIXES

VIDEO_TABLE = "videos.csv"
_SPLIT_NAMES: dict[str, Split] = {
    "train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val",
    "dev": "val", "test": "test", "testing": "test",
}  # fmt: skip


class VideoFacts(NamedTuple):
    frames: int | None = None
    fps: float | None = None
    fold: int | None = None
    technique: int | None = None
    split: Split | None = None
    identity: str | None = None


def split_named(name: str) -> Split:
    if plain(name) not in _SPLIT_NAMES:
        raise CatsgError(f"unknown split {name!r}; the splits are train, val and test")
    return _SPLIT_NAMES[plain(name)]


def read_video_table(path: Path, vocabulary: Vocabulary) -> dict[str, VideoFacts]:
    """By video name. No file gives no facts."""
    if not path.exists():
        return {}
    table = read_csv(path, ["video"], VideoFacts._fields, {"name": "video"}, numbered=True)
    with about(path):
        columns: dict[str, Any] = {}
        for name in {"frames", "fold"} & set(table.columns):
            whole = iter(integers(table.drop_nulls(name), name).tolist())
            columns[name] = [None if cell is None else next(whole) for cell in table[name]]
        if "fps" in table.columns:
            columns["fps"] = [
                None if np.isnan(fps) else fps for fps in rates(table, "fps").tolist()
            ]
        if "technique" in table.columns:
            ids = label_ids(table, "technique", vocabulary, "technique").tolist()
            columns["technique"] = [None if found == UNDETERMINED else found for found in ids]
        if "split" in table.columns:
            columns["split"] = [name and split_named(name) for name in table["split"]]
        if "identity" in table.columns:
            columns["identity"] = table["identity"]
        facts = {}
        for row, video in enumerate(table["video"]):
            if video and Path(video).suffix.lower() in VIDEO_SUFFIXES:
                video = Path(video).stem
            if video is None or video in facts:
                raise CatsgError(f"{place_of(table, row)}: the video's name is missing or repeated")
            facts[video] = VideoFacts(**{name: cells[row] for name, cells in columns.items()})
    return facts


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def listed_as(name: str, names: Collection[str]) -> str | None:
    """Lists differ from file names in letter case, and macOS stores accents apart from letters."""
    if name in names:
        return name
    return next((other for other in names if _folded(other) == _folded(name)), None)


def facts_of(name: str, listed: dict[str, VideoFacts]) -> VideoFacts:
    return listed.get(listed_as(name, listed) or "", VideoFacts())


def with_technique(graphs: SceneGraphs, technique: int | None) -> SceneGraphs:
    """A whole surgery's technique stands on the records of the step that it belongs to."""
    if technique is None:
        return graphs
    step = graphs.vocabulary.role("step", graphs.vocabulary.roles.technique_step)
    during = np.full(len(graphs), True) if step is None else graphs.steps == step
    return graphs.replace(
        techniques=np.where(during, technique, UNDETERMINED).astype(np.int16),
        provenance=graphs.provenance | {"technique": "human labels"},
    )
