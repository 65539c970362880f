"""The usual order of the steps, as a Markov chain that remembers the step before a pause."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from catsg.graph.scene_graphs import UNDETERMINED, Floats, SceneGraphs
from catsg.graph.timebase import UNOBSERVED, on_grid

EVIDENCE = 0.6
"""Exponent of each second's answer: neighbouring answers are far from independent."""
SWAY = 0.3
"""Exponent of the chain's opinion: the network knows much of the order already."""
_LONGEST_GAP_S = 300.0
Counts = NDArray[np.float64]


def count_transitions(surgeries: Sequence[SceneGraphs]) -> Counts:
    """(2 S, 2 S), from one second to the next. State s is step s, and S + s the pause after it."""
    vocabulary = surgeries[0].vocabulary
    steps, idle = len(vocabulary.steps), vocabulary.role("step", vocabulary.roles.idle_step)
    counts = np.zeros((2 * steps, 2 * steps))
    for graphs in surgeries:
        record = on_grid(_without_long_gaps(graphs.require_times()), 1).record
        step = np.where(record == UNOBSERVED, UNDETERMINED, graphs.steps[record])
        paused = step == idle
        latest = step[np.maximum.accumulate(np.where(paused, 0, np.arange(len(step))))]
        state = latest + steps * paused
        known = (latest[:-1] != UNDETERMINED) & (latest[1:] != UNDETERMINED)
        np.add.at(counts, (state[:-1][known], state[1:][known]), 1)
    return counts


def _without_long_gaps(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """The work then grows with the records, however far apart their times lie."""
    return np.minimum(np.diff(times, prepend=times[0]), _LONGEST_GAP_S).cumsum()


class StepOrder:
    def __init__(self, counts: Counts, idle: int | None) -> None:
        steps = len(counts) // 2
        working = np.flatnonzero(np.arange(steps) != idle)
        # Any step may follow any other: an order that training lacks is unlikely, not impossible.
        possible = 2 * np.eye(2 * steps)
        possible[:, working] += 0.1 / steps
        self.step = np.tile(np.arange(steps), 2)
        self.start = np.isin(np.arange(2 * steps), working).astype(float)
        if idle is not None:
            possible[working, steps + working] += 0.1
            self.step[steps:], self.start[steps:] = idle, 1
        self.chain = (counts + possible) / (counts + possible).sum(1, keepdims=True)

    def revise(self, times: NDArray[np.float64], answers: Floats) -> Floats:
        """Weigh (records, steps) probabilities by what all other seconds say of each."""
        grid = on_grid(_without_long_gaps(times), 1)
        evidence = (answers[grid.record].astype(float) + 1e-4) ** EVIDENCE
        evidence = np.where(grid.record[:, None] == UNOBSERVED, 1, evidence[:, self.step])
        opinion = _passed(self.start, self.chain, evidence)
        opinion *= _passed(np.ones_like(self.start), self.chain.T, evidence[::-1])[::-1]
        by_step = opinion @ np.eye(answers.shape[1])[self.step]
        revised = answers * (by_step**SWAY)[grid.tick] + 1e-30
        return (revised / revised.sum(1, keepdims=True)).astype(np.float32)


def _passed(message: Counts, chain: Counts, evidence: Counts) -> Counts:
    """For each second, the belief from the seconds before it."""
    messages = np.empty_like(evidence)
    for second, own in enumerate(evidence):
        messages[second] = message
        message = (message * own) @ chain
        message /= message.sum()
    return messages
