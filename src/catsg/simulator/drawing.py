"""What the microscope shows. Masks and pictures are drawn from the same polygons."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from catsg.graph.cataract import CATSG
from catsg.graph.outlines import Mask
from catsg.simulator.eye import HAND, PER_RADIUS, SIDE
from catsg.simulator.instruments import FINGER, SHAPES, Piece
from catsg.simulator.world import Times, World

_SUBPIXEL_BITS = 4
# Stripes of falling width and rising brightness make a flat polygon look round.
_STRIPES = ((1.0, 0.0, 0.62), (0.78, 0.08, 0.86), (0.5, 0.18, 1.0), (0.16, 0.34, 1.22))


class Microscope:
    """The view of a surgery at each of `times`. `size` is height and width."""

    def __init__(self, world: World, times: Times, size: tuple[int, int]) -> None:
        self.eye, self.size = world.eye, size
        offset, scale = world.microscope(times)
        self.centre = offset * size[0] + complex(size[1] - 1, size[0] - 1) / 2
        self.scale = scale * size[0]
        self.tracks = world.tracks(times)

    def mask(self, moment: int) -> Mask:
        mask = self._background(self.eye.objects, moment, cv2.INTER_NEAREST)
        for object_id, piece, tip, axis in self._pieces(moment):
            _fill(mask, tip + axis * piece.outline(), object_id, cv2.LINE_8)
        return mask

    def picture(self, moment: int) -> NDArray[np.uint8]:
        picture = self._background(self.eye.colours, moment, cv2.INTER_LINEAR)
        for _, piece, tip, axis in self._pieces(moment):
            for narrowed, shifted, brightness in _STRIPES:
                colour = [min(255, value * brightness) for value in piece.colour]
                _fill(picture, tip + axis * piece.outline(narrowed, shifted), colour, cv2.LINE_AA)
        return picture

    def _background(self, flat: NDArray[np.uint8], moment: int, blend: int) -> NDArray[np.uint8]:
        scale = self.scale[moment] / PER_RADIUS
        shift = self.centre[moment] - scale * SIDE / 2 * (1 + 1j)
        matrix = [[scale.real, -scale.imag, shift.real], [scale.imag, scale.real, shift.imag]]
        return cv2.warpAffine(
            flat, np.array(matrix), self.size[::-1], flags=blend, borderMode=cv2.BORDER_REPLICATE
        )

    def _pieces(self, moment: int) -> Iterator[tuple[int, Piece, complex, complex]]:
        """Each piece in the order of drawing, with its tip and its unit of length in pixels."""
        for track in self.tracks:
            at = moment - track.moments[0]
            if 0 <= at < len(track.moments):
                tip = self.centre[moment] + self.scale[moment] * track.tip[at]
                axis = self.scale[moment] * track.axis[at]
                for piece in SHAPES[CATSG.objects[track.instrument]]:
                    yield track.instrument, piece, tip, axis
                yield HAND, FINGER, tip - axis * track.grip, axis


def _fill(canvas: NDArray[np.uint8], corners: NDArray[Any], value: Any, line: int) -> None:
    points = np.stack([corners.real, corners.imag], 1) * 2**_SUBPIXEL_BITS
    cv2.fillPoly(canvas, [points.round().astype(np.int32)], value, line, _SUBPIXEL_BITS)
