"""What the `fast` relation head sees of a subject: its pose and its last moves, against the eye.

Places are complex numbers in limbus radii. Everything is measured along and across the subject's
own axis, so that turning or mirroring the picture changes nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catsg.graph.eye import USUAL_ASPECT_RATIO, limbus_circles
from catsg.graph.scene_graphs import RATE_HZ, Floats, SceneGraphs
from catsg.graph.timebase import UNOBSERVED, on_grid

FRAMES = 8
MOTION_WIDTH = 9 + 6 * (FRAMES - 1)
USUAL_LIMBUS = (0.5, 0.5, 0.35)
"""Stands in where no limbus has been seen lately."""
_SLOW = 0.25
"""Speeds, in radii a second, are compressed beyond this."""
_ALIKE = 0.15
"""The slower of two moves must go at least this share of the faster's way."""

Complex = NDArray[np.complex64]


class Motion(NamedTuple):
    features: Floats
    """(nodes, `MOTION_WIDTH`)"""
    speed: Floats
    """(nodes,) what was kept up for two moves running, in the picture and against the eye. A mask
    that jumps to and fro, or a limbus that does, leaves it at zero."""
    velocity: NDArray[Any]
    radius: Floats
    """(nodes,) of the limbus, in picture heights."""


def history(graphs: SceneGraphs) -> NDArray[np.intp]:
    """(records, `FRAMES`) each record, and those 0.2 s, 0.4 s and so on before, or `UNOBSERVED`."""
    past = np.full((len(graphs), FRAMES), UNOBSERVED)
    past[:, 0] = np.arange(len(graphs))
    if graphs.times is not None and len(graphs):
        grid = on_grid(graphs.times, RATE_HZ)
        ticks = grid.tick[:, None] - np.arange(1, FRAMES)
        found = grid.record[ticks.clip(min=0)]
        # A record that is only held over from an earlier tick would look like standing still.
        past[:, 1:] = np.where(grid.tick[found] == ticks, found, UNOBSERVED)
    return past


def heights(points: NDArray[Any], graphs: SceneGraphs) -> Complex:
    """Picture fractions as complex numbers in picture heights."""
    stretch = np.float32(graphs.aspect_ratio or USUAL_ASPECT_RATIO)
    return np.asarray(points[..., 0] * stretch + 1j * points[..., 1], np.complex64)


def anchors(graphs: SceneGraphs, record: NDArray[Any], node: NDArray[Any]) -> Complex:
    """A node's tip or, if it has none, its centroid, in picture heights."""
    assert graphs.pos is not None
    centroid = heights(graphs.pos[record, node], graphs)
    if graphs.tip is None:
        return centroid
    tip = heights(graphs.tip[record, node], graphs)
    return np.where(np.isnan(tip), centroid, tip)


def _circles(graphs: SceneGraphs, past: NDArray[np.intp]) -> tuple[NDArray[Any], NDArray[Any]]:
    """(records, `FRAMES`, 3) the limbus, and whether it is in view now.

    Where it is not, one circle serves for the whole history, so that its loss is no motion.
    """
    circles = limbus_circles(graphs)[past]
    known = (circles[..., 2] > 0) & (past != UNOBSERVED)
    latest = circles[np.arange(len(past)), known.argmax(1)]
    latest[~known.any(1)] = USUAL_LIMBUS
    return np.where((known & known[:, :1])[..., None], circles, latest[:, None]), known[:, 0]


def _sustained(velocity: NDArray[Any]) -> Floats:
    """The slower of two neighbours among the last three moves, if they are alike."""
    newer, older = velocity[:, :2], velocity[:, 1:3]
    slower, faster = np.minimum(abs(newer), abs(older)), np.maximum(abs(newer), abs(older))
    alike = (newer * older.conj()).real > _ALIKE * faster**2
    return np.asarray((slower * alike).max(1))


def motion(
    graphs: SceneGraphs, past: NDArray[np.intp], record: NDArray[np.intp], node: NDArray[np.intp]
) -> Motion:
    assert graphs.pos is not None
    circles, eye_in_view = (values[record] for values in _circles(graphs, past))
    centres, radii, past = heights(circles, graphs), circles[..., 2], past[record]
    radius = radii[:, 0]
    shown = anchors(graphs, past, node[:, None])
    seen = (past != UNOBSERVED) & graphs.present[past, node[:, None]] & ~np.isnan(shown)
    path = (shown - centres) / radii
    tip = path[:, 0]
    shaft = (shown[:, 0] - heights(graphs.pos[record, node], graphs)) / radius
    axis = np.where(abs(shaft) > 1e-3, shaft, -tip + 1e-6)
    turn = axis.conj() / abs(axis)
    pose = tip * turn
    outwards = np.where(pose.imag < 0, -1, 1).astype(np.float32)[:, None]

    # The move at each lag runs between the sightings on either side of it, which bridges misses.
    lags, rows = np.arange(FRAMES), np.arange(len(record))[:, None]
    newer = np.maximum.accumulate(lags * seen, 1)[:, :-1]
    older = np.minimum.accumulate(np.where(seen, lags, FRAMES)[:, :0:-1], 1)[:, ::-1]
    known = older < FRAMES
    older = np.where(known, older, newer)
    times = graphs.require_times()[past]
    per_s = known / np.maximum(times[rows, newer] - times[rows, older], 0.05).astype(np.float32)
    on_eye, in_picture, radial = (
        (values[rows, newer] - values[rows, older]) * per_s
        for values in (path, shown / radius[:, None], abs(path))
    )
    speeds = [radial]
    for velocity in (on_eye * turn[:, None], in_picture * turn[:, None]):
        speeds += [velocity.real, velocity.imag * outwards]

    pupil = circles[:, 0] * np.nan if graphs.pupil is None else graphs.pupil[record]
    area = 0 * radius if graphs.size is None else graphs.size[record, node]
    columns = [
        abs(tip) - 1,
        np.tanh(4 * (abs(tip) - 1)),
        pose.real,
        2 * abs(pose.imag),
        np.tanh(4 * (abs(shown[:, 0] - heights(pupil, graphs)) - pupil[:, 2]) / radius),
        np.tanh(abs(shaft)),
        np.tanh(np.sqrt(area) / radius),
        eye_in_view,
        graphs.vocabulary.is_instrument[node],
        np.arcsinh(np.concatenate(speeds, 1) / _SLOW) / 2,
        seen[:, 1:],
    ]
    features = np.nan_to_num(np.column_stack(columns).astype(np.float32)).clip(-3, 3)
    speed = np.minimum(_sustained(on_eye), _sustained(in_picture))
    return Motion(features, np.nan_to_num(speed), on_eye[:, 0], radius)
