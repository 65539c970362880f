"""Pictures such as recorders make before and after a surgery: a title, a room, a blur, drapes."""

import cv2
import numpy as np
from numpy.random import Generator

from catsg.training.restyle import Picture, smooth_noise


def _texture(size: tuple[int, int], outside_eye: Picture, rng: Generator) -> Picture:
    """Flat colour, clouds of every grain, or a piece of a real picture in other colours."""
    height, width = size
    kind = rng.random()
    if kind < 0.25:
        return np.full((height, width, 3), rng.integers(0, 256, 3), np.uint8)
    if kind < 0.5:
        side = int(rng.integers(40, width))
        tile = cv2.resize(outside_eye, (side, side))
        tiled = cv2.copyMakeBorder(tile, 0, height, 0, width, cv2.BORDER_REFLECT)[:height, :width]
        return np.asarray(
            cv2.transform(tiled, np.eye(3) + rng.normal(0, rng.uniform(0, 0.4), (3, 3)))
        )
    falloff = rng.uniform(-0.2, 1)
    octaves = [smooth_noise(rng, size, cells) / cells**falloff for cells in (2, 9, 40, 200)]
    grain = np.sum(octaves, 0) * rng.uniform(5, 70)
    planes = cv2.merge(
        [grain, smooth_noise(rng, size, int(rng.integers(1, 30))), np.ones_like(grain)]
    )
    mix = np.column_stack([rng.uniform(0.6, 1.2, 3), rng.normal(0, 15, 3), rng.uniform(10, 220, 3)])
    return np.asarray(cv2.transform(planes, mix).clip(0, 255).astype(np.uint8))


def without_eye(size: tuple[int, int], real: Picture, rng: Generator) -> Picture:
    """Overlapping shapes, each filled with one of a few textures."""
    height, width = size
    corner = real[-len(real) // 3 :, : real.shape[1] // 6]
    textures = [_texture(size, corner, rng) for _ in range(4)]
    which = np.zeros(size, np.uint8)
    for _ in range(rng.choice([0, 1, 3, 12, 80])):
        fill = int(rng.integers(1, len(textures)))
        corners = (rng.random((1, 2)) + rng.normal(0, 0.2, (4, 2))) * (width, height)
        x, y = corners[0].astype(int).tolist()
        match rng.integers(4):
            case 0:
                cv2.fillPoly(which, [corners.astype(np.int32)], fill)
            case 1:
                cv2.rectangle(which, (x, y), corners[1].astype(int).tolist(), fill, -1)
            case 2:
                axes = rng.integers(3, height // 2, 2).tolist()
                cv2.ellipse(which, (x, y), axes, rng.uniform(0, 180), 0, 360, fill, -1)
            case _:
                text = "".join(map(chr, rng.integers(48, 122, 12)))
                cv2.putText(which, text, (x // 2, y), 0, rng.uniform(0.4, 2.5), fill, 3)
    picture = textures[0]
    for fill, texture in enumerate(textures[1:], 1):
        cv2.copyTo(texture, (which == fill).view(np.uint8), picture)
    return picture
