"""Every frame of one stream in the order of showing, numbered and timed, decoded only if needed."""

import heapq
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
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
_SKIPS_SAFELY = {"h264", "mpeg2video"}
"""HEVC is missing because its higher temporal layers refer to "non-reference" frames."""
_REPORTS_ERRORS = {"h264"}
"""Their word counts, since a container also cries wolf where two streams were joined."""


class Slot(NamedTuple):
    """A frame's place in time. It has no sample if it was passed over or lost, or marks the end."""

    number: int
    time_s: float
    sample: Sample | None = None


def tick(time_s: float) -> int:
    """The first multiple of 0.2 s that is not before this time."""
    return math.ceil(time_s * RATE_HZ - 1e-6)


class Decoder:
    """`start` gives the first frame its number and time, where it continues another stream."""

    def __init__(
        self, container: InputContainer, stream: av.VideoStream, name: object, start: Slot
    ) -> None:
        self.stream, self.codec, self.name, self.start = stream, stream.codec_context, name, start
        self.packets = Packets(container, stream)
        self.missing = Spans("Frames are missing or cannot be decoded")
        self.corrupt = Spans("Frames are partly corrupt")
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
        self._number = start.number
        self._shown: int | None = None
        self._length = self.packets.step

    def slots(self, ticks_only: bool = False) -> Iterator[Slot]:
        """With `ticks_only`, frames that no tick shows are passed over where that is free."""
        plan = self._plan() if ticks_only else ((packet, False) for packet in self.packets)
        for packet, spare in chain(plan, [(None, False)]):
            for frame in self._decode(packet, spare):
                yield from self._place(frame)
        if self._shown is None:
            yield self.start
            return
        yield from self._without_picture(math.inf)
        yield Slot(self._number, self._time_s(self._shown + self._length))

    def _plan(self) -> Iterator[tuple[Packet, bool]]:
        """Each packet, and whether a later frame is known to replace it before the next tick."""
        packets = iter(self.packets)
        ahead = deque(islice(packets, _NEIGHBOURS))
        behind: deque[int | None] = deque(maxlen=_NEIGHBOURS)
        while ahead:
            packet = ahead.popleft()
            ahead.extend(islice(packets, 1))
            near = chain(behind, (other.pts for other in ahead if not other.is_discard))
            # The last packet is always decoded: it shows whether the file was cut short.
            yield packet, bool(ahead) and self._replaced(packet.pts, near)
            behind.append(None if packet.is_discard else packet.pts)

    def _replaced(self, pts: int | None, near: Iterable[int | None]) -> bool:
        if self._shown is None or pts is None or self._reordered:
            return False
        # Where each field is a packet of its own, a frame's successor cannot be told.
        if self._interlaced and not self.codec.codec.intra_only:
            return False
        successor = min((other for other in near if other and other > pts), default=None)
        return successor is not None and tick(self._time_s(successor)) == tick(self._time_s(pts))

    @property
    def _reordered(self) -> bool:
        return self.packets.in_decode_order and self.codec.has_b_frames

    def _decode(self, packet: "Packet | None", spare: bool) -> list[av.VideoFrame]:
        if packet is not None and packet.pts is not None and not packet.is_discard:
            heapq.heappush(self._awaited, (packet.pts, spare))
            if self._origin is None and packet.is_keyframe:
                self._origin = packet.pts
            if packet.is_corrupt and self.codec.name not in _REPORTS_ERRORS:
                self._flagged.add(packet.pts)
        if spare and self.codec.codec.intra_only:
            return []
        if self.codec.name in _SKIPS_SAFELY:
            self.codec.skip_frame = "NONREF" if spare else "DEFAULT"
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
        number, time_s, _ = self._advance(pts)
        yield Slot(number, time_s, Sample.of_frame(number, time_s, frame, self._display))

    def _without_picture(self, before: float) -> Iterator[Slot]:
        while self._awaited and self._awaited[0][0] < before:
            pts, spare = heapq.heappop(self._awaited)
            since = math.inf if self._shown is None else pts - self._shown
            second_field = self._interlaced and since < 0.75 * self._length
            if pts < (self._origin or 0) or since <= 0 or second_field:
                continue
            if not spare:
                self.missing.add(self._time_s(pts), self._time_s(pts + self.packets.step))
            yield self._advance(pts)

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
        return self.start.time_s + (exact_s if abs(exact_s - time_s) < 0.99 * unit_s else time_s)
