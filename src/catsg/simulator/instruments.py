"""The drawn instruments. Lengths are in limbus radii."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Colour = tuple[int, int, int]
LENGTH = 7.0
"""Long enough for every shaft to leave the picture."""


class Piece(NamedTuple):
    colour: Colour
    profile: NDArray[np.float64]
    """Rows of distance behind the tip, offset to the side, and half the width."""

    def outline(self, narrowed: float = 1.0, shifted: float = 0.0) -> NDArray[np.complex128]:
        """A polygon with the tip at 0 and the shaft along the negative real axis."""
        behind, side, half = self.profile.T
        middle = -behind + 1j * (side + shifted * half)
        return np.concatenate(
            [middle + 1j * half * narrowed, (middle - 1j * half * narrowed)[::-1]]
        )


def _rod(colour: Colour, *rows: tuple[float, float, float]) -> Piece:
    return Piece(colour, np.array(rows, float))


def _prongs(colour: Colour, *rows: tuple[float, float, float]) -> tuple[Piece, Piece]:
    one = _rod(colour, *rows)
    return one, Piece(colour, one.profile * (1, -1, 1))


_STEEL = (176, 182, 190)

SHAPES: dict[str, tuple[Piece, ...]] = {
    "Hydro. Cannula": (
        _rod((228, 196, 72), (0, 0, 0.07), (0.28, 0, 0.065), (0.45, 0, 0.032), (LENGTH, 0, 0.036)),
    ),
    "Visc. Cannula": (
        _rod((128, 214, 150), (0, 0, 0.032), (1.5, 0, 0.036)),
        _rod((40, 150, 84), (1.45, 0, 0.06), (1.7, 0, 0.13), (LENGTH, 0, 0.17)),
    ),
    "Cap. Cystotome": (
        _rod((40, 42, 50), (0, 0, 0.02), (0.09, 0.13, 0.045), (0.24, 0, 0.036), (LENGTH, 0, 0.04)),
    ),
    "Rycroft Cannula": (
        _rod(
            (172, 120, 226), (0, 0, 0.026), (0.9, 0, 0.03), (1.5, 0.16, 0.034), (LENGTH, 0.9, 0.05)
        ),
    ),
    "Bonn Forceps": _prongs(
        (74, 88, 104), (0, 0.02, 0.035), (0.5, 0.09, 0.06), (1.6, 0.24, 0.12), (LENGTH, 0.5, 0.24)
    ),
    "Primary Knife": (
        _rod((214, 222, 232), (0, 0, 0.01), (0.42, 0, 0.23), (0.85, 0, 0.22), (1.1, 0, 0.09)),
        _rod((110, 118, 130), (1.05, 0, 0.09), (2.0, 0, 0.1), (LENGTH, 0, 0.2)),
    ),
    "Ph. Handpiece": (
        _rod(_STEEL, (0, 0, 0.055), (0.3, 0, 0.06)),
        _rod(
            (44, 108, 214),
            (0.2, 0, 0.1),
            (0.34, 0, 0.14),
            (1.8, 0, 0.16),
            (2.3, 0, 0.34),
            (LENGTH, 0, 0.4),
        ),
    ),
    "Lens Injector": (
        _rod(
            (168, 226, 232),
            (0, 0, 0.09),
            (0.2, 0, 0.17),
            (1.0, 0, 0.24),
            (1.7, 0, 0.5),
            (LENGTH, 0, 0.55),
        ),
        _rod((96, 160, 176), (0.5, 0, 0.04), (LENGTH, 0, 0.12)),
    ),
    "I/A Handpiece": (
        _rod(
            (250, 168, 48),
            (0, 0, 0.04),
            (0.07, 0, 0.09),
            (0.5, 0, 0.11),
            (2.0, 0, 0.12),
            (LENGTH, 0, 0.3),
        ),
        _rod((90, 50, 20), (0.13, 0, 0.02), (0.19, 0, 0.045), (0.25, 0, 0.02)),
    ),
    "Secondary Knife": (
        _rod(
            (176, 204, 60),
            (0, 0, 0.01),
            (0.55, 0.05, 0.1),
            (0.8, 0.05, 0.1),
            (0.95, 0, 0.05),
            (LENGTH, 0, 0.1),
        ),
    ),
    "Micromanipulator": (
        _rod(
            (30, 178, 184),
            (0, 0, 0.03),
            (0.06, 0, 0.075),
            (0.14, 0, 0.06),
            (0.2, 0, 0.03),
            (1.6, 0, 0.04),
            (LENGTH, 0, 0.15),
        ),
    ),
    "Cap. Forceps": _prongs(
        (236, 110, 176),
        (0, 0.012, 0.026),
        (0.6, 0.085, 0.03),
        (1.3, 0.04, 0.045),
        (LENGTH, 0.1, 0.13),
    ),
}

FINGER = _rod(
    (226, 214, 176), (0, 0, 0.05), (0.06, 0, 0.24), (0.2, 0, 0.4), (0.5, 0, 0.52), (LENGTH, 0, 0.8)
)
"""A gloved finger, which lies on a shaft."""
HELD_LOW = ("Micromanipulator", "Lens Injector", "I/A Handpiece", "Visc. Cannula", "Hydro. Cannula")
"""The instruments on which that finger may come into view."""
