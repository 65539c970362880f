"""Finding the video or the stills that go with a surgery's labels."""

from pathlib import Path
from typing import Any

from catsg.errors import CatsgError
from catsg.formats.surgery import by_frame, files_in

PICTURES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"})
VIDEOS = frozenset(
    [
        ".mp4",
        ".m4v",
        ".mov",
        ".avi",
        ".mkv",
        ".webm",
        ".mpg",
        ".mpeg",
        ".mts",
        ".m2ts",
        ".ts",
        ".wmv",
        ".mxf",
    ]
)


def stills_in(folder: Path) -> dict[int, Path]:
    return by_frame(files_in(folder, PICTURES))


def footage(folder: Path, name: str) -> dict[str, Any]:
    """`Surgery`'s `video` from `<name>.*` in the folder, and its `stills` from `<name>/`."""
    videos = [path for path in files_in(folder, VIDEOS) if path.stem == name]
    if len(videos) > 1:
        raise CatsgError(f"{folder}: {videos[0].name} and {videos[1].name} are both {name!r}")
    return {"video": videos[0] if videos else None, "stills": stills_in(folder / name)}
