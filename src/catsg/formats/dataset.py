"""Opening DATA in any of its layouts, and splitting it for training."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from catsg.errors import CatsgError, about
from catsg.formats.cadis import open_cadis
from catsg.formats.cataract1k import PHASES
from catsg.formats.cataracts import TABLE_FOLDERS, open_label_tables, tables_in_folders
from catsg.formats.cholect50 import open_cholect50
from catsg.formats.coco import open_coco
from catsg.formats.data_folder import json_files, open_graph_files, open_mask_folder, open_release
from catsg.formats.or4d import open_4d_or
from catsg.formats.release import GRAPHS
from catsg.formats.result import find_results
from catsg.formats.result_labels import Reading, open_results
from catsg.formats.splits import has_splits, with_splits
from catsg.formats.summary import SUMMARY
from catsg.formats.surgery import Dataset, Surgery, folders_in, identity_of
from catsg.formats.units import FrameSize, parse_frame_size, with_fractions, with_times
from catsg.formats.vocabulary import differing_kind
from catsg.graph.scene_graphs import SceneGraphs
from catsg.json_files import LARGEST_JSON_MB, read_limited

__all__ = ["Dataset", "Surgery", "identity_of", "open_dataset", "training_split"]

HELD_OUT = 0.2
_INNER_FOLDERS = (*TABLE_FOLDERS, "annotations", "all", "labels")
Location = str | PathLike[str]


@dataclass(frozen=True)
class _Choices:
    source_fps: float | None
    results: Reading
    class_map: str | Path | None


def _json_layout(path: Path) -> str:
    """Told from the file's keys without parsing it."""
    with path.open("rb") as file:
        head = file.read(4096)
    if not re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"\s*[^\d\s]', head):
        return "graphs"
    content = read_limited(path, LARGEST_JSON_MB)
    if b'"scans"' in content:
        return "4d-or"
    if b'"images"' in content and b'"categories"' in content:
        return "coco"
    return "cholect50" if b'"verb"' in content and b'"annotations"' in content else "unknown"


def _open_json(root: Path, choices: _Choices) -> Dataset | None:
    home, files = root.absolute().parent, [root]
    if root.is_dir():
        home = root.absolute()
        files = json_files(root) or json_files(root / "labels") or json_files(root / "annotations")
        files += [folder / GRAPHS for folder in folders_in(root) if (folder / GRAPHS).is_file()]
    # The graph reader is the one that says what is wrong with an unknown file.
    layouts = {path: _json_layout(path).replace("unknown", "graphs") for path in files}
    layout = next((found for found in layouts.values() if found != "graphs"), "graphs")
    if layout == "graphs":
        if not files and (tables_in_folders(root) or not folders_in(root / "masks")):
            return None
        return open_graph_files(home, files, choices.source_fps, whole=root.is_dir())
    chosen = [path.absolute() for path in files if layouts[path] == layout]
    if layout == "4d-or":
        return open_4d_or(chosen)
    if len(chosen) < len(files):
        other = next(path for path in files if layouts[path] != layout)
        raise CatsgError(f"{root}: {chosen[0].name} and {other.name} are in different formats")
    if layout == "cholect50":
        return open_cholect50(chosen)
    return open_coco(root.absolute(), chosen, [], choices.source_fps, choices.class_map)


def _open_cases(root: Path, choices: _Choices) -> Dataset | None:
    """Cataract-1K, and CVAT's exports side by side: one folder per case, a few levels down."""
    root = root.absolute()

    def below(pattern: str) -> list[Path]:
        found = (path for depth in range(4) for path in root.glob("*/" * depth + pattern))
        return sorted(path for path in found if not path.name.startswith("."))

    phases = [root] if root.name.endswith(PHASES) else below(f"*{PHASES}")
    files = below("annotations/instances*.json")
    if not phases and not files:
        return None
    return open_coco(root, files, phases, choices.source_fps, choices.class_map)


def _open(root: Path, choices: _Choices) -> Dataset:
    if not root.exists():
        raise CatsgError(f"{root}: no such file or folder")
    source_fps, results = choices.source_fps, []
    if root.is_file():
        dataset = (
            _open_cases(root, choices)
            or open_label_tables(root, source_fps)
            or _open_json(root, choices)
        )
    elif (root / SUMMARY).exists() or all(_json_layout(p) == "unknown" for p in json_files(root)):
        results = find_results(root)
        dataset = open_results(root, results, choices.results) if results else None
    else:
        dataset = None
    if dataset is None and root.is_dir():
        dataset = (
            open_release(root, source_fps)
            or open_cadis(root)
            or _open_json(root, choices)
            or _open_cases(root, choices)
            or open_label_tables(root, source_fps)
            or open_mask_folder(root)
        )
    if dataset is None or not dataset.surgeries:
        raise CatsgError(
            f"{root}: no data set here. Expected <name>.json graph files, results, masks, label "
            "tables, COCO, or the layout of CAT-SG, CATARACTS, CaDIS, Cataract-1K, CholecT50 "
            "or 4D-OR"
        )
    home = root.absolute().parent if root.is_file() else root.absolute()
    while home.name.lower() in _INNER_FOLDERS and not has_splits(home):
        home = home.parent
    # Of results, only the approved ones may be here.
    return with_splits(dataset, home, whole=home == root.absolute() and not results)


def _in_units(surgery: Surgery, source_fps: float | None, frame_size: FrameSize) -> SceneGraphs:
    graphs = surgery.read()
    with about(surgery.path):
        return with_fractions(with_times(graphs, source_fps), frame_size)


def open_dataset(
    paths: Location | Sequence[Location],
    source_fps: float | None = None,
    frame_size: FrameSize = None,
    results: Reading = "confirmed",
    class_map: str | Path | None = None,
) -> Dataset:
    """One data set, or several in one vocabulary as one. Labels are read when asked for.

    `results` says what a folder of results gives, and `class_map` renames COCO's classes.
    """
    roots = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    roots = list({root.resolve(): root for root in roots}.values())
    if not roots:
        raise CatsgError("no data set was given")
    size = None if frame_size is None else parse_frame_size(frame_size)
    parts = [_open(root, _Choices(source_fps, results, class_map)) for root in roots]
    for root, part in zip(roots, parts, strict=True):
        if kind := differing_kind(part.vocabulary, parts[0].vocabulary):
            raise CatsgError(f"{root}: its {kind}s are not those of {roots[0]}")
    surgeries = [
        replace(surgery, read=partial(_in_units, surgery, source_fps, size))
        for part in parts
        for surgery in part.surgeries
    ]
    name = " + ".join(dict.fromkeys(part.name for part in parts))
    return Dataset(name, parts[0].vocabulary, surgeries, all(part.is_release for part in parts))


def training_split(
    dataset: Dataset, validation: Dataset | None = None, seed: int = 0
) -> tuple[list[Surgery], list[Surgery]]:
    """Surgeries to train on and to validate on. A single surgery leaves none to validate on.

    `validation` is used whole. Without it the data set's own split holds, and without that a
    fifth of the surgeries are held out. The test split is never used.
    """
    held = {s.identity for s in dataset.surgeries if s.split in ("val", "test")}
    train = [
        s
        for s in dataset.surgeries
        if s.split == "train" or (s.split is None and s.identity not in held)
    ]
    if not train:
        raise CatsgError(f"{dataset.name}: all of its surgeries are in the val or test split")
    if validation is not None:
        if kind := differing_kind(validation.vocabulary, dataset.vocabulary):
            raise CatsgError(f"{validation.name}: its {kind}s are not those of {dataset.name}")
        val = validation.surgeries
    elif dataset.split("val"):
        own = {surgery.identity for surgery in dataset.split("val")}
        val = [s for s in dataset.surgeries if s.identity in own and s.split in ("val", None)]
    else:
        identities = sorted({surgery.identity for surgery in train})
        count = min(max(round(len(identities) * HELD_OUT), 1), len(identities) - 1)
        chosen = set(np.random.default_rng(seed).permutation(identities)[:count])
        val = [surgery for surgery in train if surgery.identity in chosen]
        train = [surgery for surgery in train if surgery.identity not in chosen]
    trained = {surgery.identity: surgery for surgery in train}
    for surgery in (*val, *dataset.split("test")):
        if surgery.identity in trained:
            twin = trained[surgery.identity]
            raise CatsgError(
                f"training and held-out data share a surgery: {twin.name} ({twin.path}) "
                f"is {surgery.name} ({surgery.path})"
            )
    return train, val
