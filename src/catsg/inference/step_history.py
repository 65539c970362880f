"""What has happened up to each record, in seconds: the `fast` step model's memory.

Running totals make every feature a look-up. Training reads a few records of many surgeries
cheaply, and a live feed keeps the totals of the last minutes alone.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catsg.graph.scene_graphs import RATE_HZ, Floats, SceneGraphs
from catsg.graph.timebase import HOLD_S
from catsg.inference.step_signals import Signals

WINDOWS_S = (1.1, 6.1, 32.1)
"""Each a little over whole seconds, so that no record at a usual rate lies on a window's edge."""
STEADY_S = 0.9
"""What lasts this long is no flicker."""
PAUSES_S = (0.3, 0.7, 1.5, 3, 6, 12, 24, 48)
_NEVER = -1e6
_EVENTS = ("just now", "last", "last steady", "latest", "bout", "total", "first")
Doubles = NDArray[np.float64]


class _Totals(NamedTuple):
    """A row for each record. Times are `_NEVER` until the event has happened."""

    times: Doubles
    observed_s: Doubles
    sums: Doubles
    """Of each signal over the observed time."""
    last_on: Doubles
    last_off: Doubles
    last_steady: Doubles
    first_steady: Doubles
    """Negated, so that it too is a running maximum."""


def _log_scale(seconds: NDArray[Any], longest_s: float = 600) -> Floats:
    """0 at no time, 1 at `longest_s` and beyond."""
    return np.log1p(seconds.astype(np.float32).clip(0, longest_s)) / np.float32(np.log1p(longest_s))


def feature_names(signals: Signals) -> list[tuple[Any, Any]]:
    """Kind and signal of each column of `History.features`."""
    names = signals.names
    return [
        *((span, name) for span in ("now", *WINDOWS_S) for name in names),
        *((event, name) for event in _EVENTS for name in names[: signals.tracked]),
        *(("record", f"pause {span}") for span in PAUSES_S),
        *(("record", name) for name in ("observed", "gap", *signals.condition_names)),
    ]


class History:
    """Takes stretches of records in order, and describes the past of those of the latest one."""

    def __init__(self, signals: Signals) -> None:
        self.signals = signals
        self.totals: _Totals | None = None

    def add(self, times: Doubles, values: Floats) -> "History":
        """`values`: (records, signals), of at least one record."""
        old = self.totals or self._before(times[0], values.shape[1])
        held = np.diff(times, prepend=old.times[-1]).clip(0, HOLD_S)
        on, now = values[:, : self.signals.tracked] > 0, times[:, None]

        def latest(happens: NDArray[np.bool_], when: Doubles, before: Doubles) -> Doubles:
            stamps = np.where(happens, when, _NEVER)
            np.maximum(stamps[0], before[-1], out=stamps[0])
            return np.maximum.accumulate(stamps, out=stamps)

        last_off = latest(~on, now, old.last_off)
        steady = now - last_off > STEADY_S
        new = _Totals(
            times,
            old.observed_s[-1] + held.cumsum(),
            old.sums[-1] + (values * held[:, None]).cumsum(0),
            latest(on, now, old.last_on),
            last_off,
            latest(steady, now, old.last_steady),
            latest(steady, self.start_s - now, old.first_steady),
        )
        kept = max(0, int(np.searchsorted(old.times, times[0] - WINDOWS_S[-1])) - 1)
        self.totals = _Totals(
            *(np.concatenate([a[kept:], b]) for a, b in zip(old, new, strict=True))
        )
        self.values = values
        return self

    def _before(self, start_s: float, width: int) -> _Totals:
        self.start_s, time = start_s, start_s - 1 / RATE_HZ
        never = np.full((1, self.signals.tracked), _NEVER)
        off = np.full_like(never, time)
        return _Totals(
            np.array([time]), np.zeros(1), np.zeros((1, width)), never, off, never, never
        )

    def features(self, records: NDArray[np.intp], conditions: list[bool]) -> Floats:
        """(records, features), all of about unit size, for these places in the latest stretch."""
        totals, tracked = self.totals, self.signals.tracked
        assert totals is not None
        rows = records + len(totals.times) - len(self.values)
        times, sums, observed_s = totals.times[rows], totals.sums[rows], totals.observed_s[rows]
        shares = []
        for span in WINDOWS_S:
            first = (np.searchsorted(totals.times, times - span) - 1).clip(0)
            seconds = (observed_s - totals.observed_s[first])[:, None]
            shares.append((sums - totals.sums[first]) / np.maximum(seconds, 1e-3))
        now = times[:, None]
        since = (now - totals.last_on[rows]).astype(np.float32)
        pause, ever = since[:, :1], since < -_NEVER / 2
        events = [
            np.exp(-np.minimum(since, 20)),
            1 - _log_scale(since),
            1 - _log_scale(now - totals.last_steady[rows]),
            ever & (since <= pause + 1.1),
            _log_scale(now - totals.last_off[rows], 120),
            _log_scale(sums[:, :tracked], 300),
            _log_scale(now - self.start_s + totals.first_steady[rows]),
        ]
        columns = [
            self.values[records],
            *shares,
            *events,
            np.minimum(pause / np.array(PAUSES_S, np.float32), 1),
            np.minimum(seconds / WINDOWS_S[-1], 1),
            _log_scale(now - totals.times[rows - 1, None] - HOLD_S),
            np.broadcast_to(conditions, (len(rows), len(conditions))),
        ]
        return np.concatenate(columns, 1, dtype=np.float32)


class Surroundings:
    """The past of a finished surgery's records, and their future as the past of its reverse."""

    def __init__(self, signals: Signals, graphs: SceneGraphs) -> None:
        times, values = graphs.require_times(), signals.read(graphs)
        self.conditions, self.last = signals.conditions(graphs), len(graphs) - 1
        self.past = History(signals).add(times, values)
        self.future = History(signals).add(times[-1] - times[::-1], values[::-1])

    def features(self, records: NDArray[np.intp]) -> Floats:
        """(records, 2 * features)"""
        past = self.past.features(records, self.conditions)
        return np.hstack([past, self.future.features(self.last - records, self.conditions)])
