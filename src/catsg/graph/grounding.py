"""From one frame's mask to its nodes, its contacts and its outlines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from catsg.graph.outlines import Mask, Ring
from catsg.graph.scene_graphs import Floats, SceneGraphs, relation_rows
from catsg.graph.vocabulary import CLOSE_TO, Vocabulary

SMALLEST_NODE = 2e-4
"""An object with less than this share of the picture is a speck: 104 pixels at 960x540."""


@dataclass(frozen=True, slots=True)
class Scene:
    """One record's arrays, as in `SceneGraphs`."""

    present: NDArray[np.bool_]
    pos: Floats
    size: Floats
    box: Floats
    tip: Floats
    limbus: Floats
    pupil: Floats
    contacts: NDArray[np.intp]
    """(pairs, 2), the lower id first."""
    rings: list[Ring]


def contacts(mask: Mask, present: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Pairs of present objects with two pixels that share a side."""
    touching = np.zeros((256, 256), bool)
    flat, width = mask.ravel(), mask.shape[1]
    across = np.flatnonzero(flat[1:] != flat[:-1])
    across = across[across % width != width - 1]
    down = np.flatnonzero(flat[width:] != flat[:-width])
    touching[flat[across], flat[across + 1]] = touching[flat[down], flat[down + width]] = True
    known = touching[: len(present), : len(present)]
    return np.argwhere(np.triu(known | known.T) & present & present[:, None])


def _on_border(points: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    x, y = points.T
    return np.asarray((x <= 1) | (y <= 1) | (x >= shape[1] - 2) | (y >= shape[0] - 2))


def _circle(contours: list[NDArray[Any]], shape: tuple[int, ...], aspect: float) -> list[float]:
    """Fit x, y and radius to the convex hull, so that instruments and the picture's edge, which
    hide parts of a disc, do not move it."""
    if not contours:
        return [np.nan] * 3
    hull = cv2.convexHull(np.concatenate(contours))[:, 0]
    points = (hull[~_on_border(hull, shape)] + 0.5) * (aspect / shape[1], 1 / shape[0])
    if len(points) < 6:
        return [np.nan] * 3
    terms, squares = np.column_stack([2 * points, np.ones(len(points))]), (points**2).sum(1)
    weighted = terms.T
    for _ in range(3):
        x, y, rest = np.linalg.solve(weighted @ terms + 1e-12 * np.eye(3), weighted @ squares)
        radius = np.sqrt(rest + x * x + y * y)
        off = (np.hypot(points[:, 0] - x, points[:, 1] - y) - radius) / (0.04 * radius)
        weighted = terms.T / (1 + off**2)
    return [x / aspect, y, radius] if radius < 1.5 else [np.nan] * 3


def _shaft(regions: list[NDArray[Any]], height: int) -> NDArray[Any]:
    """The largest region with the pieces in line with it: glare and the wound break a shaft."""
    if len(regions) == 1:
        return regions[0]
    dx, dy, x, y = cv2.fitLine(regions[0], cv2.DIST_L2, 0, 0.01, 0.01).ravel()
    aside = [np.abs((region[:, 0] - (x, y)) @ (dy, -dx)).min() for region in regions[1:]]
    in_line = [r for r, off in zip(regions[1:], aside, strict=True) if off < 0.03 * height]
    return np.concatenate([regions[0], *in_line])


def _tip(contour: NDArray[Any], shape: tuple[int, ...], aspect: float, eye: ArrayLike) -> Any:
    """The end farthest from where the shaft enters the picture, or else nearest the eye."""
    pixels = contour[:, 0]
    points = (pixels + 0.5) * (aspect / shape[1], 1 / shape[0])
    entering = _on_border(pixels, shape)
    if entering.any():
        base = points[entering].mean(0)
    else:
        base = points[((points - np.multiply(eye, (aspect, 1))) ** 2).sum(1).argmax()]
    reach = np.hypot(*(points - base).T)
    # The mean of the last stretch does not jump between the corners of a blunt end.
    nearness = np.maximum(reach - reach.max() + 0.008, 0)
    return nearness @ points / nearness.sum() / (aspect, 1)


def ground(mask: Mask, vocabulary: Vocabulary, aspect_ratio: float | None = None) -> Scene:
    """`aspect_ratio`: the picture's width over its height, if the mask's pixels are not square."""
    count, (height, width) = len(vocabulary.objects), mask.shape
    aspect = aspect_ratio or width / height
    area = cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel()[:count] / mask.size
    present = area >= SMALLEST_NODE
    pos, tip = np.full((2, count, 2), np.nan, np.float32)
    box = np.full((count, 4), np.nan, np.float32)
    regions: dict[int, list[NDArray[Any]]] = {}
    rings: list[Ring] = []
    for object_id in np.flatnonzero(present).tolist():
        pixels = (mask == object_id).view(np.uint8)
        x, y, w, h = cv2.boundingRect(pixels)
        inside = pixels[y : y + h, x : x + w]
        moments = cv2.moments(inside)
        pos[object_id] = (
            (x + 0.5 + moments["m10"] / moments["m00"]) / width,
            (y + 0.5 + moments["m01"] / moments["m00"]) / height,
        )
        box[object_id] = x / width, y / height, (x + w) / width, (y + h) / height
        found, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(x, y))
        areas = np.array([cv2.contourArea(contour) + len(contour) / 2 for contour in found])
        # Largest first. Instruments cut a disc into several pieces, but a speck is not one of them.
        regions[object_id] = [found[n] for n in np.argsort(-areas) if areas[n] > 0.1 * areas.max()]
        tolerance = height / (400 if vocabulary.is_instrument[object_id] else 280)
        simple = (
            cv2.approxPolyDP(contour, tolerance, True) for contour in found if len(contour) > 8
        )
        rings += [(object_id, polygon[:, 0].astype(np.int16)) for polygon in simple]

    def disc(names: tuple[str | None, ...]) -> Floats:
        ids = [part for part in vocabulary.ids("object", names) if part in regions]
        parts = [c for part in ids for c in regions[part]] if len(ids) == len(names) else []
        return np.array(_circle(parts, mask.shape, aspect), np.float32)

    limbus, pupil = disc(vocabulary.roles.limbus), disc((vocabulary.roles.pupil,))
    eye = np.nan_to_num(limbus[:2], nan=0.5)
    for object_id in np.flatnonzero(present & vocabulary.is_instrument).tolist():
        tip[object_id] = _tip(_shaft(regions[object_id], height), mask.shape, aspect, eye)
    size = np.where(present, area, np.nan).astype(np.float32)
    return Scene(present, pos, size, box, tip, limbus, pupil, contacts(mask, present), rings)


def graphs_from_scenes(
    scenes: Sequence[Scene],
    vocabulary: Vocabulary,
    frames: ArrayLike,
    times: ArrayLike | None,
    aspect_ratio: float,
) -> SceneGraphs:
    """At least one scene, as records with nodes and Close to."""
    arrays = ("present", "pos", "size", "box", "tip", "limbus", "pupil")
    pairs = np.concatenate([scene.contacts for scene in scenes])
    record = np.repeat(np.arange(len(scenes)), [len(scene.contacts) for scene in scenes])
    return SceneGraphs.blank(vocabulary, frames, times).replace(
        **{name: np.stack([getattr(scene, name) for scene in scenes]) for name in arrays},
        relations=relation_rows(record, pairs[:, 0], CLOSE_TO, pairs[:, 1]),
        aspect_ratio=aspect_ratio,
    )
