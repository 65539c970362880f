"""Finding the video or the stills that go with a surgery's labels."""

from pathlib import Path
from typing import Any

from catsg.errors import CatsgError
from catsg.formats.surgery import files_in
from catsg.video.container import VIDEO_SUFFIXES
from catsg.video.stills import STILL_SUFFIXES, number_stills


def stills_in(folder: Path) -> dict[int, Path]:
    return number_stills(files_in(folder, STILL_SUFFIXES))


def videos_of(folder: Path, name: str) -> list[Path]:
    """`<name>.*`, or the parts in `<name>/`."""
    videos = [path for path in files_in(folder, VIDEO_SUFFIXES) if path.stem == name]
    if len(videos) > 1:
        raise CatsgError(f"{folder}: {videos[0].name} and {videos[1].name} are both {name!r}")
    return videos or files_in(folder / name, VIDEO_SUFFIXES)


def footage(folder: Path, name: str) -> dict[str, Any]:
    """`Surgery`'s video, or its stills from `<name>/`."""
    videos = videos_of(folder, name)
    return {
        "video": videos[0] if videos else None,
        "more_videos": tuple(videos[1:]),
        "stills": stills_in(folder / name),
    }
