"""An instrument tip's path over the eye.

Summing the distances between records would turn every tremor of a mask into path: 0.2 mm of noise
adds 100 mm a minute. So the track is reduced to the corners that stand out of its own noise.
Places are complex numbers, in limbus radii from the eye's centre.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]

FIELD = 1.25
"""Path counts up to this far from the centre. Farther out, the zoom decides what can be seen."""
LONGEST_GAP_S = 1.05
SLOWEST_RATE_HZ = 2.95
"""Three, less room for rounding and NTSC. Fewer records a second miss whole strokes."""
DRIFT = 0.04
"""Radii per second. Slower than this is rest: a circle cannot show that the eye turns."""
MOVING = 0.15
"""Radii per second from which a stretch is a movement."""
FINEST = 0.02
"""A smaller deviation from a straight line is never a corner, nor is one within the noise."""
FINEST_OF_MODEL = 0.2
"""A segmenter's tips also wander slowly as its patches slide, which no filter tells from a hand."""
NOISE_FACTOR = 4.0
TREMOR = 0.04
"""From about this much noise on, the track is smoothed."""
LEAP = 0.4
"""So far out and back within two records is a mask that broke in two."""
FEWEST_PLACES = 4
_ORDER = 6


class Motion(NamedTuple):
    """What happens from each record to the next."""

    path: Array
    tracked_s: Array
    movements: Array


def running_median(values: Array, width: int) -> Array:
    return np.median(sliding_window_view(np.pad(values, width // 2, mode="edge"), width), axis=1)


def _noise(places: Array) -> Array:
    """The deviation along one axis around each place, from differences that no hand can follow."""
    if len(places) <= 2 * _ORDER:
        return np.zeros(len(places))
    gain = np.linalg.norm(np.poly([1] * _ORDER))
    rough = np.pad(abs(np.diff(places, _ORDER)) / gain, 25 + _ORDER // 2, mode="symmetric")
    return np.median(sliding_window_view(rough, 51), axis=1) / np.sqrt(2 * np.log(2))


def _filtered(places: Array, weights: list[int]) -> Array:
    padded = np.pad(places, (len(weights) - 1) // 2, mode="reflect", reflect_type="odd")
    return np.asarray(np.convolve(padded, np.divide(weights, sum(weights)), "valid"))


def _mended(places: Array) -> tuple[Array, Array]:
    """Evenly spaced places without their leaps and tremor, and their noise."""
    middle = running_median(places.real, 5) + 1j * running_median(places.imag, 5)
    places = np.where(abs(places - middle) > LEAP, middle, places)
    noise = _noise(places)
    expected = _filtered(places, [-1, 4, 0, 4, -1])
    off = abs(places - expected)
    worst = off == sliding_window_view(np.pad(off, 1), 3).max(1)
    places = np.where(worst & (off > np.maximum(5 * noise, LEAP / 2)), expected, places)
    smooth = _filtered(places, [-3, 12, 17, 12, -3])
    return places + (smooth - places) * noise**2 / (noise**2 + TREMOR**2), noise


def _doubled(values: Array) -> Array:
    """With interpolated midpoints, since a stroke mostly turns between two records."""
    return np.insert(
        values, np.arange(1, len(values)), _filtered(values, [3, -25, 150, 150, -25, 3])
    )


def _corners(places: Array, tolerance: Array) -> Array:
    """Douglas and Peucker's simplification, in time and on all stretches at once."""
    ticks = np.arange(len(places))
    kept = (ticks == 0) | (ticks == ticks[-1])
    while True:
        corners = np.flatnonzero(kept)
        off = abs(places - np.interp(ticks, corners, places[corners])) / tolerance
        farthest = np.maximum.reduceat(off, corners)[kept.cumsum() - 1]
        further = (off == farthest) & (off > 1)
        if not further.any():
            return corners
        kept |= further


def _share_in_field(start: Array, stride: Array) -> Array:
    squared = np.maximum(abs(stride) ** 2, 1e-18)
    nearest = -(start * stride.conj()).real / squared
    half = np.sqrt(np.maximum(nearest**2 + (FIELD**2 - abs(start) ** 2) / squared, 0))
    return np.asarray((nearest + half).clip(0, 1) - (nearest - half).clip(0, 1))


def _strides(times: Array, places: Array, spacing_s: float, finest: float) -> tuple[Array, Motion]:
    """For an unbroken track: short equal strides by their starts, and what happens in each."""
    count = max(round((times[-1] - times[0]) / spacing_s), 1)
    ticks, tick_s = np.linspace(times[0], times[-1], 2 * count + 1, retstep=True)
    places, noise = _mended(np.interp(ticks[::2], times, places))
    places = _doubled(places)
    corners = _corners(places, np.maximum(NOISE_FACTOR * noise.repeat(2)[:-1], finest))
    line = np.interp(ticks, ticks[corners], places[corners])
    stride = np.diff(line)
    inside_s, speed = tick_s * _share_in_field(line[:-1], stride), abs(stride) / tick_s
    moving = (speed > MOVING) & (inside_s > 0)
    onward = moving[:-1] & ((stride[1:] * stride[:-1].conj()).real > 0)
    begins = moving & ~np.append(False, onward)
    return ticks[:-1], Motion(inside_s * speed * (speed > DRIFT), inside_s, begins)


def track_motion(times: Array, places: Array, by_model: bool) -> Motion:
    """`places` is NaN where the tip or the eye is not seen."""
    motion = Motion(*np.zeros((3, len(times))))
    seen = np.flatnonzero(np.isfinite(places))
    gaps_s = np.diff(times[seen])
    spacing_s = float(np.median(gaps_s)) if len(gaps_s) else np.inf
    if not 0 < spacing_s <= 1 / SLOWEST_RATE_HZ:
        return motion
    finest = FINEST_OF_MODEL if by_model else FINEST
    for records in np.split(seen, np.flatnonzero(gaps_s > LONGEST_GAP_S) + 1):
        if len(records) >= FEWEST_PLACES:
            starts_s, strides = _strides(times[records], places[records], spacing_s, finest)
            owner = np.searchsorted(times, starts_s + 1e-6) - 1
            for total, part in zip(motion, strides, strict=True):
                np.add.at(total, owner, part)
    return motion
