"""H.264 in MP4 that any browser plays. It carries pictures only: no sound, tags or dates."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from catsg.errors import CatsgError
from catsg.files import replacing
from catsg.video.decoding import tick
from catsg.video.reading import Video
from catsg.video.sample import WHOLE, Crop, Picture, Size

BROWSER_SIDE = 1280
BROWSER_FPS = 30
_CLOCK = Fraction(1, 90000)
_BT709, _LIMITED_RANGE = 1, 1


class VideoWriter:
    """A context manager; the file appears when the block succeeds.

    `size` is height and width, rounded down to even numbers. Pictures of another size are scaled.
    """

    def __init__(
        self, path: Path, size: Size, fps: float, quality: int = 20, preset: str = "veryfast"
    ) -> None:
        self.path, self.fps = Path(path), Fraction(fps).limit_denominator(1001)
        self.height, self.width = (max(2, side // 2 * 2) for side in size)
        self._options = {"crf": str(quality), "preset": preset}
        self._converter = VideoReformatter()
        self._count, self._pts = 0, -1

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            draft = stack.enter_context(replacing(self.path))
            options = {"movflags": "+faststart", "fflags": "+bitexact"}
            self._file = stack.enter_context(av.open(f"file:{draft}", "w", "mp4", options=options))
            self._stream: Any = self._file.add_stream("libx264", self.fps, options=self._options)
            codec = self._stream.codec_context
            codec.width, codec.height, codec.pix_fmt = self.width, self.height, "yuv420p"
            codec.time_base, codec.color_range = _CLOCK, _LIMITED_RANGE
            codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
            # A key frame every second keeps seeking quick.
            codec.gop_size = max(1, round(self.fps))
            self._stack = stack.pop_all()
        return self

    def write(self, rgb: Picture, time_s: float | None = None) -> None:
        """Without `time_s`, the n-th picture comes at n / fps."""
        frame = self._converter.reformat(
            av.VideoFrame.from_ndarray(rgb, "rgb24"),
            self.width,
            self.height,
            "yuv420p",
            dst_colorspace="ITU709",
            dst_color_range="MPEG",
            threads=1,
        )
        due = round((self._count / self.fps if time_s is None else time_s) / _CLOCK)
        self._count, self._pts = self._count + 1, max(due, self._pts + 1)
        frame.pts, frame.time_base = self._pts, _CLOCK
        self._mux(frame)

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is not None:
            self._stack.__exit__(*failure)
            return
        with self._stack:
            if not self._count:
                raise CatsgError(f"{self.path}: there are no frames to write")
            self._mux(None)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = round(1 / self.fps / packet.time_base)
            self._file.mux(packet)


def copy_for_browser(
    paths: Sequence[Path],
    output: Path,
    start_s: float | None = None,
    end_s: float | None = None,
    crop: Crop | None = None,
    on_progress: Callable[[float], None] | None = None,
    hidden: Callable[[float], bool] | None = None,
) -> None:
    """Encode a recording anew, upright and on the clock of its graphs, less `start_s`.

    Every frame that was analyzed is kept. `on_progress` is told the recording's time, and where
    `hidden` says so of that time the picture is black.
    """
    video, start_s = Video(paths), start_s or 0.0
    x1, y1, x2, y2 = crop or WHOLE
    height, width = video.height * (y2 - y1), video.width * (x2 - x1)
    scale = min(1, BROWSER_SIDE / max(height, width))
    size = round(height * scale), round(width * scale)
    fps, written_s = min(video.fps, BROWSER_FPS), -math.inf
    with VideoWriter(output, size, fps, quality=23, preset="superfast") as writer:
        for slot, following in pairwise(video.slots(passing=lambda at: at.time_s < start_s - 2)):
            if end_s is not None and slot.time_s >= end_s:
                break
            analyzed = tick(following.time_s) > tick(slot.time_s)
            due = analyzed or slot.time_s - written_s > 0.75 / BROWSER_FPS
            if slot.sample and following.time_s > start_s + 1e-6 and due:
                rgb = slot.sample.rgb((writer.height, writer.width), crop)
                rgb = np.zeros_like(rgb) if hidden and hidden(slot.time_s) else rgb
                writer.write(rgb, max(0.0, slot.time_s - start_s))
                written_s = slot.time_s
            if on_progress:
                on_progress(slot.time_s)
