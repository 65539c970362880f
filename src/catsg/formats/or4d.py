"""4D-OR: scene graphs of a whole operating room, once a second."""

from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from catsg.errors import CatsgError, about
from catsg.formats.surgery import Dataset, Split, Surgery
from catsg.graph.scene_graphs import SceneGraphs, relation_rows
from catsg.graph.vocabulary import Roles, Vocabulary
from catsg.json_files import read_json

_ROOM = (
    "Patient",
    "anesthesia_equipment",
    "instrument_table",
    "operating_table",
    "secondary_table",
)
OR4D = Vocabulary(
    anatomy=_ROOM,
    instruments=(*(f"human_{number}" for number in range(6)), "instrument"),
    predicates=(
        "Assisting", "Cementing", "Cleaning", "Cutting", "Drilling", "Hammering", "Holding",
        "LyingOn", "Operating", "Preparing", "Sawing", "Suturing", "Touching",
    ),
    steps=(
        "sterile", "roll_in", "patient_prep", "knee_prep", "knee_insert", "surgery_conclusion",
        "roll_out", "cleanup",
    ),
    roles=Roles(subjects=("Patient",)),
)  # fmt: skip
_SPLITS: dict[str, Split] = {"train": "train", "validation": "val", "test": "test"}


class _Scan(msgspec.Struct):
    take_idx: int
    scan: str
    objects: dict[int, str]
    relationships: list[tuple[int, int, int, str]] = []


class _Scans(msgspec.Struct):
    scans: list[_Scan]


def _read(path: Path, scans: list[_Scan]) -> SceneGraphs:
    by_frame = {}
    for scan in scans:
        if not (scan.scan.isdecimal() and len(scan.scan) < 16) or int(scan.scan) in by_frame:
            raise CatsgError(
                f"{path}: the scan {scan.scan[:60]!r} is no frame number, or stands twice"
            )
        by_frame[int(scan.scan)] = scan
    frames = sorted(by_frame)
    graphs, rows = SceneGraphs.blank(OR4D, frames, frames), []
    for record, scan in enumerate(map(by_frame.__getitem__, frames)):
        with about(f"{path}: take {scan.take_idx}, frame {frames[record]}"):
            ids = {key: OR4D.id("object", name) for key, name in scan.objects.items()}
            graphs.present[record, list(ids.values())] = True
            for subject, target, _, name in scan.relationships:
                if subject not in ids or target not in ids:
                    raise CatsgError(f"{name} joins an object that the scan does not list")
                rows.append((record, ids[subject], OR4D.id("predicate", name), ids[target]))
    graphs.provenance.update({"nodes": "human labels", "relations": "human labels"})
    name = f"phase_to_frames_{scans[0].take_idx}.json"
    for phases in filter(Path.exists, (path.parent / name, path.parent / "phases" / name)):
        ranges = read_json(phases, dict[str, tuple[int, int]], "phases with their frames")
        with about(phases):
            for phase, (first, last) in ranges.items():
                graphs.steps[(graphs.frames >= first) & (graphs.frames <= last)] = OR4D.id(
                    "step", phase
                )
        graphs.provenance["steps"] = "human labels"
    return graphs.replace(relations=relation_rows(*np.array(rows, int).reshape(-1, 4).T))


def open_4d_or(files: list[Path]) -> Dataset:
    """One surgery per take. Its files' names give the split, if there are several."""
    surgeries = []
    for path in files:
        takes: dict[int, list[_Scan]] = {}
        for scan in read_json(path, _Scans, "a 4D-OR file").scans:
            takes.setdefault(scan.take_idx, []).append(scan)
        split = _SPLITS.get(path.stem.partition("_")[2]) if len(files) > 1 else None
        surgeries += [
            Surgery(name=f"take{take}", path=path, read=partial(_read, path, scans), split=split)
            for take, scans in sorted(takes.items())
        ]
    return Dataset(files[0].absolute().parent.name, OR4D, surgeries)
