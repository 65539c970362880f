"""Opening DATA in any of its layouts, and splitting it for training."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from catsg.errors import CatsgError, about
from catsg.formats.cadis import open_cadis
from catsg.formats.cataracts import open_label_tables
from catsg.formats.cholect50 import open_cholect50
from catsg.formats.data_folder import json_files, open_graph_files, open_mask_folder, open_release
from catsg.formats.json_files import LARGEST_JSON_MB, read_limited
from catsg.formats.or4d import open_4d_or
from catsg.formats.surgery import Dataset, Surgery, folders_in, identity_of
from catsg.formats.units import FrameSize, parse_frame_size, with_fractions, with_times
from catsg.formats.vocabulary import differing_kind
from catsg.graph.scene_graphs import SceneGraphs

__all__ = ["Dataset", "Surgery", "identity_of", "open_dataset", "training_split"]

HELD_OUT = 0.2
Location = str | PathLike[str]


def _json_layout(path: Path) -> str:
    """Told from the file's keys without parsing it."""
    with path.open("rb") as file:
        head = file.read(4096)
        if not re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"\s*[^\d\s]', head):
            return "graphs"
    if b'"scans"' in head:
        return "4d-or"
    content = read_limited(path, LARGEST_JSON_MB)
    if b'"images"' in content and b'"categories"' in content:
        return "coco"
    return "cholect50" if b'"verb"' in content and b'"annotations"' in content else "graphs"


def _open_json(root: Path, source_fps: float | None) -> Dataset | None:
    if root.is_file():
        home, files = root.absolute().parent, [root]
    else:
        home = root.absolute()
        files = json_files(root) or json_files(root / "labels") or json_files(root / "annotations")
    layout = _json_layout(files[0]) if files else None
    if layout == "4d-or":
        return open_4d_or([path for path in files if _json_layout(path) == layout])
    if layout == "cholect50":
        return open_cholect50(files)
    if files or folders_in(root / "masks"):
        return open_graph_files(home, files, source_fps, whole=root.is_dir())
    return None


def _open(root: Path, source_fps: float | None) -> Dataset:
    if not root.exists():
        raise CatsgError(f"{root}: no such file or folder")
    if root.is_file():
        dataset = open_label_tables(root, source_fps) or _open_json(root, source_fps)
    else:
        dataset = (
            open_release(root, source_fps)
            or open_cadis(root)
            or _open_json(root, source_fps)
            or open_mask_folder(root)
            or open_label_tables(root, source_fps)
        )
    if dataset is None or not dataset.surgeries:
        raise CatsgError(
            f"{root}: no data set here. Expected <name>.json graph files, results, masks, label "
            "tables, COCO, or the layout of CAT-SG, CATARACTS, CaDIS, Cataract-1K, CholecT50 or 4D-OR"
        )
    return dataset


def _in_units(surgery: Surgery, source_fps: float | None, frame_size: FrameSize) -> SceneGraphs:
    graphs = surgery.read()
    with about(surgery.path):
        return with_fractions(with_times(graphs, source_fps), frame_size)


def open_dataset(
    paths: Location | Sequence[Location],
    source_fps: float | None = None,
    frame_size: FrameSize = None,
) -> Dataset:
    """One data set, or several in one vocabulary as one. Labels are read when they are asked for."""
    roots = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    roots = list({root.resolve(): root for root in roots}.values())
    if not roots:
        raise CatsgError("no data set was given")
    size = None if frame_size is None else parse_frame_size(frame_size)
    parts = [_open(root, source_fps) for root in roots]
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
