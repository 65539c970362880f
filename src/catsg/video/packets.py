"""A stream's packets on one unbroken clock, whatever its container did to the timestamps."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import av
from av.container import InputContainer

from catsg.video.container import clock_resets

Packet: TypeAlias = "av.Packet[Any]"

_JUMP_S = 10.0
"""FFmpeg's own threshold between a pause and a broadcast clock that was set anew."""
_HOLE_BYTES = 4096
_REORDER = 4
_DECODE_ORDER_ONLY = {"avi", "asf", "h264", "hevc", "m4v"}


class Packets:
    """Iterating gives each packet with a `pts`, and notes what the container shows of damage."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.container, self.stream = container, stream
        self.unit_s = float(stream.time_base)
        self.fps = float(stream.guessed_rate or stream.average_rate or 25)
        self.step = max(1, round(1 / self.fps / self.unit_s))
        self.in_decode_order = container.format.name in _DECODE_ORDER_ONLY
        """Then `pts` says when the n-th picture is shown, but not that it is this packet's."""
        self.clock_resets = clock_resets(container)
        self.holes: list[tuple[int, int]] = []
        """Timestamps between which the container held bytes that were no frames."""
        self.error: av.FFmpegError | None = None
        self.end_s = 0.0
        """Of the longest stream, on the container's clock."""

    def __iter__(self) -> Iterator[Packet]:
        resets, jump, shift, last = self.clock_resets, _JUMP_S / self.unit_s, 0, None
        # A guessed decoding time shows a hole only some packets after it.
        suspect = 0
        for packet, skipped_bytes, following in self._with_following():
            suspect = _REORDER if skipped_bytes > _HOLE_BYTES else suspect - 1
            own = _decode_time(packet)
            expected = 0 if last is None else last + self.step
            now = expected if own is None else own + shift
            if last is not None and own is not None:
                if abs(now - last) > jump and following and abs(following + shift - last) < jump:
                    now, packet.pts = expected, None
                elif now - expected > self.step / 2 and (
                    suspect > 0
                    and (skipped_bytes > _HOLE_BYTES or not resets or now - last <= jump)
                ):
                    self.holes.append((expected, now))
                elif resets and not (-jump if packet.dts is None else 0) <= now - last <= jump:
                    shift, now = shift + expected - now, expected
            if packet.pts is not None and resets and abs(packet.pts + shift - now) > jump:
                packet.pts = None
            if self.in_decode_order:
                packet.pts = now
            elif packet.pts is not None:
                packet.pts += shift
            packet.dts = last = now
            suspect = _REORDER if packet.is_corrupt else suspect
            yield packet

    def _with_following(self) -> Iterator[tuple[Packet, int, int | None]]:
        """Only a packet that jumps waits for the next, which tells a stray time from a new one."""
        packets, last = self._demux(), None
        for packet, skipped in packets:
            own = _decode_time(packet)
            jumps = own is not None and last is not None and abs(own - last) * self.unit_s > _JUMP_S
            following = next(packets, None) if jumps else None
            last = _decode_time(following[0] if following else packet)
            yield packet, skipped, last if following else None
            if following:
                yield *following, None

    def _demux(self) -> Iterator[tuple[Packet, int]]:
        """Each of the stream's packets, and the bytes before it that belong to no packet."""
        position, unclaimed = None, 0
        try:
            for packet in self.container.demux():
                if not packet.size:
                    continue
                if packet.pts is not None:
                    end = packet.pts + (packet.duration or 0)
                    self.end_s = max(self.end_s, end * float(packet.time_base))
                if packet.stream_index != self.stream.index:
                    unclaimed -= packet.size
                    continue
                if packet.pos is not None:
                    unclaimed += packet.pos - (position or packet.pos)
                    position = packet.pos
                yield packet, unclaimed
                unclaimed = -packet.size
        except av.FFmpegError as error:
            self.error = error


def _decode_time(packet: Packet) -> int | None:
    return packet.pts if packet.dts is None else packet.dts
