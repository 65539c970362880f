"""CATARACTS, and any folder like it: tables of labels named after their videos."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from catsg.errors import CatsgError
from catsg.formats.cases import CASES
from catsg.formats.footage import footage, videos_of
from catsg.formats.label_tables import LabelTable, read_labels
from catsg.formats.masks import masks_in
from catsg.formats.surgery import Dataset, Split, Surgery, files_in, folders_in
from catsg.formats.units import with_times
from catsg.formats.video_table import (
    VIDEO_TABLE,
    VideoFacts,
    facts_of,
    read_video_table,
    with_technique,
)
from catsg.formats.vocabulary import vocabulary_of
from catsg.graph.scene_graphs import RATE_HZ, SceneGraphs
from catsg.graph.timebase import HOLD_S, release_keys
from catsg.graph.vocabulary import Vocabulary
from catsg.video.reading import Video

CATARACTS_FPS = 29.19
LONGEST_H = 24
TABLE_FOLDERS = (
    "tools", "instruments", "steps", "phases", "technique", "techniques", "interactions",
    "relations",
)  # fmt: skip
TABLE_SUFFIXES = (".csv", ".tsv")
_VALIDATION = ("test01", "test07", "test14", "test16", "test19")


def official_split(name: str) -> Split | None:
    """The split of a CATARACTS video in the CAT-SG release; None for any other name."""
    match = re.fullmatch(r"(train|test)(0[1-9]|1\d|2[0-5])", name)
    if not match:
        return None
    return "val" if name in _VALIDATION else "train" if match[1] == "train" else "test"


def tables_in_folders(root: Path) -> list[Path]:
    folders = {folder.name.lower(): folder for folder in folders_in(root)}
    chosen = [folders[name] for name in TABLE_FOLDERS if name in folders]
    return [path for folder in chosen for path in files_in(folder, TABLE_SUFFIXES)]


def label_files(root: Path) -> dict[str, list[Path]]:
    """By video: `<video>.csv` in `tools/`, `steps/` and the like, or else in the folder itself."""
    if root.is_file():
        return {root.stem: [root]} if root.suffix.lower() in TABLE_SUFFIXES else {}
    tables: dict[str, list[Path]] = {}
    for path in tables_in_folders(root) or files_in(root, TABLE_SUFFIXES):
        if path.name not in (VIDEO_TABLE, CASES):
            tables.setdefault(path.stem, []).append(path)
    return dict(sorted(tables.items()))


def records_for(
    tables: Sequence[LabelTable], vocabulary: Vocabulary, facts: VideoFacts
) -> SceneGraphs:
    """Blank records at 5 fps, with the release's keys, for as long as the labels last."""
    fps = facts.fps
    if all(table.in_frames and not table.intervals for table in tables):
        frames = np.unique(np.concatenate([table.start for table in tables]))
        # The labels of stills would fall between the records.
        if fps is None or (len(frames) > 1 and np.median(np.diff(frames)) > HOLD_S * fps):
            return with_times(SceneGraphs.blank(vocabulary, frames, None), fps)
    if fps is None:
        raise CatsgError(f"{tables[0].path}: give the video's frame rate with --source-fps")
    ends = [
        table.end.max(initial=1) - 1 if table.in_frames else table.end.max(initial=0) * fps
        for table in tables
    ]
    longest = int(np.argmax(ends))
    if facts.frames and ends[longest] > facts.frames + 2 * fps:
        raise CatsgError(
            f"{tables[longest].path}: its labels reach frame {ends[longest]:.0f}, "
            f"but the video has {facts.frames}"
        )
    count = facts.frames or int(np.ceil(ends[longest] - 1e-6))
    if count / fps > LONGEST_H * 3600:
        raise CatsgError(f"{tables[longest].path}: longer than the limit of {LONGEST_H} hours")
    frames = release_keys(count, fps)
    times = np.arange(len(frames)) / RATE_HZ if fps >= RATE_HZ else (frames - 1) / fps
    return SceneGraphs.blank(vocabulary, frames, times)


def graphs_from_tables(
    tables: Sequence[LabelTable], vocabulary: Vocabulary, facts: VideoFacts
) -> SceneGraphs:
    graphs = records_for(tables, vocabulary, facts)
    for table in tables:
        # A record that the tool labels leave out would read as one without tools.
        graphs = table.onto(graphs if table.tools is None else graphs[table.covered(graphs)])
    for end in ("subject", "object"):
        graphs.present[graphs.relations["record"], graphs.relations[end]] = True
    return with_technique(graphs, facts.technique)


def _read(
    paths: list[Path], vocabulary: Vocabulary, facts: VideoFacts, videos: list[Path]
) -> SceneGraphs:
    """What `facts` leave open comes from the video, or else is that of CATARACTS for its names."""
    if facts.fps is None and videos:
        video = Video(videos)
        length = round((video.duration_s or 0) * video.fps)
        facts = facts._replace(fps=video.fps, frames=facts.frames or length)
    elif facts.fps is None and official_split(paths[0].stem):
        facts = facts._replace(fps=CATARACTS_FPS)
    return graphs_from_tables([read_labels(path, vocabulary) for path in paths], vocabulary, facts)


def open_label_tables(root: Path, source_fps: float | None) -> Dataset | None:
    tables = label_files(root)
    if not tables:
        return None
    home = root.absolute().parent if root.is_file() else root.absolute()
    home = home.parent if home.name.lower() in TABLE_FOLDERS else home
    vocabulary = vocabulary_of(home)
    listed = read_video_table(home / VIDEO_TABLE, vocabulary)
    official = any(official_split(name) in ("val", "test") for name in tables)
    surgeries = []
    for name, paths in tables.items():
        facts = facts_of(name, listed)
        facts = facts._replace(fps=facts.fps or source_fps)
        surgeries.append(
            Surgery(
                name=name,
                path=paths[0],
                read=partial(_read, paths, vocabulary, facts, videos_of(home / "videos", name)),
                split=official_split(name) if official else None,
                masks=masks_in(home / "masks" / name, vocabulary),
                **footage(home / "videos", name),
            )
        )
    return Dataset(home.name, vocabulary, surgeries)
