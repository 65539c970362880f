"""Which file a browser is given to show a result's pictures."""

from pathlib import Path, PureWindowsPath
from typing import TypedDict
from urllib.parse import quote

from catsg.errors import CatsgError
from catsg.formats.result import Result
from catsg.video.container import open_video
from catsg.video.reading import Recording, fingerprint, open_recording
from catsg.video.sample import Display
from catsg.video.stills import is_still, number_stills


class Source(TypedDict, total=False):
    """As `footage.js` takes it."""

    urls: list[str]
    """Videos, of which the first that plays is used."""
    stills: list[str]
    """One picture for each record."""
    start: float
    """When in the surgery the video begins."""


def playable_copy(result: Result) -> Path:
    """Named for the recording, so that the copy of another one is never taken for it."""
    mark = result.summary.video.fingerprint.encode().hex()[:12]
    return result.folder / f"playable-{mark}.mp4"


def _replaced(result: Result) -> bool:
    """Whether another recording lies where the analyzed one was. One that is away may come back."""
    paths = result.video_paths
    return all(map(Path.is_file, paths)) and fingerprint(paths) != result.summary.video.fingerprint


def linked_source(result: Result) -> Source:
    """Links from the result folder. One that is not relative is left out."""
    video = result.summary.video
    relative = not any(PureWindowsPath(path).anchor for path in video.paths)
    links = [f"./{quote(path)}" for path in video.paths] if relative else []
    if not video.stills:
        copies = [copy.name] if (copy := playable_copy(result)).exists() else []
        return {"urls": copies + (links if len(links) == 1 and not _replaced(result) else [])}
    urls: dict[Path, str] = {}
    for path, link in zip(result.video_paths, links, strict=False):
        files = filter(is_still, path.iterdir()) if path.is_dir() else [path]
        urls |= {file: link + f"/{quote(file.name)}" * (file != path) for file in files}
    try:
        numbered = number_stills(list(urls))
    except CatsgError:
        return {}
    frames = result.graphs.frames.tolist()
    if not all(frame in numbered for frame in frames):
        return {}
    return {"stills": [urls[numbered[frame]] for frame in frames]}


def analyzed_recording(result: Result) -> Recording:
    """The recording, if it is still there and is the one that was analyzed."""
    video = result.summary.video
    if not video.paths:
        raise CatsgError(f"{result.summary.name} was a live feed, of which no video was kept")
    recording = open_recording(result.video_paths)
    if recording.fingerprint != video.fingerprint:
        raise CatsgError(f"{result.video_paths[0]}: it is not the recording that was analyzed")
    return recording


def plays_in_browsers(result: Result) -> bool:
    """Whether every browser shows the original's frames as, and when, the analysis saw them."""
    if len(result.video_paths) != 1 or result.summary.video.damage:
        return False
    with open_video(result.video_paths[0]) as (container, stream):
        first = next(container.decode(stream), None)
        return (
            first is not None
            and "mp4" in container.format.name
            and result.video_paths[0].suffix.lower() in (".mp4", ".m4v")
            and len(container.streams.video) == 1
            and all(sound.codec_context.name == "aac" for sound in container.streams.audio)
            and stream.codec_context.name == "h264"
            and first.format.name in ("yuv420p", "yuvj420p")
            and not first.interlaced_frame
            and not first.pts
            and Display.of(stream, first) == Display()
        )
