"""Records lie at any times; models and durations need to know for how long each one holds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catsg.graph.scene_graphs import RATE_HZ

HOLD_S = 2.0
"""A record speaks for at most this long. What follows, up to the next one, is unobserved."""
UNOBSERVED = -1


class Grid(NamedTuple):
    """Ticks at multiples of 1 / rate seconds, from the first record to the last."""

    times: NDArray[np.float64]
    record: NDArray[np.intp]
    """For each tick, the latest record not after it, or `UNOBSERVED` if that is too old."""
    tick: NDArray[np.intp]
    """For each record, the tick that gives its answer."""


def on_grid(
    times: NDArray[np.float64], rate_hz: float, hold_s: float = HOLD_S, online: bool = False
) -> Grid:
    """Put records on a model's own rate.

    A record is answered by the first tick that sees it. `online` takes the tick before wherever
    that one would see a later record, so that no answer rests on the future.
    """
    if not len(times):
        return Grid(np.empty(0), np.empty(0, np.intp), np.empty(0, np.intp))
    due = np.ceil(times * rate_hz - 1e-3).astype(np.intp)
    ticks = np.arange(due[0], due[-1] + 1)
    record = np.searchsorted(due, ticks, side="right") - 1
    tick = due - due[0]
    if online:
        tick = np.where(record[tick] > np.arange(len(times)), np.maximum(tick - 1, 0), tick)
    stale = ticks / rate_hz - times[record] > max(hold_s, 1 / rate_hz) + 1e-6
    return Grid(ticks / rate_hz, np.where(stale, UNOBSERVED, record), tick)


def end_times(times: NDArray[np.float64], hold_s: float = HOLD_S) -> NDArray[np.float64]:
    """When each record stops holding: at the next one or, before a gap, after the usual spacing."""
    spacing = np.diff(times, append=np.inf)
    unbroken = spacing <= hold_s + 1e-6
    usual = np.median(spacing[unbroken]) if unbroken.any() else 1 / RATE_HZ
    return np.where(unbroken, np.append(times[1:], 0), times + usual)


def release_keys(frame_count: int, fps: float) -> NDArray[np.int64]:
    """The frames of a constant-rate video that are on show at each multiple of 0.2 s, from 1."""
    ticks = np.arange(int(np.ceil(frame_count / fps * RATE_HZ - 1e-9)))
    return np.unique(np.floor(ticks * fps / RATE_HZ + 1e-9).astype(np.int64) + 1)
