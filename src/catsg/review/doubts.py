"""The moments at which the model was least sure, and which nobody has corrected or approved."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from catsg.formats.result import Result
from catsg.graph.events import runs
from catsg.graph.scene_graphs import UNDETERMINED, Floats
from catsg.graph.tracks import Interval, axis_times
from catsg.review.timeline import stretches

MOST = 50
APART_S = 2.0


class Doubt(NamedTuple):
    confidence: float
    record: int
    about: str


def _doubt(scores: Floats, first: int, last: int, about: str) -> Iterator[Doubt]:
    """One for a whole stretch: its edges are always unsure, and would crowd out all else."""
    known = first + np.flatnonzero(np.isfinite(scores[first : last + 1]))
    if len(known):
        yield Doubt(round(float(scores[known].mean()), 2), int(known[len(known) // 2]), about)


def _all_doubts(result: Result, interactions: Sequence[Interval]) -> Iterator[Doubt]:
    graphs, vocabulary, times = result.graphs, result.graphs.vocabulary, axis_times(result.graphs)
    names = [vocabulary.long_name(name) for name in vocabulary.objects]
    for first, last in zip(*runs(graphs.steps, times), strict=True):
        if graphs.step_score is not None and graphs.steps[first] != UNDETERMINED:
            step = vocabulary.steps[graphs.steps[first]]
            yield from _doubt(graphs.step_score, first, last, f"Step: {step}")
    for triplet, first, last, _ in interactions:
        about = f"{vocabulary.predicates[triplet[1]]}: {names[triplet[0]]}"
        yield from _doubt(result.corrections.tracks[triplet].score, first, last, about)
    for instrument in np.flatnonzero(graphs.present.any(0) & vocabulary.is_instrument):
        for first, last in stretches(graphs.present[:, instrument], times):
            if graphs.score is not None:
                about = f"In view: {names[instrument]}"
                yield from _doubt(graphs.score[:, instrument], first, last, about)


def least_certain(result: Result, interactions: Sequence[Interval]) -> list[Doubt]:
    times = axis_times(result.graphs).tolist()
    chosen: list[Doubt] = []
    for doubt in sorted(_all_doubts(result, interactions)):
        if all(abs(times[doubt.record] - times[other.record]) >= APART_S for other in chosen):
            chosen.append(doubt)
        if len(chosen) == MOST:
            break
    return chosen
