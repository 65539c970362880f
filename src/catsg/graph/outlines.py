"""Every mask of a procedure as polygons, a small fraction of their size as pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from catsg.graph.vocabulary import NO_OBJECT

Mask = NDArray[np.uint8]
Ring = tuple[int, NDArray[np.int16]]
"""An object id and a closed polygon (points, 2) of x, y in mask pixels, through the centres of the
object's outermost pixels. An object's rings are filled together by the even-odd rule."""


def draw_rings(rings: Sequence[Ring], shape: tuple[int, int]) -> Mask:
    """Higher ids, and so instruments, lie on top. Hairline seams between neighbours are closed."""
    mask = np.full(shape, NO_OBJECT, np.uint8)
    for object_id in sorted({owner for owner, _ in rings}):
        polygons = [points.astype(np.int32) for owner, points in rings if owner == object_id]
        cv2.fillPoly(mask, polygons, int(object_id))
    kernel = np.ones((3, 3), np.uint8)
    return np.where(mask == NO_OBJECT, cv2.morphologyEx(mask, cv2.MORPH_OPEN, kernel), mask)


@dataclass(frozen=True, eq=False)
class Outlines:
    shape: tuple[int, int]
    """Height and width of the pixel grid, which spans the whole picture whatever its aspect."""
    first_ring: NDArray[np.int64]
    """(records + 1,)"""
    objects: NDArray[np.uint8]
    """(rings,)"""
    first_point: NDArray[np.int64]
    """(rings + 1,)"""
    points: NDArray[np.int16]
    """(points, 2)"""

    @classmethod
    def from_rings(cls, records: Sequence[Sequence[Ring]], shape: tuple[int, int]) -> Self:
        rings = [ring for record in records for ring in record]
        return cls(
            shape,
            np.cumsum([0, *map(len, records)]),
            np.array([owner for owner, _ in rings], np.uint8),
            np.cumsum([0, *(len(points) for _, points in rings)]),
            np.concatenate([np.empty((0, 2), np.int16), *(points for _, points in rings)]),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            parts[0].shape,
            np.concatenate([[0], *(np.diff(part.first_ring) for part in parts)]).cumsum(),
            np.concatenate([part.objects for part in parts]),
            np.concatenate([[0], *(np.diff(part.first_point) for part in parts)]).cumsum(),
            np.concatenate([part.points for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.first_ring) - 1

    def rings(self, record: int) -> list[Ring]:
        return [
            (int(self.objects[n]), self.points[self.first_point[n] : self.first_point[n + 1]])
            for n in range(self.first_ring[record], self.first_ring[record + 1])
        ]

    def mask(self, record: int) -> Mask:
        return draw_rings(self.rings(record), self.shape)
