"""One object's outline drawn by hand, worked into a frame's mask."""

from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError
from catsg.graph.grounding import SMALLEST_NODE, ground
from catsg.graph.outlines import Mask, Outlines, Ring
from catsg.graph.vocabulary import NO_OBJECT, Vocabulary

ENCLOSED = 0.9
"""Anatomy with this share of itself inside a drawn outline stays on top, as a pupil in its iris."""
_SUBPIXEL_BITS = 4


def _without(mask: Mask, owner: int, vocabulary: Vocabulary) -> Mask:
    """Each pixel that the object leaves goes to the nearest other anatomy."""
    others = ((mask < len(vocabulary.anatomy)) | (mask == NO_OBJECT)) & (mask != owner)
    if not others.any():
        return np.where(mask == owner, np.uint8(NO_OBJECT), mask)
    _, nearest = cv2.distanceTransformWithLabels(
        (~others).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.where(mask == owner, mask[others][nearest - 1], mask)


def _painted(mask: Mask, owner: int, vocabulary: Vocabulary, points: NDArray[np.float64]) -> Mask:
    if len(points) < 3:
        raise CatsgError("an outline needs at least three points")
    corners = ((points * mask.shape[::-1] - 0.5) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    inside = cv2.fillPoly(np.zeros_like(mask), [corners], 1, shift=_SUBPIXEL_BITS).astype(bool)
    if not vocabulary.is_instrument[owner]:
        within, area = (np.bincount(part.ravel(), minlength=256) for part in (mask[inside], mask))
        on_top = within > ENCLOSED * area
        on_top[len(vocabulary.anatomy) :], on_top[NO_OBJECT] = True, False
        # What was wholly mistaken for something else must give way, or nothing could replace it.
        if (inside & ~on_top[mask]).sum() < 0.2 * inside.sum():
            on_top[: len(vocabulary.anatomy)] = False
        inside &= ~on_top[mask]
    if inside.mean() < SMALLEST_NODE:
        raise CatsgError("that outline is too small to count as an object")
    return np.where(inside, np.uint8(owner), mask)


def redraw(
    frame: Outlines,
    vocabulary: Vocabulary,
    owner: int,
    points: NDArray[np.float64],
    mode: Literal["replace", "add", "remove"],
) -> list[Ring]:
    """The rings of a one-record `frame` afterwards. `points`: (n, 2) fractions of the picture."""
    before = frame.mask(0)
    if mode == "remove" and owner not in before:
        name = vocabulary.long_name(vocabulary.objects[owner])
        raise CatsgError(f"{name} has no outline on this frame")
    after = before if mode == "add" else _without(before, owner, vocabulary)
    if mode != "remove":
        after = _painted(after, owner, vocabulary, points)
    # Tracing simplifies a little each time, so what did not change keeps its rings.
    differs = before != after
    changed = {*np.unique(before[differs]).tolist(), *np.unique(after[differs]).tolist()}
    kept = [ring for ring in frame.rings(0) if ring[0] not in changed]
    return kept + [ring for ring in ground(after, vocabulary).rings if ring[0] in changed]
