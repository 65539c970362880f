"""One simulated surgery: where everything is at any moment, and its true labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import RATE_HZ, SceneGraphs, relation_rows
from catsg.simulator.eye import HAND, Eye
from catsg.simulator.instruments import HELD_LOW, LENGTH
from catsg.simulator.script import Script

Complex = NDArray[np.complex128]
Times = NDArray[np.float64]


class Track(NamedTuple):
    """One visit of an instrument. Places are in limbus radii from the eye's centre, as x + iy."""

    instrument: int
    moments: NDArray[np.intp]
    """Which of the times that were asked for fall in the visit."""
    tip: Complex
    axis: Complex
    grip: float
    """How far behind the tip a finger lies."""


class World:
    """The same seed and duration always give the same surgery.

    One of about 11 minutes is the default. A shorter one has fewer repetitions, and below about
    75 s its moves are also faster.
    """

    def __init__(self, seed: int, duration_s: float | None = None) -> None:
        random = np.random.default_rng(seed)
        self.seed, self.name = seed, f"simulated{seed:04d}"
        self.eye = Eye(random)
        self.script = Script(random, duration_s)
        self.duration_s = duration_s or self.script.time_s
        self._pace = self.script.time_s / self.duration_s
        self._radius = random.uniform(0.27, 0.37)
        self._phases = random.uniform(0, 2 * np.pi, (6, 3))
        grips = 1.9 + random.exponential(8, len(self.script.visits))
        low = [visit.instrument in HELD_LOW for visit in self.script.visits]
        self._grips = np.where(low, grips.clip(max=LENGTH), LENGTH)

    @property
    def record_times(self) -> Times:
        return np.arange(max(1, round(self.duration_s * RATE_HZ))) / RATE_HZ

    def _wander(self, times: Times, which: int, periods_s: tuple[float, ...]) -> Times:
        """A smooth path between -1 and 1."""
        return np.sin(2 * np.pi * times[:, None] / periods_s + self._phases[which]).mean(1)

    def microscope(self, times: Times) -> tuple[Complex, Complex]:
        """Offset and scale that turn a place into picture heights from the picture's middle."""
        x, y = (
            self._wander(times, axis, (71, 29, 13))
            + 0.1 * self._wander(times, 2 + axis, (4.3, 2.9, 1.7))
            for axis in (0, 1)
        )
        zoom = 1 + 0.08 * self._wander(times, 4, (190, 83, 47))
        roll = 0.06 * self._wander(times, 5, (97, 41, 19))
        return 0.2 * x + 0.1j * y, self._radius * zoom * np.exp(1j * roll)

    def tracks(self, times: Times) -> list[Track]:
        """The true path of every instrument's tip, at rising `times`."""
        tracks = []
        for visit, grip in zip(self.script.visits, self._grips, strict=True):
            first, last = np.searchsorted(times * self._pace, [visit.keys[0][0], visit.time_s])
            tip, axis = visit.poses(times[first:last] * self._pace)
            instrument = CATSG.id("object", visit.instrument)
            tracks.append(Track(instrument, np.arange(first, last), tip, axis, grip))
        return [track for track in tracks if len(track.moments)]

    def label(self, nodes: SceneGraphs) -> SceneGraphs:
        """Give records with nodes their steps, technique and semantic relations."""
        times, script = nodes.require_times() * self._pace, self.script
        steps = np.full(len(nodes), CATSG.id("step", "Idle"), np.int16)
        for span in script.steps:
            steps[(times >= span.start_s) & (times < span.end_s)] = CATSG.id("step", span.step)
        techniques = nodes.techniques.copy()
        breaking = steps == CATSG.id("step", "Nucleus Breaking")
        techniques[breaking] = CATSG.id("technique", script.technique)

        rows = [relation_rows()]
        for visit in script.visits:
            subject = CATSG.id("object", visit.instrument)
            for start_s, end_s, predicate, target in visit.labels:
                records = np.arange(*np.searchsorted(times, [start_s, end_s], side="right"))
                names = CATSG.id("predicate", predicate), CATSG.id("object", target)
                rows.append(relation_rows(records, subject, *names))
        close = nodes.relations
        held = close[(close["subject"] == HAND) & CATSG.is_instrument[close["object"]]]
        holding = CATSG.id("predicate", "Holding")
        rows.append(relation_rows(held["record"], HAND, holding, held["object"]))
        semantic = np.concatenate(rows)
        shown = nodes.present[semantic["record"], semantic["subject"]]
        return nodes.with_semantic(semantic[shown]).replace(
            steps=steps,
            techniques=techniques,
            name=self.name,
            provenance=dict.fromkeys(("nodes", "relations", "steps", "technique"), "simulator"),
        )
