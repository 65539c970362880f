"""One picture of a recording, scaled only when someone asks for its pixels."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple, Self

import av
import cv2
import numpy as np
from av.filter import Graph
from numpy.typing import NDArray

Picture = NDArray[np.uint8]
Size = tuple[int, int]
"""Height and width."""
Crop = tuple[float, float, float, float]
"""x1, y1, x2, y2 as fractions of the picture as a player shows it."""
WHOLE: Crop = (0.0, 0.0, 1.0, 1.0)
_UNTAGGED = 2
_MATRICES = {1, 4, 5, 6, 7, 9}
"""FFmpeg's numbers for BT.709, FCC, BT.601 (twice), SMPTE 240M and BT.2020."""


class Display(NamedTuple):
    """What a player does to a stored picture, in this order."""

    pixel_aspect: float = 1.0
    transposed: bool = False
    mirrored: bool = False
    flipped: bool = False

    @classmethod
    def of(cls, stream: av.VideoStream, first: av.VideoFrame) -> Self:
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        matrix = first.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(pixel_aspect)
        # The stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(memoryview(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            return cls(pixel_aspect, True, c < 0, b < 0)
        return cls(pixel_aspect, False, a < 0, d < 0)

    def size(self, frame: av.VideoFrame) -> Size:
        width = max(1, round(frame.width * self.pixel_aspect))
        return (width, frame.height) if self.transposed else (frame.height, width)


@dataclass(frozen=True, eq=False)
class Sample:
    key: int
    """The source's frame number, from 1."""
    time_s: float | None
    """When this picture comes on show, counted from the first."""
    height: int
    width: int
    _render: Callable[[Size, Crop], Picture]

    @classmethod
    def of_frame(cls, key: int, time_s: float, frame: av.VideoFrame, display: Display) -> Self:
        # The scaler refuses tags that it has no use for, or that are nonsense.
        frame.color_trc = frame.color_primaries = _UNTAGGED
        frame.colorspace = frame.colorspace if frame.colorspace in _MATRICES else _UNTAGGED
        return cls(key, time_s, *display.size(frame), partial(_render_frame, frame, display))

    @classmethod
    def of_array(cls, key: int, time_s: float | None, rgb: Picture) -> Self:
        return cls(key, time_s, rgb.shape[0], rgb.shape[1], partial(_render_array, rgb))

    def rgb(self, size: Size | None = None, crop: Crop | None = None) -> Picture:
        """(height, width, 3): upright and deinterlaced, `crop` stretched to fill `size`."""
        x1, y1, x2, y2 = crop or WHOLE
        left, top, right, bottom = _pixels((x1, y1, x2, y2), self.height, self.width)
        height, width = size or (bottom - top, right - left)
        return self._render((height, width), (x1, y1, x2, y2))


def _pixels(crop: Crop, height: int, width: int) -> tuple[int, int, int, int]:
    x1, y1, x2, y2 = crop
    left, top = min(round(x1 * width), width - 1), min(round(y1 * height), height - 1)
    return left, top, max(round(x2 * width), left + 1), max(round(y2 * height), top + 1)


def _render_array(rgb: Picture, size: Size, crop: Crop) -> Picture:
    left, top, right, bottom = _pixels(crop, *rgb.shape[:2])
    method = cv2.INTER_AREA if size[1] < right - left else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(rgb[top:bottom, left:right], size[::-1], interpolation=method))


def _render_frame(frame: av.VideoFrame, display: Display, size: Size, crop: Crop) -> Picture:
    stored = (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"
        f":colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
    )
    # One field is one instant, and still has more lines than a model takes.
    interlaced = frame.interlaced_frame and frame.height % 2 == 0
    graph = _filters(threading.get_ident(), stored, interlaced, display, size, crop)
    graph.vpush(frame)
    shown = graph.vpull()
    return np.ascontiguousarray(shown.to_ndarray(), np.uint8)


@lru_cache(maxsize=16)
def _filters(
    thread: int, stored: str, interlaced: bool, display: Display, size: Size, crop: Crop
) -> Graph:
    """Crops and scales in the decoder's own format, so that only the small picture is turned."""
    (x1, y1, x2, y2), (height, width) = crop, size
    if display.flipped:
        y1, y2 = 1 - y2, 1 - y1
    if display.mirrored:
        x1, x2 = 1 - x2, 1 - x1
    if display.transposed:
        x1, y1, x2, y2, height, width = y1, x1, y2, x2, width, height
    window = f"round(iw*{x2 - x1}):round(ih*{y2 - y1}):round(iw*{x1}):round(ih*{y1})"
    steps = [
        (True, "buffer", stored),
        (interlaced, "separatefields", None),
        (interlaced, "framestep", "2"),
        (crop != WHOLE, "crop", window),
        (True, "scale", f"{width}:{height}:flags=area+accurate_rnd+full_chroma_int"),
        (True, "format", "rgb24"),
        (display.transposed, "transpose", "cclock_flip"),
        (display.mirrored, "hflip", None),
        (display.flipped, "vflip", None),
        (True, "buffersink", None),
    ]
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(*(graph.add(name, options) for used, name, options in steps if used))
    graph.configure()
    return graph
