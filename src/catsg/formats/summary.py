"""`summary.json`: what was analyzed, by which model, and what came of it."""

from pathlib import Path
from typing import Any

import msgspec

from catsg.errors import CatsgError
from catsg.files import write_whole
from catsg.graph.scene_graphs import Aspect, Source
from catsg.json_files import read_versioned

FORMAT_VERSION = 1
SUMMARY = "summary.json"


class Recording(msgspec.Struct, frozen=True, kw_only=True):
    paths: tuple[str, ...]
    """Relative to the result folder: a video, the files joined into one, or a folder of stills.
    Empty for a live feed."""
    fingerprint: str
    width: int
    height: int
    duration_s: float | None
    stills: bool = False
    damage: tuple[str, ...] = ()
    """What could not be read, one sentence each."""


class ModelUsed(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    digest: str
    unseen_objects: tuple[str, ...] = ()
    unseen_steps: tuple[str, ...] = ()
    trained_on: dict[str, tuple[str, ...]] = {}
    """By part: segmenter, relations, steps, technique."""


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    masks: bool = False
    overlay: bool = False
    online: bool = False
    source_fps: float | None = None
    all_predicates: bool = False
    limbus_mm: float = 11.7


class Technique(msgspec.Struct, frozen=True, kw_only=True):
    name: str | None = None
    probability: float | None = None
    reason: str | None = None
    """Why it is not determined."""


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    name: str
    video: Recording
    model: ModelUsed
    settings: Settings
    provenance: dict[Aspect, Source]
    undetermined_predicates: tuple[str, ...] = ()
    records: int
    share_without_eye: float
    technique: Technique
    measures: dict[str, Any] = {}


def read_summary(folder: Path) -> Summary:
    path = folder / SUMMARY
    if not path.is_file():
        raise CatsgError(f"{folder}: not a finished result (it has no {SUMMARY})")
    return read_versioned(path, Summary, FORMAT_VERSION)


def write_summary(folder: Path, summary: Summary) -> None:
    write_whole(folder / SUMMARY, msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
