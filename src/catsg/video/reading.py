"""A recording as samples at 5 per second: one video, several that were split, or stills."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Protocol

from catsg.errors import CatsgError
from catsg.video.addresses import refuse_url
from catsg.video.container import lacks_bytes, open_video, stated_duration_s
from catsg.video.damage import clock
from catsg.video.decoding import Decoder, Passing, Slot, on_ticks
from catsg.video.limits import MAX_SIDE, check_duration
from catsg.video.sample import Sample
from catsg.video.stills import is_still, number_stills, read_still

__all__ = ["Recording", "Sample", "Stills", "Video", "fingerprint", "open_recording"]

_PROBES, _PROBE_BYTES = 64, 16384
_SLACK_S = 0.15
_REACH = 16
"""A frame is decoded at most this many places from where it is shown."""


class Recording(Protocol):
    width: int
    height: int
    """Of the first picture, as a player shows it."""
    duration_s: float | None
    """As stated by the files; after `samples` has run to its end, as found."""
    fingerprint: str
    stills: bool
    damage: list[str]
    """What could not be read. Complete after `samples` has run to its end."""

    def samples(self) -> Iterator[Sample]:
        """The frame on show at each multiple of 0.2 s, each frame once; or every still."""

    def frames(self, keys: Iterable[int]) -> Iterator[Sample]:
        """Those of these frame numbers that can be read, in rising order."""


def open_recording(paths: Sequence[Path], source_fps: float | None = None) -> Recording:
    """Several paths are the parts of one surgery, in order. `source_fps` is for stills."""
    files = _files(paths)
    return Stills(files, source_fps) if all(map(is_still, files)) else Video(files)


def fingerprint(paths: Sequence[Path]) -> str:
    """Of each file's size and of 1 MB spread over it: the same after a move, and quick to take."""
    digest = hashlib.sha256()
    for path in _files(paths):
        size = path.stat().st_size
        digest.update(f"{size} {path.name if is_still(path) else ''}".encode(errors="replace"))
        starts = range(0, size, max(_PROBE_BYTES, size // _PROBES))
        with path.open("rb") as file:
            for start in [*starts, max(0, size - _PROBE_BYTES)]:
                file.seek(start)
                digest.update(file.read(_PROBE_BYTES))
    return digest.hexdigest()[:32]


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in map(Path, paths):
        refuse_url(path)
        if not (path.is_file() or path.is_dir()):
            raise CatsgError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
        found = sorted(filter(is_still, path.iterdir())) if path.is_dir() else [path]
        if not found:
            raise CatsgError(f"{path}: the folder holds no stills (for videos: analyze_many)")
        files += found
    return files


class Video:
    stills = False

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = _files(paths)
        self.damage: list[str] = []
        lengths, rates, sizes = zip(*map(_probe, self.paths), strict=True)
        self.height, self.width = sizes[0]
        self.fps: float = max(rates)
        self.duration_s: float | None = None if None in lengths else sum(lengths)
        check_duration(self.paths[0], self.duration_s or 0)
        self.fingerprint = fingerprint(self.paths)

    def samples(self) -> Iterator[Sample]:
        return on_ticks(self.slots(ticks_only=True))

    def frames(self, keys: Iterable[int]) -> Iterator[Sample]:
        wanted = set(map(int, keys))
        last = max(wanted, default=0)
        near = {key // _REACH + side for key in wanted for side in (-1, 0, 1)}
        for slot in self.slots(passing=lambda slot: slot.number // _REACH not in near):
            if slot.sample and slot.number in wanted:
                yield slot.sample
            if slot.number >= last:
                return

    def slots(self, ticks_only: bool = False, passing: Passing | None = None) -> Iterator[Slot]:
        """Every frame of every part, and then the end."""
        end, self.damage = Slot(1, 0.0), []
        for path in self.paths:
            with open_video(path) as (container, stream):
                decoder = Decoder(container, stream, path, end)
                for slot, end in pairwise(decoder.slots(ticks_only, passing)):
                    check_duration(path, end.time_s)
                    yield slot
                sentences = decoder.missing.sentences() + decoder.corrupt.sentences()
                if decoder.lost_start_s > _SLACK_S:
                    lost = f"Its first {decoder.lost_start_s:.1f} s cannot be decoded"
                    sentences.insert(0, f"{lost}, and do not count in its times.")
                self.duration_s = end.time_s
                if lost_s := _lost_ending_s(decoder, end):
                    sentences.append(
                        f"It ends at {clock(end.time_s)}; the last {lost_s:.1f} s are missing."
                    )
                    lost_frames = round(lost_s * decoder.packets.fps)
                    end = Slot(end.number + lost_frames, end.time_s + lost_s)
                elif decoder.packets.error or lacks_bytes(container, path):
                    sentences.append(f"It is cut short at {clock(end.time_s)}.")
            prefix = f"{path.name}: " if len(self.paths) > 1 else ""
            self.damage += [prefix + sentence for sentence in sentences]
        yield Slot(end.number, self.duration_s or 0.0)


def _probe(path: Path) -> tuple[float | None, float, tuple[int, int]]:
    with open_video(path) as (container, stream):
        decoder = Decoder(container, stream, path, Slot(1, 0.0))
        first = next((slot.sample for slot in decoder.slots() if slot.sample), None)
        if first is None:
            # FFmpeg forgets a size that it has refused.
            too_large = f"; it may be over the limit of {MAX_SIDE} pixels a side"
            hint = "" if stream.codec_context.width else too_large
            raise CatsgError(f"{path}: none of its frames can be decoded{hint}")
        size = first.height, first.width
        return stated_duration_s(container, stream), decoder.packets.fps, size


def _lost_ending_s(decoder: Decoder, end: Slot) -> float:
    container, stream, packets = decoder.packets.container, decoder.stream, decoder.packets
    stated_s = stated_duration_s(container, stream)
    if stated_s is None or packets.clock_resets or container.duration_estimation_method != "stream":
        return 0.0
    found_s = end.time_s - decoder.start.time_s
    if not stream.duration or container.format.name == "asf":
        # The length is then that of the longest stream, which may be the sound.
        found_s = max(found_s, packets.others_end_s - (container.start_time or 0) / 1e6)
    return stated_s - found_s if stated_s - found_s > max(_SLACK_S, 2.5 / packets.fps) else 0.0


class Stills:
    stills = True

    def __init__(self, paths: Sequence[Path], source_fps: float | None) -> None:
        self.paths, self.source_fps = number_stills(paths), source_fps
        self.damage: list[str] = []
        self._first_key = min(1, *self.paths)
        last_s = self._time_s(max(self.paths))
        self.duration_s = None if last_s is None else last_s + 1 / (source_fps or 1)
        check_duration(paths[0].parent, self.duration_s or 0)
        first = next(self.samples(), None)
        if first is None:
            others = ", nor can any other in its folder" * (len(paths) > 1)
            raise CatsgError(f"{paths[0]}: the picture cannot be decoded{others}")
        self.height, self.width = first.height, first.width
        self.fingerprint = fingerprint(paths)

    def samples(self) -> Iterator[Sample]:
        return self.frames(self.paths)

    def frames(self, keys: Iterable[int]) -> Iterator[Sample]:
        self.damage = []
        for key in sorted(self.paths.keys() & set(map(int, keys))):
            if (rgb := read_still(self.paths[key])) is None:
                self.damage.append(f"{self.paths[key].name} cannot be decoded.")
            else:
                yield Sample.of_array(key, self._time_s(key), rgb)

    def _time_s(self, key: int) -> float | None:
        return (key - self._first_key) / self.source_fps if self.source_fps else None
