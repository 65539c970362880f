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
SLOWEST_RATE_HZ = 3.0
"""Fewer records a second miss whole strokes."""
DRIFT = 0.04
"""Radii per second. Slower than this is rest: a circle cannot show that the eye turns."""
MOVING = 0.15
"""Radii per second from which a stretch is a movement."""
FINEST = 0.02
NOISE_FACTOR = 4.5
SPIKE = 0.3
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


def _spikes(places: Array) -> Array:
    """Places that leap out and back within two records, as when a mask breaks in two."""
    middle = running_median(places.real, 5) + 1j * running_median(places.imag, 5)
    return np.asarray(abs(places - middle) > SPIKE)


def _corners(times: Array, places: Array, tolerance: Array, ends: Array) -> Array:
    """Douglas and Peucker's simplification, in time and on all stretches at once."""
    kept = ends.copy()
    while True:
        corners = np.flatnonzero(kept)
        off = abs(places - np.interp(times, times[corners], places[corners])) / tolerance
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


def track_motion(times: Array, places: Array) -> Motion:
    """`places` is NaN where the tip or the eye is not seen."""
    motion = Motion(*np.zeros((3, len(times))))
    records = np.flatnonzero(np.isfinite(places))
    if len(records) < 2 or np.median(np.diff(times[records])) > 1 / SLOWEST_RATE_HZ:
        return motion
    records = records[~_spikes(places[records])]
    times, places = times[records], places[records]
    joined = np.diff(times) <= LONGEST_GAP_S
    ends = np.append(True, ~joined) | np.append(~joined, True)
    corners = _corners(times, places, np.maximum(NOISE_FACTOR * _noise(places), FINEST), ends)

    velocity = np.diff(places[corners]) / np.diff(times[corners])
    stretch = np.repeat(np.arange(len(velocity)), np.diff(corners))
    smooth = np.interp(times, times[corners], places[corners])
    inside_s = joined * np.diff(times) * _share_in_field(smooth[:-1], np.diff(smooth))
    speed = abs(velocity)[stretch]
    moving = (speed > MOVING) & (inside_s > 0)
    onward = (velocity[stretch[1:]] * velocity[stretch[:-1]].conj()).real > 0
    motion.path[records[:-1]] = inside_s * speed * (speed > DRIFT)
    motion.tracked_s[records[:-1]] = inside_s
    motion.movements[records[:-1]] = moving & ~np.append(False, moving[:-1] & onward)
    return motion
