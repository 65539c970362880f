"""What one instrument can do through an incision, and the relation that each move is.

Places are complex numbers in limbus radii from the eye's centre. The shaft passes through its
incision, so a pose is a depth along it and a swing to the side.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

AWAY = -4.0
"""A depth at which the tip is out of the picture."""
NEAR = -0.6
MOTIONS = ("Inserting", "Retracting", "Pushing", "Pulling")
"""The predicates that no still instrument is given."""


class Label(NamedTuple):
    start_s: float
    end_s: float
    predicate: str
    target: str


@dataclass
class Visit:
    """One instrument, from coming into view to leaving it. Each move follows the one before."""

    instrument: str
    incision: complex
    time_s: float
    random: np.random.Generator
    keys: list[tuple[float, float, float]] = field(default_factory=list)
    """Time, depth and swing."""
    labels: list[Label] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.depth, self.swing = AWAY, self.random.uniform(-0.2, 0.2)
        self.keys.append((self.time_s, self.depth, self.swing))

    def move(
        self, seconds: float, depth: float, swing: float, *predicates: str, on: str = "Pupil"
    ) -> None:
        end_s = self.time_s + seconds * self.random.uniform(0.75, 1.25)
        self.labels += [Label(self.time_s, end_s, predicate, on) for predicate in predicates]
        self.time_s, self.depth, self.swing = end_s, depth, swing
        self.keys.append((end_s, depth, swing))

    def slide(self, seconds: float, depth: float, *also: str) -> None:
        predicate = "Inserting" if depth > self.depth else "Retracting"
        self.move(seconds, depth, self.swing, predicate, *also, on="Cornea")

    def approach(self) -> None:
        self.move(0.6, NEAR, self.swing)

    def enter(self, seconds: float = 1.8) -> None:
        self.approach()
        self.slide(seconds, self.random.uniform(0.85, 1.1))

    def leave(self, seconds: float = 1.1) -> None:
        self.slide(seconds, NEAR)
        self.move(0.5, AWAY, self.swing)

    def hold(self, seconds: float, on: str = "Pupil") -> None:
        self.move(seconds, self.depth, self.swing, "Holding", on=on)

    def inject(self, seconds: float, on: str = "Pupil") -> None:
        """Cannulas and the injector work without moving."""
        self.move(seconds, self.depth, self.swing, "Activation", on=on)

    def sweep(self, seconds: float) -> None:
        """A handpiece works in small strokes from side to side."""
        centre = self.swing * 0.7
        for turn in range(max(2, round(seconds / 0.5))):
            swing = centre + (-1) ** turn * self.random.uniform(0.04, 0.1)
            self.move(0.5, self.depth, swing, "Activation")

    def stroke(self, seconds: float) -> None:
        """Forwards along the shaft, and back."""
        self.slide(0.6 * seconds, self.random.uniform(1.3, 1.55))
        self.slide(0.4 * seconds, self.random.uniform(0.7, 0.85))

    def push(self, seconds: float, side: float = 0) -> None:
        """Sideways, away from the middle."""
        side = side or self.random.choice([-1, 1])
        self.move(seconds, self.depth, side * self.random.uniform(0.45, 0.65), "Pushing")

    def pull(self, seconds: float) -> None:
        """Sideways, back to the middle."""
        self.move(seconds, self.depth, self.swing * self.random.uniform(-0.1, 0.1), "Pulling")

    def reach(self, seconds: float, place: complex, *predicates: str) -> None:
        relative = (place - self.incision) / -self.incision
        self.move(seconds, abs(relative), float(np.angle(relative)), *predicates)

    def poses(
        self, times: NDArray[np.float64]
    ) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
        """The tip, and the unit vector along which it points."""
        key_times, depths, swings = np.array(self.keys).T
        place = np.interp(times, key_times, np.arange(len(key_times)))
        eased = place - 0.4 * np.sin(2 * np.pi * place) / (2 * np.pi)
        depth, swing = (np.interp(eased, np.arange(len(v)), v) for v in (depths, swings))
        axis = -self.incision * np.exp(1j * swing)
        return self.incision + depth * axis, axis
