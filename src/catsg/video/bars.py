"""Black bars around the picture, found from the frames so far.

A bar is flat black and ends in a straight, sharp edge. The dark surround of an eye fades out or
is round, and a black frame has no edge at all.
"""

import numpy as np
from numpy.typing import NDArray

from catsg.video.sample import WHOLE, Crop, Picture, Sample

_SIZE = (288, 512)
_LOOK_EVERY = 5
_BLACK = 20
"""Black is 16 in video whose range is labelled wrongly."""
_NOISE = 3
_THINNEST = 0.015
_THICKEST = 0.4


class BarFinder:
    def __init__(self) -> None:
        self._crop, self._size, self._wait = WHOLE, (0, 0), 0

    def crop(self, sample: Sample) -> Crop:
        """The picture inside the bars, or `WHOLE`. To be given every sample, in order."""
        if (sample.height, sample.width) != self._size:
            self._crop, self._size, self._wait = WHOLE, (sample.height, sample.width), 0
        if self._wait <= 0:
            rgb = sample.rgb(_SIZE)
            if rgb.max() > 2 * _BLACK:
                self._crop, self._wait = find_picture(rgb, self._crop), _LOOK_EVERY
        self._wait -= 1
        return self._crop


def find_picture(rgb: Picture, before: Crop = WHOLE) -> Crop:
    """Bars found `before` stay while they are black, even where their edge has gone dark."""
    light = np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])
    height, width = light.shape
    x1, x2 = _inside(light.T, before[0], before[2])
    y1, y2 = _inside(light[:, round(x1 * width) : round(x2 * width)], before[1], before[3])
    if (y1, y2) != (0, 1):
        x1, x2 = _inside(light[round(y1 * height) : round(y2 * height)].T, before[0], before[2])
    return x1, y1, x2, y2


def _inside(lines: NDArray[np.uint8], start: float, end: float) -> tuple[float, float]:
    count = len(lines)
    (near, near_sharp), (far, far_sharp) = _bar(lines), _bar(lines[::-1])
    # Bars come in pairs, so one clear edge vouches for the other.
    first = near if near_sharp else far if far_sharp and near >= far - 2 else 0
    last = far if far_sharp else near if near_sharp and far >= near - 2 else 0
    if start and near >= start * count - 2 and first <= start * count + 2:
        first = round(start * count)
    if end < 1 and far >= (1 - end) * count - 2 and last <= (1 - end) * count + 2:
        last = round((1 - end) * count)
    return first / count, 1 - last / count


def _bar(lines: NDArray[np.uint8]) -> tuple[int, bool]:
    """How many of the first lines are flat black, and whether a straight edge follows."""
    level = int(np.median(lines[0]))
    if level > _BLACK:
        return 0, False
    lit = (lines > level + _NOISE).mean(1)
    # A caption may stand in a bar; and compression smears a faint trace of the picture into it.
    faint = (lit > 0.25) & (np.median(lines[:, ::4], 1) <= level + 2 * _NOISE)
    depth = int(np.argmax(np.append(lit > 0.25, True)))
    if not _THINNEST * len(lines) <= depth <= _THICKEST * len(lines):
        return depth, False
    edge = depth + int(np.argmin(np.append(faint[depth : depth + 3], False)))
    step = lines[edge + 1].astype(np.int16) - lines[edge - 2]
    return edge, bool(lit[depth - 3] < 0.1 and (step > 2 * _NOISE).mean() > 0.6)
