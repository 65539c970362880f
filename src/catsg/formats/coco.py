"""A data set of COCO files, of Cataract-1K's phase files, or of both."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from catsg.formats.cataract1k import CATARACT1K, TO_CATSG, is_cataract1k, phase_surgery
from catsg.formats.coco_reading import (
    CLASS_MAP,
    ClassMap,
    coco_surgeries,
    picture_finder,
    read_class_map,
    read_coco,
)
from catsg.formats.surgery import Dataset, Split
from catsg.formats.video_table import split_named
from catsg.formats.vocabulary import VOCABULARY, read_vocabulary
from catsg.graph.cataract import CATSG

CATARACT1K_MAP = "cataract-1k"
"""The name of the class map that is built in."""


def _home(path: Path) -> Path:
    return path.parent.parent if path.parent.name == "annotations" else path.parent


def _name(path: Path) -> str:
    return _home(path).name if path.stem in ("instances", "instances_default") else path.stem


def _split(path: Path) -> Split | None:
    """COCO itself and CVAT's subsets name their files for their split."""
    match = re.fullmatch(r"instances_(train|val|validation|test)\d*", path.stem.lower())
    return split_named(match[1]) if match else None


def open_coco(
    root: Path,
    files: list[Path],
    phases: list[Path],
    source_fps: float | None,
    class_map: str | Path | None,
) -> Dataset:
    """A class map leads to `vocabulary.json`'s names or to CAT-SG's, never to Cataract-1K's."""
    home = root if root.is_dir() else _home(root)

    def beside(name: str) -> Path | None:
        folders = (home, *(path.parent for path in files[:1]))
        return next((folder / name for folder in folders if (folder / name).exists()), None)

    class_map, own = class_map or beside(CLASS_MAP), beside(VOCABULARY)
    names: ClassMap = {}
    if class_map:
        names = TO_CATSG if str(class_map) == CATARACT1K_MAP else read_class_map(Path(class_map))
    cocos = {path: read_coco(path) for path in files}
    cataract1k = all(map(is_cataract1k, cocos.values()))
    vocabulary = CATARACT1K if cataract1k and not (class_map and files) else CATSG
    vocabulary = read_vocabulary(own) if own else vocabulary
    surgeries = (
        []
        if class_map and files and not own
        else [phase_surgery(path, home, vocabulary, source_fps) for path in phases]
    )
    with_phases = {surgery.name for surgery in surgeries}
    finder = cache(picture_finder)
    for path, coco in cocos.items():
        # Cataract-1K's pictures carry their case in their names, so they may lie anywhere.
        find = finder(home if cataract1k else _home(path))
        for surgery in coco_surgeries(path, coco, _name(path), vocabulary, names, find):
            # Its pictures are counted 1, 2, 3 and not by the frames that the phases count.
            name = f"{surgery.name}_stills" if surgery.name in with_phases else surgery.name
            surgeries.append(replace(surgery, name=name, split=_split(path)))
    return Dataset(home.name, vocabulary, surgeries)
