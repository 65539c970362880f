"""The course of one simulated surgery: its steps, and the instruments' visits in each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from catsg.simulator.moves import Visit

SHORTEST_S = 78.0
USUAL_S = 660.0


class StepSpan(NamedTuple):
    start_s: float
    end_s: float
    step: str


class Script:
    """`duration_s` shortens the repeated work and the pauses. The moves keep their pace."""

    def __init__(self, random: np.random.Generator, duration_s: float | None) -> None:
        self.random, self.time_s = random, 0.0
        self.effort = max(0, ((duration_s or USUAL_S) - SHORTEST_S) / (USUAL_S - SHORTEST_S))
        self.visits: list[Visit] = []
        self.steps: list[StepSpan] = []
        self.main = complex(np.exp(2j * np.pi * random.random()))
        self.hand = float(random.choice([-1, 1]))
        self.side = self.main * complex(np.exp(1j * self.hand * random.uniform(1.2, 1.8)))
        self.technique = ("Divide and Conquer", "Stop and Chop")[random.integers(2)]

        self._pause()
        self._step("Incision", self._incise)
        self._step("Viscodilatation", lambda: self._inject("Visc. Cannula", 5))
        self._step("Capsulorhexis", self._tear)
        self._step("Hydrodissection", lambda: self._inject("Hydro. Cannula", 11))
        self._remove_nucleus()
        self._step("Irrigation/Aspiration", lambda: self._aspirate(85))
        if self._sometimes(0.9):
            self._step("Viscodilatation", lambda: self._inject("Visc. Cannula", 5))
        self._step("Implantation", lambda: self._inject("Lens Injector", 12))
        self._step("Positioning", self._position)
        self._step("OVD Aspiration", lambda: self._aspirate(55))
        self._step("Wound Hydratation", self._hydrate)

    def _length(self, usual_s: float) -> float:
        return usual_s * self.effort * self.random.lognormal(-0.05, 0.33)

    def _sometimes(self, chance: float) -> bool:
        return self.random.random() < chance * min(1, 2 * self.effort)

    def _pause(self) -> None:
        self.time_s += 0.6 + self._length(16)

    def _visit(self, instrument: str, incision: complex) -> Visit:
        self.visits.append(Visit(instrument, incision, self.time_s, self.random))
        return self.visits[-1]

    def _leave(self, *visits: Visit) -> None:
        for visit in visits:
            visit.leave()
            self.time_s = max(self.time_s, visit.time_s)

    def _step(self, step: str, routine: Callable[[], None]) -> None:
        start_s = self.time_s
        routine()
        self.steps.append(StepSpan(start_s, self.time_s, step))
        self._pause()

    def _incise(self) -> None:
        forceps = self._visit("Bonn Forceps", self.main * complex(np.exp(-2.3j * self.hand)))
        forceps.approach()
        forceps.slide(0.7, -0.1)
        for name, incision in (("Secondary Knife", self.side), ("Primary Knife", self.main)):
            knife = self._visit(name, incision)
            knife.approach()
            knife.slide(0.6, -0.05)
            knife.slide(1.2 + self._length(1.2), 0.55, "Cutting")
            self._leave(knife)
        forceps.hold((self.time_s - forceps.time_s) * 0.85, on="Cornea")
        self._leave(forceps)

    def _inject(self, instrument: str, usual_s: float) -> None:
        cannula = self._visit(instrument, self.main)
        cannula.enter()
        cannula.inject(1.2 + self._length(usual_s))
        self._leave(cannula)

    def _tear(self) -> None:
        needle = self._visit("Cap. Cystotome", self.main)
        needle.enter()
        radius, turn = self.random.uniform(0.4, 0.5), self.random.choice([-1, 1])
        circle = 1j * self.main * radius * np.exp(1j * turn * np.linspace(0, 2 * np.pi, 13))
        needle.reach(1 + self._length(2), circle[0], "Cutting")
        change = self.random.integers(4, 9) if self.random.random() < 0.45 else None
        pace_s = 0.3 + self._length(1.4)
        for index, place in enumerate(circle[1:]):
            if index == change:
                self._leave(needle)
                needle = self._visit("Cap. Forceps", self.main)
                needle.enter()
                needle.reach(0.8, circle[index])
            needle.reach(pace_s, place, "Pulling")
            if self._sometimes(0.15):
                needle.hold(1.5)
        self._leave(needle)

    def _remove_nucleus(self) -> None:
        start_s = self.time_s
        phaco = self._visit("Ph. Handpiece", self.main)
        second = self._visit("Micromanipulator", self.side)
        phaco.enter()
        second.enter()
        broken_s = phaco.time_s + self._length(52)
        if self.technique == "Divide and Conquer":
            self._divide(phaco, second, broken_s)
        else:
            self._chop(phaco, second, broken_s)
        broken_s = phaco.time_s
        end_s = broken_s + self._length(70)
        while phaco.time_s <= end_s:
            phaco.stroke(2.6)
            phaco.sweep(1.6)
            self._assist(second, phaco.time_s)
        self._leave(phaco, second)
        self.steps.append(StepSpan(start_s, broken_s, "Nucleus Breaking"))
        self.steps.append(StepSpan(broken_s, self.time_s, "Phacoemulsification"))
        self._pause()

    def _assist(self, second: Visit, until_s: float) -> None:
        while second.time_s < until_s - 1.5:
            choice = self.random.random()
            if choice < 0.16:
                second.push(0.8)
                second.pull(1.6)
            elif choice < 0.6:
                second.stroke(2.2)
            else:
                second.hold(2.2)

    def _crack(self, phaco: Visit, second: Visit) -> None:
        """The two tips part, and come together again."""
        for visit, side in ((phaco, self.hand), (second, -self.hand)):
            visit.push(1.0, side)
            visit.pull(1.3)

    def _divide(self, phaco: Visit, second: Visit, until_s: float) -> None:
        """Long grooves, with a quarter turn of the nucleus between them."""
        while True:
            for _ in range(1 + round(3 * min(1, self.effort))):
                phaco.stroke(2.6)
            self._assist(second, phaco.time_s)
            if phaco.time_s >= until_s:
                return self._crack(phaco, second)
            second.push(1.2, self.hand)
            second.pull(1.0)

    def _chop(self, phaco: Visit, second: Visit, until_s: float) -> None:
        """One groove; then the handpiece holds each piece, and the chopper is drawn towards it."""
        for _ in range(1 + round(4 * min(1, self.effort))):
            phaco.stroke(2.6)
        self._assist(second, phaco.time_s)
        self._crack(phaco, second)
        while phaco.time_s < until_s:
            phaco.slide(1.5, 1.15)
            phaco.hold(1.5)
            phaco.slide(1.1, 0.8)
            second.slide(1.2, 1.35)
            second.push(0.5)
            second.pull(1.5)
            second.slide(0.9, 0.85)

    def _aspirate(self, usual_s: float) -> None:
        handpiece = self._visit("I/A Handpiece", self.main)
        handpiece.enter()
        end_s = handpiece.time_s + self._length(usual_s)
        handpiece.sweep(2)
        while handpiece.time_s < end_s:
            choice = self.random.random()
            if choice < 0.5:
                handpiece.stroke(2.6)
            elif choice < 0.62:
                handpiece.push(1.0)
                handpiece.pull(1.4)
            handpiece.sweep(5)
        self._leave(handpiece)

    def _position(self) -> None:
        hook = self._visit("Micromanipulator", self.side)
        hook.enter()
        hook.hold(1.6)
        self._assist(hook, hook.time_s + self._length(12))
        self._leave(hook)

    def _hydrate(self) -> None:
        for incision in (self.main, self.side)[: 1 + self._sometimes(0.9)]:
            cannula = self._visit("Rycroft Cannula", incision)
            cannula.enter()
            end_s = cannula.time_s + self._length(17)
            cannula.inject(1.5)
            while cannula.time_s < end_s:
                cannula.stroke(2.4)
                cannula.inject(4)
            self._leave(cannula)
