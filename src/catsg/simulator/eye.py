"""One eye as two flat maps, of objects and of colours, over which the microscope moves."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from catsg.graph.cataract import CATSG
from catsg.graph.outlines import Mask

PER_RADIUS = 128
SIDE = 9 * PER_RADIUS
"""The maps' size in pixels. The eye's centre is in their middle."""
PUPIL, TAPE, HAND, RETRACTORS, IRIS, SKIN, SCLERA = CATSG.ids(
    "object", ("Pupil", "Surgical Tape", "Hand", "Eye Retractors", "Iris", "Skin", "Cornea")
)
_IRISES = ((96, 62, 38), (70, 48, 34), (84, 108, 124), (98, 106, 72), (122, 92, 54))
_SKINS = ((214, 150, 124), (190, 128, 96), (140, 92, 68), (224, 168, 146))
_TAPES = ((118, 156, 176), (126, 166, 156), (168, 178, 190))


def _pixels(places: Any) -> NDArray[np.int32]:
    pixels = np.asarray(places) * PER_RADIUS + SIDE / 2 * (1 + 1j)
    return np.stack([pixels.real, pixels.imag], -1).round().astype(np.int32)


class Eye:
    def __init__(self, random: np.random.Generator) -> None:
        self.pupil_radius = random.uniform(0.62, 0.76)
        self.colour_seed = int(random.integers(2**32))
        turn = np.exp(1j * (random.normal(0, 0.15) + np.pi / 2 * (random.random() < 0.3)))
        wide, high = random.uniform(2.0, 2.35), random.uniform(1.28, 1.42)
        around = np.exp(1j * np.linspace(0, 2 * np.pi, 120))
        almond = wide * around.real + 1j * high * around.imag * (0.8 + 0.2 * abs(around.imag))
        self.objects: Mask = np.full((SIDE, SIDE), TAPE, np.uint8)
        cv2.fillPoly(self.objects, [_pixels(turn * almond * random.uniform(1.2, 1.3))], SKIN)
        cv2.fillPoly(self.objects, [_pixels(turn * almond)], SCLERA)
        bow = np.array([2.6 + 2.4j, 1.1 + 0.4j, 0.95 - 0.22j, 0.5 - 0.14j, -0.08j, -0.5 - 0.14j])
        bow = np.append(bow, [-0.95 - 0.22j, -1.05 + 0.35j]) + 1j * high
        self.wires = [_pixels(turn * bow), _pixels(turn * bow.conj())]
        cv2.polylines(self.objects, self.wires, False, RETRACTORS, PER_RADIUS // 10)
        for part, radius in ((IRIS, 1), (PUPIL, self.pupil_radius)):
            cv2.circle(self.objects, (SIDE // 2,) * 2, round(radius * PER_RADIUS), part, -1)

    def object_at(self, places: NDArray[np.complex128]) -> Mask:
        x, y = np.moveaxis(_pixels(places).clip(0, SIDE - 1), -1, 0)
        return self.objects[y, x]

    @cached_property
    def colours(self) -> NDArray[np.uint8]:
        random = np.random.default_rng(self.colour_seed)
        palette = np.zeros((256, 3), np.uint8)
        palette[[TAPE, SKIN, IRIS]] = [random.choice(some) for some in (_TAPES, _SKINS, _IRISES)]
        palette[SCLERA], palette[RETRACTORS] = (232, 208, 196), (128, 132, 140)
        palette[PUPIL] = np.array([186, 72, 36]) * random.uniform(0.7, 1.1)
        picture = palette[self.objects]
        veined = picture.copy()
        for _ in range(70):
            heading = np.exp(2j * np.pi * random.random())
            bends = np.exp(1j * random.normal(0, 0.3, 16).cumsum())
            vessel = heading * (random.uniform(1.6, 2.4) - 0.06 * bends.cumsum())
            red = (205, *[int(random.integers(90, 160))] * 2)
            cv2.polylines(veined, [_pixels(vessel)], False, red, random.integers(1, 3), cv2.LINE_AA)
        cv2.copyTo(veined, (self.objects == SCLERA).view(np.uint8), picture)
        cv2.polylines(picture, self.wires, False, (214, 218, 226), 3, cv2.LINE_AA)
        lit = cv2.multiply(picture, cv2.merge([self._shading(random)] * 3), dtype=cv2.CV_8U)
        for glint in 0.3 + 0.25j + np.array([0, 0.11, 0.05 + 0.1j]):
            cv2.circle(lit, _pixels(glint).tolist(), 4, (255, 250, 240), -1, cv2.LINE_AA)
        return cv2.GaussianBlur(lit, (3, 3), 0)

    def _shading(self, random: np.random.Generator) -> NDArray[np.float32]:
        def mottle(cells: int) -> NDArray[np.float32]:
            coarse = random.standard_normal((cells, cells), np.float32)
            return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)

        x = (np.arange(SIDE, dtype=np.float32) - SIDE / 2) / PER_RADIUS
        radius, angle = cv2.cartToPolar(*np.meshgrid(x, x))
        edge = self.pupil_radius
        light = np.interp(
            radius,
            [0, 0.6 * edge, edge, edge + 0.04, 0.92, 1, 1.02, 1.18, 2, 4.5],
            [1.12, 1, 0.7, 0.85, 1.1, 0.7, 0.78, 1.02, 0.95, 0.55],
        )
        fibres = random.standard_normal(241)[(angle * 120 / np.pi).astype(int)]
        light *= (
            1 + 0.025 * mottle(30) + 0.012 * mottle(200) + 0.1 * fibres * (self.objects == IRIS)
        )
        lids = cv2.blur(np.isin(self.objects, (SKIN, TAPE)).astype(np.float32), (41, 41))
        return (light * (1 - 0.9 * lids * (1 - lids))).astype(np.float32)
