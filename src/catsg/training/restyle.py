"""Changes of colour, light and camera that leave a picture's mask as it is."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from catsg.graph.vocabulary import Vocabulary

Picture = NDArray[np.uint8]


def smooth_noise(rng: Generator, shape: tuple[int, ...], cells: int) -> NDArray[np.float32]:
    coarse = rng.standard_normal((cells, cells * 2), np.float32)
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC))


def _blend(picture: Picture, other: Picture, where: NDArray, softness: int | np.integer) -> Picture:
    share = cv2.blur(where.astype(np.float32), (softness, softness))
    return np.asarray(cv2.blendLinear(other, picture, share, 1 - share))


def recolour_eye(
    picture: Picture, mask: Picture, vocabulary: Vocabulary, often: float, rng: Generator
) -> Picture:
    """Other patients: pale irises, a milky or dark pupil, a hazy cornea, ink on the sclera."""
    limbus = vocabulary.ids("object", vocabulary.roles.limbus)
    if not limbus:
        return picture
    disc = np.isin(mask, limbus).view(np.uint8)
    sclera = np.array(cv2.mean(picture, 1 - disc)[:3])
    for part in limbus:
        where = mask == part
        if rng.random() < often and where.any():
            old = np.array(cv2.mean(picture, where.view(np.uint8))[:3])
            new = sclera * rng.uniform(0.25, 1.05) * rng.uniform(0.8, 1.2, 3)
            new += (
                (old - new)
                * rng.uniform(0, 0.5)
                * (vocabulary.objects[part] == vocabulary.roles.pupil)
            )
            shift = np.column_stack([np.eye(3) * (gain := rng.uniform(0.6, 1.8)), new - gain * old])
            picture = _blend(picture, cv2.transform(picture, shift), where, rng.integers(3, 10))
    if rng.random() < often * 0.6:
        haze = rng.uniform(0.1, 0.5)
        veiled = cv2.transform(picture, np.column_stack([np.eye(3) * (1 - haze), sclera * haze]))
        picture = _blend(picture, veiled, disc, rng.integers(9, 40))
    if rng.random() < 0.15:
        rim = (cv2.dilate(disc, np.ones((61, 61), np.uint8)) > disc) & (
            mask < len(vocabulary.anatomy)
        )
        blots = rim & (smooth_noise(rng, mask.shape, 16) > rng.uniform(1.4, 2))
        ink = np.diag(rng.uniform((0.2, 0.05, 0.2), (0.6, 0.3, 0.8)))
        picture = _blend(picture, cv2.transform(picture, ink), blots, 5)
    return picture


def darken(picture: Picture, where: NDArray[np.bool_], rng: Generator) -> Picture:
    """Turn a region into unlit skin and drapes."""
    colour = np.array(cv2.mean(picture)[:3]) * rng.uniform(0, 0.7) * rng.uniform(0.7, 1.3, 3)
    folds = 1 + rng.uniform(0, 0.4) * smooth_noise(rng, where.shape, int(rng.integers(3, 30)))
    dark = cv2.merge([cv2.convertScaleAbs(folds, alpha=level) for level in colour])
    return _blend(picture, dark, where, rng.integers(1, 12))


def relight(
    picture: Picture, centre: tuple[float, float], radius: float, spotlight: bool, rng: Generator
) -> Picture:
    """Other microscopes: uneven light, a spotlight with a dark surround, hard contrast."""
    height, width = picture.shape[:2]
    y, x = np.mgrid[0:height:8, 0:width:8].astype(np.float32)
    gain = np.exp(smooth_noise(rng, x.shape, 2) * rng.uniform(0, 0.2))
    floor = np.zeros(3)
    if spotlight:
        spot = np.array(centre) + rng.normal(0, 0.25 * radius, 2)
        reach = radius * rng.uniform(1.4, 2.8) * rng.uniform(0.85, 1.2, 2)
        distance = np.hypot((x - spot[0]) / reach[0], (y - spot[1]) / reach[1])
        dark = rng.uniform(0.02, 0.25)
        gain *= dark + (rng.uniform(1, 1.7) - dark) / (1 + distance ** rng.uniform(4, 12))
        floor = rng.uniform(0, 22, 3)
        glare = np.hypot(x - centre[0], y - centre[1]) / (radius * rng.uniform(0.2, 0.8))
        gain *= 1 + rng.uniform(0, 0.8) * np.exp(-(glare**2))
    field = cv2.resize(cv2.merge([gain.astype(np.float32)] * 3), (width, height))
    level = np.array(cv2.mean(picture)[:3]) + 1
    towards_grey = (level.mean() / level) ** rng.choice([0.8 * spotlight, rng.random(), 1])
    saturation = np.exp(rng.normal(0, 0.3))
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.04, (3, 3))
    picture = cv2.transform(picture, mix @ np.diag(towards_grey * np.exp(rng.normal(0, 0.1, 3))))
    picture = cv2.multiply(picture, field, scale=np.exp(rng.normal(0, 0.22)), dtype=cv2.CV_8U)
    gamma = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.06, 3))
    curve = floor + (255 - floor) * (np.arange(256)[:, None] / 255) ** gamma
    return np.asarray(cv2.LUT(picture, curve.astype(np.uint8)[None]))


def rerecord(picture: Picture, rng: Generator) -> Picture:
    """Other recorders: blur or sharpening, sensor noise, compression."""
    height, width = picture.shape[:2]
    choice = rng.random()
    if choice < 0.35:
        blurred = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 1.4))
        amount = -1 if choice < 0.15 else rng.uniform(0.3, 2)
        picture = cv2.addWeighted(picture, 1 + amount, blurred, -amount, 0)
    noise = rng.integers(0, rng.integers(2, 12), picture.shape, np.uint8)
    picture = cv2.add(picture, noise)
    if rng.random() < 0.35:
        # A recording is compressed at its own size, which is larger than the model's.
        large = cv2.resize(picture, None, fx=(scale := rng.uniform(1, 2)), fy=scale)
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(10, 60))]
        large = cv2.imdecode(
            cv2.imencode(".jpg", large[..., ::-1], quality)[1], cv2.IMREAD_COLOR_RGB
        )
        picture = cv2.resize(large, (width, height))
    return picture
