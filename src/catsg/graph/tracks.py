"""Semantic relations by triplet instead of by record, the form in which people edit them."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from catsg.graph.events import runs
from catsg.graph.scene_graphs import RATE_HZ, Floats, SceneGraphs

BY_MODEL = 1
Triplet = tuple[int, int, int]
"""Subject, predicate and object."""


class Track(NamedTuple):
    mark: NDArray[np.int32]
    """(T,) 0 where the triplet does not hold, `BY_MODEL`, or a higher number for each interval
    that a person marked. That keeps the halves of a split interval apart."""
    score: Floats

    @classmethod
    def empty(cls, records: int) -> Self:
        return cls(np.zeros(records, np.int32), np.full(records, np.nan, np.float32))


class Interval(NamedTuple):
    triplet: Triplet
    first: int
    last: int
    by_person: bool


def tracks_of(graphs: SceneGraphs) -> dict[Triplet, Track]:
    rows = graphs.semantic
    code = np.ravel_multi_index((rows["subject"], rows["predicate"], rows["object"]), (256,) * 3)
    tracks = {}
    for one in np.unique(code).tolist():
        own = rows[code == one]
        track = tracks[one >> 16, one >> 8 & 255, one & 255] = Track.empty(len(graphs))
        track.mark[own["record"]], track.score[own["record"]] = BY_MODEL, own["score"]
    return tracks


def axis_times(graphs: SceneGraphs) -> NDArray[np.float64]:
    """Where each record lies on a timeline. Those without times follow each other evenly."""
    return np.arange(len(graphs)) / RATE_HZ if graphs.times is None else graphs.times


def intervals(tracks: Mapping[Triplet, Track], times: NDArray[np.float64]) -> list[Interval]:
    """In the order in which they begin."""
    found = []
    for triplet, track in tracks.items():
        held = np.flatnonzero(track.mark)
        if len(held):
            span = slice(held[0], held[-1] + 1)
            first, last = np.add(runs(track.mark[span], times[span]), span.start)
            rows = np.column_stack([first, last, track.mark[first]]).tolist()
            found += [Interval(triplet, a, b, mark > BY_MODEL) for a, b, mark in rows if mark]
    return sorted(found, key=lambda interval: (interval.first, interval.triplet))
