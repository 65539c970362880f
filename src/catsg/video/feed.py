"""A live source as samples at 5 per second: a camera, a stream, a pipe, or a file at its pace."""

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path

import av
import cv2

from catsg.errors import CatsgError
from catsg.video.addresses import SCHEMES, is_url, without_secrets
from catsg.video.container import DECODER_OPTIONS, SELF_CONTAINED, picture_stream
from catsg.video.damage import Spans
from catsg.video.decoding import Decoder, Slot, on_ticks, tick
from catsg.video.limits import check_size
from catsg.video.reading import Video
from catsg.video.sample import Sample

PATIENCE_S = 30.0
_SILENCE_S = 15.0
"""After this long without data a connection is taken for dead."""
_RETRY_S = 0.5
_BEHIND_S = 1.0
"""Whole groups of pictures are passed over once decoding is this late."""


class Feed:
    """Reads in a thread of its own, and keeps only the newest sample for whoever iterates.

    A stream that breaks off is opened again, until it has been away for `patience_s`.
    """

    def __init__(
        self, source: str, patience_s: float = PATIENCE_S, notify: Callable[[str], object] = str
    ) -> None:
        self.source, self.patience_s, self.notify = source, patience_s, notify
        self.name = "standard input" if source == "-" else without_secrets(source)
        self.is_file = not is_url(source) and Path(source).is_file()
        self.dropped = 0
        """Samples that a newer one replaced before they were taken, or that were not decoded."""
        self._flaws, self._away = list[Spans](), Spans("The source was away")
        self._video: Video | None = None
        self._turn = threading.Condition()
        self._waiting: tuple[Sample, float] | None = None
        self._error: Exception | None = None
        self._over = False
        self._began = 0.0

    @property
    def damage(self) -> list[str]:
        dropped = [f"{self.dropped} samples were dropped to keep up."] if self.dropped else []
        flaws = [sentence for spans in (*self._flaws, self._away) for sentence in spans.sentences()]
        return (self._video.damage if self._video else []) + flaws + dropped

    def __iter__(self) -> Generator[tuple[Sample, float], None, None]:
        """Each sample, and when it arrived by `time.monotonic`."""
        # A daemon, because nothing can wake a thread that waits on a silent pipe.
        reader = threading.Thread(target=self._read, daemon=True)
        reader.start()
        try:
            while (arrival := self._take()) is not None:
                yield arrival
        finally:
            self._end()
            reader.join(0.5)
        if self._error:
            raise self._error

    def _take(self) -> tuple[Sample, float] | None:
        with self._turn:
            # Windows delivers Ctrl-C only between waits.
            while not self._turn.wait_for(lambda: self._waiting or self._over, 0.2):
                pass
            arrival, self._waiting = self._waiting, None
            self._turn.notify_all()
            return arrival

    def _end(self) -> None:
        with self._turn:
            self._over = True
            self._turn.notify_all()

    def _read(self) -> None:
        try:
            for sample in self._samples():
                arrived = time.monotonic()
                with self._turn:
                    # A source that runs ahead of the clock can wait without anyone falling behind.
                    ahead_s = -self._late_s(sample.time_s or 0)
                    self._turn.wait_for(lambda: self._waiting is None or self._over, ahead_s)
                    if self._over:
                        return
                    self.dropped += self._waiting is not None
                    self._waiting = sample, arrived
                    self._turn.notify_all()
        except Exception as error:
            self._error = error
        finally:
            self._end()

    def _late_s(self, time_s: float) -> float:
        return time.monotonic() - self._began - time_s

    def _samples(self) -> Iterable[Sample]:
        source, self._began = self.source, time.monotonic()
        if is_url(source):
            if source.partition(":")[0].lower() not in SCHEMES:
                raise CatsgError(
                    f"{self.name}: a stream's address starts with {', '.join(SCHEMES)}"
                )
            protocols = ",".join([*SCHEMES, "tls", "httpproxy"])
            return self._lasting(lambda start: self._streamed(source, protocols, start))
        if self.is_file:
            return self._paced(Path(source))
        if source.isdecimal() or Path(source).is_char_device():
            return self._lasting(self._captured)
        if source == "-" or Path(source).is_fifo() or source.startswith("\\\\.\\pipe\\"):
            address = "pipe:0" if source == "-" else f"file:{source}"
            return self._lasting(lambda start: self._streamed(address, "pipe,file", start))
        raise CatsgError(f"{self.name}: no such file, pipe or device")

    def _counted(self, slots: Iterator[Slot]) -> Iterator[Slot]:
        """A frame that was passed over is dropped if a tick would have shown it."""
        before = None
        for slot in slots:
            if before and before.passed_over:
                self.dropped += tick(before.time_s) < tick(slot.time_s)
            before = slot
            yield slot

    def _paced(self, path: Path) -> Iterator[Sample]:
        video = self._video = Video([path])
        self._began = time.monotonic()
        slots = video.slots(True, lambda slot: self._late_s(slot.time_s) > _BEHIND_S)
        for sample in on_ticks(self._counted(slots)):
            with self._turn:
                self._turn.wait_for(lambda: self._over, -self._late_s(sample.time_s or 0))
            yield sample

    def _lasting(self, connect: Callable[[Slot], Iterator[Slot]]) -> Iterator[Sample]:
        """`connect` raises `ConnectionError` if the source may come back."""
        last, seen_at, announced = None, 0.0, False

        def noted(slots: Iterator[Slot]) -> Iterator[Slot]:
            nonlocal last, seen_at, announced
            for slot in slots:
                if slot.sample:
                    if announced and last:
                        self._away.add(last.time_s, slot.time_s)
                        self.notify(f"{self.name}: back")
                    last, seen_at, announced = slot, time.monotonic(), False
                if self._over:
                    return
                yield slot

        while not self._over:
            start = Slot(1, 0.0)
            if last:
                away_s = max(0.4, time.monotonic() - seen_at)
                rate = (last.number - 1) / last.time_s if last.time_s else 5
                start = Slot(last.number + 1 + int(away_s * rate), last.time_s + away_s)
            try:
                yield from on_ticks(noted(connect(start)), eager=True)
                if last is None:
                    raise ConnectionError("it sent no picture")
                return
            except ConnectionError as error:
                if last is None:
                    raise CatsgError(f"{self.name}: {error}") from None
                if time.monotonic() - seen_at > self.patience_s:
                    return
                if not announced:
                    self.notify(f"{self.name}: {error}; trying again for {self.patience_s:g} s")
                announced = True
                time.sleep(_RETRY_S)

    def _streamed(self, address: str, protocols: str, start: Slot) -> Iterator[Slot]:
        remote = is_url(self.source)
        options = {
            "format_whitelist": f"{SELF_CONTAINED},rtsp,rtp",
            "protocol_whitelist": protocols,
            "analyzeduration": "200000",
            "overrun_nonfatal": "1",
            "rtsp_flags": "prefer_tcp",
            **DECODER_OPTIONS,
        }
        try:
            container = av.open(
                address, "r", options=options, timeout=_SILENCE_S if remote else None
            )
        except av.FFmpegError as error:
            # The exception itself repeats the address, password included.
            raise ConnectionError(f"no video can be read from it ({error.strerror})") from None
        with container:
            decoder = Decoder(container, picture_stream(container, self.name), self.name, start)
            # Each further frame thread would hold back one frame.
            decoder.codec.thread_type = "SLICE"
            self._flaws += [decoder.missing, decoder.corrupt]
            yield from self._counted(decoder.slots(passing=_Backlog(decoder)))
            if remote and (decoder.packets.error or not container.size):
                raise ConnectionError("the stream broke off")

    def _captured(self, start: Slot) -> Iterator[Slot]:
        camera = cv2.VideoCapture(int(self.source) if self.source.isdecimal() else self.source)
        try:
            # A device gives the nearest size that it has; its default is often 640x480.
            camera.set(cv2.CAP_PROP_FRAME_WIDTH, 1920)
            camera.set(cv2.CAP_PROP_FRAME_HEIGHT, 1080)
            number, first = start.number, None
            while (bgr := camera.read()[1]) is not None:
                now = time.monotonic()
                first = first or now
                time_s = start.time_s + now - first
                check_size(self.name, bgr.shape[1], bgr.shape[0])
                rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
                yield Slot(number, time_s, Sample.of_array(number, time_s, rgb))
                number += 1
        finally:
            camera.release()
        raise ConnectionError("the capture device gives no picture")


class _Backlog:
    """Whether decoding has used more time than the frames so far were on show."""

    def __init__(self, decoder: Decoder) -> None:
        self.packets, self.least = decoder.packets, float("inf")

    def __call__(self, slot: Slot) -> bool:
        balance_s = time.monotonic() - self.packets.waited_s - slot.time_s
        self.least = min(self.least, balance_s)
        return balance_s - self.least > _BEHIND_S
