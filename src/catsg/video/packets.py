"""A stream's packets on one unbroken clock, whatever its container did to the timestamps."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import av
from av.container import InputContainer

from catsg.video.container import clock_resets

Packet: TypeAlias = "av.Packet[Any]"

_JUMP_S = 10.0
"""FFmpeg's own threshold between a pause and a clock that was set anew."""
_REORDER = 4
_DECODE_ORDER_ONLY = {"avi", "asf", "h264", "hevc", "m4v"}
_PADDING_BYTES = {"matroska,webm": 128, "flv": 128, "mpegts": 4096, "mpeg": 4096, "asf": 4096}
"""Formats that are read in file order, and what they may put between two packets."""
_HEADER_BYTES = 24


class _Arrival(NamedTuple):
    packet: Packet
    stamp: int | None
    after_rubbish: bool
    waited_s: float


class Packets:
    """Iterating gives the packets with mended timestamps, and notes damage to the container."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.container, self.stream = container, stream
        self.unit_s = float(stream.time_base)
        self.fps = float(stream.guessed_rate or stream.average_rate or 25)
        self.step = max(1, round(1 / self.fps / self.unit_s))
        self.in_decode_order = container.format.name in _DECODE_ORDER_ONLY
        """Then `pts` says when the n-th picture is shown, but not that it is this packet's."""
        self.clock_resets = clock_resets(container)
        self.holes: list[tuple[int, int]] = []
        """Timestamps between which the container has lost frames."""
        self.error: av.FFmpegError | None = None
        self.others_end_s = 0.0
        """Of the longest other stream, on the container's clock."""
        self.waited_s = 0.0
        """In all, for the source to deliver."""
        self._jump = _JUMP_S / self.unit_s

    def __iter__(self) -> Iterator[Packet]:
        shift, last, suspect, stamped = 0, None, 0, False
        for (packet, stamp, after_rubbish, waited_s), following in self._with_following():
            # A guessed decoding time shows a hole only some packets after it.
            suspect = _REORDER if after_rubbish else suspect - 1
            expected = 0 if last is None else last + self.step
            if stamp is not None and not stamped:
                # RTP's first packet comes without a time.
                shift, stamped = 0 if last is None else expected - stamp, True
            now = expected if stamp is None else stamp + shift
            gap = 0 if last is None else now - last
            backwards = gap < (-self._jump if packet.dts is None else 0)
            explained = after_rubbish or waited_s > gap * self.unit_s / 2
            if following is not None and abs(following + shift - expected) < self._jump < abs(gap):
                now, packet.pts = expected, None
            elif self.clock_resets and (backwards or (gap > self._jump and not explained)):
                shift, now = shift + expected - now, expected
            elif gap > 1.5 * self.step and suspect > 0:
                self.holes.append((expected, now))
            packet.pts = now if self.in_decode_order else self._shown_at(packet, shift, now)
            packet.dts = last = now
            suspect = _REORDER if packet.is_corrupt else suspect
            yield packet

    def _shown_at(self, packet: Packet, shift: int, dts: int) -> int | None:
        if packet.pts is None or (self.clock_resets and abs(packet.pts + shift - dts) > self._jump):
            return None
        return packet.pts + shift

    def _with_following(self) -> Iterator[tuple[_Arrival, int | None]]:
        """Only a packet that jumps waits for the next, which tells a stray time from a new one."""
        arrivals, last = self._demux(), None
        for arrival in arrivals:
            stamp = arrival.stamp
            jumps = stamp is not None and last is not None and abs(stamp - last) > self._jump
            following = next(arrivals, None) if jumps else None
            last = (following or arrival).stamp
            yield arrival, last if following else None
            if following:
                yield following, None

    def _demux(self) -> Iterator[_Arrival]:
        padding = _PADDING_BYTES.get(self.container.format.name)
        position, claimed, asked = None, 0, time.monotonic()
        try:
            for packet in self.container.demux():
                if packet.stream_index != self.stream.index or not packet.size:
                    claimed += packet.size + _HEADER_BYTES
                    end = (packet.pts or 0) + (packet.duration or 0)
                    self.others_end_s = max(self.others_end_s, end * float(packet.time_base))
                    continue
                after_rubbish = False
                if packet.pos is not None and padding:
                    passed = packet.pos - (position or packet.pos)
                    after_rubbish = passed > 1.1 * claimed + padding
                    position, claimed = packet.pos, 0
                claimed += packet.size
                stamp = packet.pts if packet.dts is None else packet.dts
                waited_s = time.monotonic() - asked
                self.waited_s += waited_s
                yield _Arrival(packet, stamp, after_rubbish, waited_s)
                asked = time.monotonic()
        except av.FFmpegError as error:
            self.error = error
