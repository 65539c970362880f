"""Labelled timelines as a segmenter would have reported them, mistakes and gaps included."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catsg.graph.scene_graphs import Floats, SceneGraphs

Flags = NDArray[np.bool_]
Times = NDArray[np.float64]


def degrade(
    graphs: SceneGraphs, rng: np.random.Generator, blind: Sequence[int] = ()
) -> SceneGraphs:
    """The graphs of a segmenter between nearly perfect and poor, which never names `blind` objects.

    Instruments are in view before and after they touch, are missed in bursts, take another's
    name for a moment or for a whole use, and appear from nothing. Wrong nodes tend to score lower.
    """
    times, severity = graphs.require_times(), rng.uniform(0.05, 1)
    instruments = np.flatnonzero(graphs.vocabulary.is_instrument)
    named = np.setdiff1d(instruments, blind)
    if not len(named):
        return graphs
    used = graphs.present[:, named].any(0)
    # A segmenter's wrong answers are mostly instruments that it has often seen.
    wrong = rng.choice(named, 256, p=(used + 0.15) / (used + 0.15).sum())
    score = np.zeros((len(graphs.vocabulary.objects), len(graphs)), np.float32)

    def show(instrument: int, where: Any, typical: float) -> None:
        level = typical + rng.normal(0, 0.1) + rng.normal(0, 0.08, np.size(times[where]))
        score[instrument, where] = np.maximum(score[instrument, where], level.clip(0.1, 1))

    for instrument in instruments[graphs.present[:, instruments].any(0)]:
        in_view = graphs.present[:, instrument]
        if graphs.score is None and graphs.pos is None:
            in_view = _widened(in_view, times, rng)
        in_view = in_view & ~_bursts(times, rng, severity * rng.exponential(0.12), 0.6)
        for _ in range(2):
            share = 0.5 if instrument in blind else min(0.7, severity * rng.exponential(0.1))
            confused = in_view & _bursts(times, rng, share, rng.choice([0.3, 1.5, 10]))
            show(rng.choice(wrong), confused, 0.65)
            if rng.random() < 0.8:
                in_view = in_view & ~confused
        if instrument not in blind:
            show(instrument, in_view, 0.95 - 0.2 * severity)
    for instrument in wrong[:4]:
        share = severity * rng.exponential(0.01)
        show(instrument, _bursts(times, rng, share, rng.choice([0.2, 0.2, 2])), 0.5)
    return _with_instruments(graphs, score.T)


def with_gaps(graphs: SceneGraphs, rng: np.random.Generator) -> SceneGraphs:
    """What is left of a surgery in a clip, a feed that drops out, a slow rate, or some stills."""
    times, kind = graphs.require_times(), rng.integers(4)
    kept = np.ones(len(times), bool)
    if kind == 0:
        start = rng.uniform(times[0] - 30, times[-1] - 10)
        kept = (times >= start) & (times < start + rng.uniform(20, 600))
    elif kind == 1:
        kept = ~_bursts(times, rng, rng.uniform(0.05, 0.6), rng.uniform(3, 60))
    else:
        kept = np.diff(times // np.exp(rng.uniform(-1.2, 3)), prepend=-1) > 0
    if kind == 3:
        # People choose stills for what they show, so most have an instrument and come in runs.
        busy = graphs.present[:, graphs.vocabulary.is_instrument].any(1)
        kept &= (busy | (rng.random(len(times)) < 0.2)) & ~_bursts(times, rng, 0.6, 40)
    return graphs[kept] if kept.any() else graphs


def _bursts(times: Times, rng: np.random.Generator, share: float, length_s: float) -> Flags:
    """Random stretches of about `length_s`, that cover about `share` of the time."""
    count = rng.poisson(-np.log1p(-min(share, 0.95)) * (times[-1] - times[0]) / length_s)
    starts = rng.uniform(times[0] - length_s, times[-1], min(count, 10 * len(times)))
    return _covered(times, starts, starts + rng.exponential(length_s, len(starts)))


def _covered(times: Times, starts: Times, ends: Times) -> Flags:
    opened, closed = (
        np.bincount(np.searchsorted(times, edges), minlength=len(times) + 1)
        for edges in (starts, ends)
    )
    return (opened - closed).cumsum()[:-1] > 0


def _widened(touching: Flags, times: Times, rng: np.random.Generator) -> Flags:
    """An instrument is in view a little before and after it touches, and now and then hovers."""
    edges = np.flatnonzero(np.diff(touching, prepend=False, append=False))
    first, last = edges[::2], edges[1::2] - 1
    before, after = rng.lognormal([[-0.1], [-0.7]], 0.9, (2, len(first)))
    return touching | _covered(times, times[first] - before, times[last] + after)


def _with_instruments(graphs: SceneGraphs, score: Floats) -> SceneGraphs:
    """Anatomy stays as it is. A relation goes with either of its ends."""
    is_instrument = graphs.vocabulary.is_instrument
    present = np.where(is_instrument, score > 0, graphs.present)
    rows, lost = graphs.relations, graphs.present & ~present
    broken = lost[rows["record"], rows["subject"]] | lost[rows["record"], rows["object"]]
    score = np.where(is_instrument, score, 1 if graphs.score is None else graphs.score)
    return graphs.replace(
        present=present, score=np.where(present, score, np.nan), relations=rows[~broken]
    )
