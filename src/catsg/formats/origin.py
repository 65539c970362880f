"""What a score has to know about the model behind a folder of predictions."""

from pathlib import Path

import msgspec

from catsg.files import write_whole
from catsg.formats.summary import SUMMARY, read_summary
from catsg.json_files import read_json

RECOGNIZED = "recognized.json"


class Origin(msgspec.Struct, frozen=True):
    trained_on: dict[str, tuple[str, ...]]
    """By part."""
    online: bool
    fingerprint: str | None = None
    """Of the video."""


def write_origin(folder: Path, origin: Origin) -> None:
    """For a folder that has no `summary.json`."""
    write_whole(folder / RECOGNIZED, msgspec.json.encode(origin))


def read_origin(folder: Path) -> Origin | None:
    if (folder / SUMMARY).is_file():
        summary = read_summary(folder)
        return Origin(summary.model.trained_on, summary.settings.online, summary.video.fingerprint)
    path = folder / RECOGNIZED
    return read_json(path, Origin, "a model's origin") if path.is_file() else None
