"""Opening a video file without following anything that it points at."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from catsg.errors import CatsgError
from catsg.video.limits import MAX_DURATION_S, MAX_SIDE, check_duration, check_size

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".m2t", ".m2ts", ".m2v", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)
"""What is picked out of a folder. A file that is named outright may have any suffix."""

# Playlists, concat scripts and session descriptions are missing on purpose.
SELF_CONTAINED = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,flv,mxf,dv,ogg,nut,h264,hevc,m4v,mjpeg,mpjpeg,"
    "yuv4mpegpipe"
)
DECODER_OPTIONS = {"max_pixels": str((MAX_SIDE + 64) * MAX_SIDE)}
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    if not path.is_file():
        raise CatsgError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    head = _head(path)
    if not head:
        raise CatsgError(f"{path}: the file is empty")
    options = {"format_whitelist": SELF_CONTAINED, "protocol_whitelist": "file", **DECODER_OPTIONS}
    # A transport stream is otherwise given up after 64 kB of rubbish.
    options["resync_size"] = str(2**31 - 1)
    if head.startswith(b"RIFF"):
        # Makes FFmpeg go by an AVI's index, so that a lost frame does not shift the later ones.
        options["fflags"] = "+sortdts"
    try:
        container = av.open(f"file:{path}", "r", options=options)
    except av.FFmpegError as error:
        if head[4:8] == b"ftyp":
            raise CatsgError(
                f"{path}: this MP4 or MOV file has no readable index, as when a recording or a "
                "copy is cut short. No frame can be read without it"
            ) from error
        raise CatsgError(
            f"{path}: not a video, or damaged at its start (playlists are not followed)"
        ) from error
    with container:
        stream = picture_stream(container, path)
        check_duration(path, stated_duration_s(container, stream) or 0)
        yield container, stream


def picture_stream(container: InputContainer, name: object) -> av.VideoStream:
    """The largest moving picture: not cover art, and not a recorder's preview."""
    still = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & still]
    if not streams:
        raise CatsgError(f"{name}: it holds no video")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise CatsgError(f"{name}: FFmpeg has no decoder for its video")
    stream = max(streams, key=lambda s: s.codec_context.width * s.codec_context.height)
    check_size(name, stream.codec_context.width, stream.codec_context.height)
    return stream


def clock_resets(container: InputContainer) -> bool:
    """Whether timestamps may start anew in mid-file. Such formats state no length of their own."""
    return bool(container.format.flags & Flags.ts_discont.value)


def stated_duration_s(container: InputContainer, stream: av.VideoStream) -> float | None:
    if container.format.name == "avi" and stream.frames:
        # FFmpeg shortens the duration of a truncated AVI, but leaves its count of frames.
        return stream.frames * float(stream.time_base)
    if stream.duration:
        stated_s = stream.duration * float(stream.time_base)
        return None if clock_resets(container) and stated_s > MAX_DURATION_S else stated_s
    if not container.duration:
        return None
    # Matroska states when it ends, which is not its length if it starts late.
    start = (container.start_time or 0) if "matroska" in container.format.name else 0
    return (container.duration - start if container.duration > start else container.duration) / 1e6


def lacks_bytes(container: InputContainer, path: Path) -> bool:
    """Whether a file is cut short, for formats where FFmpeg then gives the shortened length."""
    size, head = path.stat().st_size, _head(path)
    if container.format.name == "mpegts":
        return all(size % packet for packet in (188, 192, 204))
    at = head.find(_ASF_FILE_PROPERTIES) if container.format.name == "asf" else -1
    return at >= 0 and int.from_bytes(head[at + 40 : at + 48], "little") > size


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)
