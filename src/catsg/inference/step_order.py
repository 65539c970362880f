"""The usual order of the steps, as a Markov chain that remembers the step before a pause."""

from collections.abc import Sequence

import numpy as np
from numpy.linalg import matrix_power
from numpy.typing import NDArray

from catsg.graph.scene_graphs import UNDETERMINED, Floats, SceneGraphs
from catsg.graph.timebase import UNOBSERVED, on_grid

EVIDENCE = 0.6
"""Exponent of each second's answer: neighbouring answers are far from independent."""
SWAY, ONLINE_SWAY = 0.3, 0.12
"""Exponent of the chain's opinion: the network knows much of the order already."""
_LONGEST_GAP_S = 300.0
Counts = NDArray[np.float64]


def count_transitions(surgeries: Sequence[SceneGraphs]) -> Counts:
    """(2 S, 2 S), from one second to the next. State s is step s, and S + s the pause after it."""
    vocabulary = surgeries[0].vocabulary
    steps, idle = len(vocabulary.steps), vocabulary.role("step", vocabulary.roles.idle_step)
    counts = np.zeros((2 * steps, 2 * steps))
    for graphs in surgeries:
        waits = np.diff(graphs.require_times(), prepend=0)
        record = on_grid(np.minimum(waits, _LONGEST_GAP_S).cumsum(), 1).record
        step = np.where(record == UNOBSERVED, UNDETERMINED, graphs.steps[record])
        paused = step == idle
        latest = step[np.maximum.accumulate(np.where(paused, 0, np.arange(len(step))))]
        state = latest + steps * paused
        known = (latest[:-1] != UNDETERMINED) & (latest[1:] != UNDETERMINED)
        np.add.at(counts, (state[:-1][known], state[1:][known]), 1)
    return counts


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

    def forwards(self) -> "Belief":
        return Belief(self.start, self.chain, self.step)

    def revise(self, times: NDArray[np.float64], answers: Floats) -> Floats:
        """Weigh (records, steps) probabilities by what all other seconds say of each."""
        backwards = Belief(np.ones_like(self.start), self.chain.T, self.step)
        opinion = self.forwards().before(times, answers)
        opinion *= backwards.before(-times[::-1], answers[::-1])[::-1]
        return self.weighed(answers, opinion, SWAY)

    def weighed(self, answers: Floats, opinion: Counts, sway: float) -> Floats:
        by_step = opinion @ np.eye(answers.shape[1])[self.step]
        revised = answers * by_step.astype(np.float32) ** sway + np.float32(1e-30)
        return revised / revised.sum(1, keepdims=True)


class Belief:
    """Follows the chain through stretches of records. A second's first answer is its evidence."""

    def __init__(self, start: Counts, chain: Counts, step: NDArray[np.intp]) -> None:
        self.chain, self.step = chain, step
        self.second, self.prior, self.posterior = -np.inf, start, start

    def before(self, times: NDArray[np.float64], answers: Floats) -> Counts:
        """(records, states): the belief from the seconds before each record's own."""
        waits = np.diff(np.floor(times + 1e-6), prepend=self.second)
        evidence = ((answers[waits > 0].astype(float) + 1e-4) ** EVIDENCE)[:, self.step]
        priors, posterior = [self.prior], self.posterior
        for wait, own in zip(waits[waits > 0].tolist(), evidence, strict=True):
            if wait == 1:
                posterior = posterior.dot(self.chain)
            elif wait < np.inf:
                posterior = posterior @ matrix_power(self.chain, int(min(wait, _LONGEST_GAP_S)))
            priors.append(posterior)
            posterior = posterior * (own / posterior.dot(own))
        self.second, self.prior, self.posterior = np.floor(times[-1] + 1e-6), priors[-1], posterior
        return np.array(priors)[(waits > 0).cumsum()]
