"""Every frame of one stream in the order of showing, numbered and timed, decoded only if needed."""

import heapq
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from itertools import chain, islice
from typing import NamedTuple

import av
from av.container import InputContainer

from catsg.graph.scene_graphs import RATE_HZ
from catsg.video.container import DECODER_OPTIONS
from catsg.video.damage import Spans
from catsg.video.limits import check_size
from catsg.video.packets import Packet, Packets
from catsg.video.sample import Display, Sample

_NEIGHBOURS = 4
"""Packets on either side among which a frame's successor is looked for."""
_ROUNDING_S = 0.002
_SKIPS_SAFELY = {"h264", "mpeg2video"}
"""HEVC is missing because its higher temporal layers refer to "non-reference" frames."""
_REPORTS_ERRORS = {"h264"}
"""Their word counts, since a container also cries wolf where two streams were joined."""


class Slot(NamedTuple):
    """A frame's place in time. It has no sample if it was passed over or lost, or marks the end."""

    number: int
    time_s: float
    sample: Sample | None = None
    passed_over: bool = False


Passing = Callable[[Slot], bool]
"""Told roughly where the stream is, says that no frame there is wanted."""


class _Need(Enum):
    WHOLE = auto()
    AS_REFERENCE = auto()
    NONE = auto()


def tick(time_s: float) -> int:
    """The first multiple of 0.2 s that is not before this time."""
    return math.ceil(time_s * RATE_HZ - 1e-6)


def on_ticks(slots: Iterable[Slot], eager: bool = False) -> Iterator[Sample]:
    """The frame on show at each tick, which is known when the next one comes.

    `eager` does not wait for that while the rate is steady.
    """
    held, served, interval_s = None, -1, math.inf
    for slot in slots:
        steady = False
        if held:
            if held.sample and served < tick(held.time_s) < tick(slot.time_s):
                served = tick(held.time_s)
                yield held.sample
            steady = abs(slot.time_s - held.time_s - interval_s) < _ROUNDING_S
            interval_s = slot.time_s - held.time_s
        held, due = slot, tick(slot.time_s)
        earliest_next_s = slot.time_s + (interval_s - _ROUNDING_S if steady else 1e-5)
        if eager and slot.sample and served < due < tick(earliest_next_s):
            served = due
            yield slot.sample


class Decoder:
    """`start` gives the first frame its number and time, where it continues another stream."""

    def __init__(
        self, container: InputContainer, stream: av.VideoStream, name: object, start: Slot
    ) -> None:
        self.stream, self.codec, self.name, self.start = stream, stream.codec_context, name, start
        self.packets = Packets(container, stream)
        self.missing = Spans("Frames are missing or cannot be decoded")
        self.corrupt = Spans("Frames are partly corrupt")
        self.lost_start_s = 0.0
        """Of a stream that begins between two key frames."""
        self.codec.options = dict(DECODER_OPTIONS)
        self.codec.thread_type = "AUTO"
        # Threads cost processor time, so there are only as many as it takes to feed the model.
        cores = os.cpu_count() or 1
        load = self.codec.width * self.codec.height * self.packets.fps / (1920 * 1080 * 32)
        self.codec.thread_count = max(1, min(8, cores, cores // 2 * math.ceil(load)))
        self._awaited: list[tuple[int, bool]] = []
        """A heap of the timestamps sent in, each with whether it was passed over on purpose."""
        self._flagged: set[int] = set()
        self._origin: int | None = None
        self._display: Display | None = None
        self._interlaced = False
        self._restart: Packet | None = None
        """The key frame at which decoding resumes after groups were passed over."""
        self._number = start.number
        self._shown: int | None = None
        self._length = self.packets.step

    def slots(self, ticks_only: bool = False, passing: Passing | None = None) -> Iterator[Slot]:
        """With `ticks_only`, frames that no tick shows are passed over where that is free."""
        plan = self._plan() if ticks_only else ((packet, _Need.WHOLE) for packet in self.packets)
        if passing:
            plan = self._pass_over_groups(plan, passing)
        for packet, need in chain(plan, [(None, _Need.WHOLE)]):
            for frame in self._decode(packet, need):
                yield from self._place(frame)
        if self._shown is None:
            yield self.start
            return
        yield from self._without_picture(math.inf)
        yield Slot(self._number, self._time_s(self._shown + self._length))

    def _plan(self) -> Iterator[tuple[Packet, _Need]]:
        """A frame is not needed if a later one is known to replace it before the next tick."""
        packets = iter(self.packets)
        replaced = _Need.NONE if self.codec.codec.intra_only else _Need.AS_REFERENCE
        ahead = deque(islice(packets, _NEIGHBOURS))
        behind: deque[int | None] = deque(maxlen=_NEIGHBOURS)
        while ahead:
            packet = ahead.popleft()
            ahead.extend(islice(packets, 1))
            near = chain(behind, (other.pts for other in ahead if not other.is_discard))
            # The last packet is always decoded: it shows whether the file was cut short.
            yield packet, replaced if ahead and self._replaced(packet.pts, near) else _Need.WHOLE
            behind.append(None if packet.is_discard else packet.pts)

    def _replaced(self, pts: int | None, near: Iterable[int | None]) -> bool:
        if self._shown is None or pts is None or self._reordered or self._by_fields:
            return False
        successor = min((other for other in near if other and other > pts), default=None)
        return successor is not None and tick(self._time_s(successor)) == tick(self._time_s(pts))

    def _pass_over_groups(
        self, plan: Iterator[tuple[Packet, _Need]], passing: Passing
    ) -> Iterator[tuple[Packet, _Need]]:
        """Unwanted packets are held, and let go undecoded if a key frame comes first."""
        held: list[tuple[Packet, _Need]] = []
        for packet, need in plan:
            if packet.is_keyframe and held:
                yield from ((unwanted, _Need.NONE) for unwanted, _ in held)
                held, self._restart = [], packet
            if self._restart is not None and (packet.pts or math.inf) < (self._restart.pts or 0):
                # In an open group these lean on the frames that were let go.
                need = _Need.NONE
            held.append((packet, need))
            number = self._number + len(self._awaited) + len(held)
            countable = self._shown is not None and not self._reordered and not self._by_fields
            if not countable or not passing(Slot(number, self._time_s(packet.dts or 0))):
                yield from held
                held = []
        yield from ((unwanted, _Need.NONE) for unwanted, _ in held)

    @property
    def _reordered(self) -> bool:
        return self.packets.in_decode_order and self.codec.has_b_frames

    @property
    def _by_fields(self) -> bool:
        """Whether each field may be a packet of its own, so that packets do not count frames."""
        return self._interlaced and not self.codec.codec.intra_only

    def _decode(self, packet: "Packet | None", need: _Need) -> list[av.VideoFrame]:
        spare = need is not _Need.WHOLE
        if packet is not None and packet.pts is not None and not packet.is_discard:
            heapq.heappush(self._awaited, (packet.pts, spare))
            if self._origin is None and packet.is_keyframe:
                self._origin = packet.pts
            if packet.is_corrupt and self.codec.name not in _REPORTS_ERRORS:
                self._flagged.add(packet.pts)
        if need is _Need.NONE:
            return []
        frames = []
        if packet is self._restart and packet is not None:
            frames = self._send(None)
            self.codec.flush_buffers()
        if self.codec.name in _SKIPS_SAFELY:
            self.codec.skip_frame = "NONREF" if spare else "DEFAULT"
        return frames + self._send(packet)

    def _send(self, packet: "Packet | None") -> list[av.VideoFrame]:
        try:
            return self.codec.decode(packet)
        except av.FFmpegError:
            # The frame stays awaited, and is reported once a later one has come in its place.
            return []

    def _place(self, frame: av.VideoFrame) -> Iterator[Slot]:
        pts = frame.pts
        if self._reordered and self._awaited and pts is not None:
            pts = max(self._awaited[0][0], pts if frame.key_frame else -(2**62))
        if pts is None:
            pts = 0 if self._shown is None else self._shown + self._length
        if self._display is None:
            self._display = Display.of(self.stream, frame)
            self._origin = pts if self._origin is None else min(pts, self._origin)
        self._interlaced = frame.interlaced_frame
        yield from self._without_picture(pts)
        while self._awaited and self._awaited[0][0] == pts:
            heapq.heappop(self._awaited)
        if self._shown is not None and pts <= self._shown:
            return
        if frame.is_corrupt or pts in self._flagged:
            self.corrupt.add(self._time_s(pts), self._time_s(pts + self.packets.step))
        self._length = frame.duration or self.packets.step
        check_size(self.name, *self._display.size(frame)[::-1])
        slot = self._advance(pts)
        yield slot._replace(sample=Sample.of_frame(slot.number, slot.time_s, frame, self._display))

    def _without_picture(self, before: float) -> Iterator[Slot]:
        while self._awaited and self._awaited[0][0] < before:
            pts, spare = heapq.heappop(self._awaited)
            since = math.inf if self._shown is None else pts - self._shown
            second_field = self._interlaced and since < 0.75 * self._length
            self.lost_start_s = max(
                self.lost_start_s, ((self._origin or 0) - pts) * self.packets.unit_s
            )
            if pts < (self._origin or 0) or since <= 0 or second_field:
                continue
            if not spare:
                self.missing.add(self._time_s(pts), self._time_s(pts + self.packets.step))
            yield self._advance(pts)._replace(passed_over=spare)

    def _advance(self, pts: int) -> Slot:
        holes = self.packets.holes
        while holes and holes[0][1] <= pts and self._shown is not None:
            start, end = holes.pop(0)
            self._number += round((end - start) * self.packets.unit_s * self.packets.fps)
            self.missing.add(self._time_s(start), self._time_s(end))
        self._shown, self._number = pts, self._number + 1
        return Slot(self._number - 1, self._time_s(pts))

    def _time_s(self, pts: int) -> float:
        unit_s, fps = self.packets.unit_s, self.packets.fps
        time_s = (pts - (self._origin or 0)) * unit_s
        # Some containers round to milliseconds, which would move a frame across a tick.
        exact_s = round(time_s * fps) / fps
        rounded = abs(exact_s - time_s) < min(0.99 * unit_s, _ROUNDING_S)
        return self.start.time_s + (exact_s if rounded else time_s)
