"""A surgery's nodes and contacts, computed instead of read off a mask for every record.

Tips and circles are exact. The anatomy is measured on a small mask every few seconds, and each
instrument at points along its two edges.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catsg.graph.cataract import CATSG
from catsg.graph.grounding import SMALLEST_NODE, graphs_from_scenes, ground
from catsg.graph.scene_graphs import Relations, SceneGraphs, relation_rows
from catsg.graph.vocabulary import CLOSE_TO
from catsg.simulator.drawing import Microscope
from catsg.simulator.eye import HAND
from catsg.simulator.instruments import FINGER, SHAPES, Piece
from catsg.simulator.world import Complex, World

ASPECT_RATIO = 16 / 9
_ANATOMY_EVERY = 20
_SPACING = 0.06
_BEHIND = np.arange(_SPACING / 2, 5, _SPACING)


def _fractions(heights: Complex) -> NDArray[np.float64]:
    return np.stack([heights.real / ASPECT_RATIO + 0.5, heights.imag + 0.5], -1)


def _in_view(heights: Complex) -> NDArray[np.bool_]:
    return (abs(heights.real) < ASPECT_RATIO / 2) & (abs(heights.imag) < 0.5)


def _anatomy(world: World) -> SceneGraphs:
    """The eye with nothing over it."""
    times = world.record_times
    key_times = np.unique(np.append(times[::_ANATOMY_EVERY], times[-1]))
    microscope = Microscope(world, key_times, (90, 160))
    microscope.tracks = []
    scenes = [ground(microscope.mask(moment), CATSG) for moment in range(len(key_times))]
    keys = graphs_from_scenes(scenes, CATSG, np.arange(len(scenes)), key_times, ASPECT_RATIO)
    place = np.interp(times, key_times, np.arange(len(keys)))
    before, nearest = place.astype(int), keys[place.round().astype(int)]

    def between(name: str) -> NDArray[np.float32]:
        values = getattr(keys, name)
        share = (place - before).astype(np.float32).reshape(-1, *[1] * (values.ndim - 1))
        mixed = values[before] * (1 - share) + values[np.minimum(before + 1, len(keys) - 1)] * share
        return np.where(np.isnan(mixed), getattr(nearest, name), mixed)

    offset, scale = world.microscope(times)
    limbus = np.column_stack([_fractions(offset), abs(scale)]).astype(np.float32)
    return nearest.replace(
        frames=np.arange(len(times)) + 1,
        times=times,
        **{name: between(name) for name in ("pos", "size", "box")},
        limbus=limbus,
        pupil=limbus * np.array([1, 1, world.eye.pupil_radius], np.float32),
    )


def _silhouette(pieces: tuple[Piece, ...]) -> tuple[NDArray[np.float64], ...]:
    """At each of `_BEHIND`: the two outer edges, and how much lies between them."""
    side, half = (
        np.array([np.interp(_BEHIND, p.profile[:, 0], p.profile[:, c], 0, 0) for p in pieces])
        for c in (1, 2)
    )
    left, right = (side - half).min(0), (side + half).max(0)
    return left, right, np.minimum(right - left, 2 * half.sum(0))


def _place(
    nodes: SceneGraphs,
    world: World,
    object_id: int,
    records: NDArray[Any],
    tip: Complex,
    axis: Complex,
    pieces: tuple[Piece, ...],
    length: float = np.inf,
) -> Relations:
    """Write an object's grounding into `nodes`, and give its contacts with the anatomy."""
    assert nodes.pos is not None and nodes.size is not None and nodes.box is not None
    offset, scale = (part[:, None] for part in world.microscope(nodes.require_times()[records]))
    left, right, width = _silhouette(pieces)
    edge = np.concatenate([1j * left - _BEHIND, 1j * right - _BEHIND])
    places = tip[:, None] + axis[:, None] * edge
    heights = offset + scale * places
    seen = _in_view(heights) & (-edge.real < length)
    areas = seen * np.tile(width, 2) * (_SPACING / 2 / ASPECT_RATIO) * abs(scale) ** 2
    shown = areas.sum(1) >= SMALLEST_NODE
    records, places, heights, seen, areas = (
        a[shown] for a in (records, places, heights, seen, areas)
    )
    points, size = _fractions(heights), areas.sum(1)
    nodes.present[records, object_id], nodes.size[records, object_id] = True, size
    nodes.pos[records, object_id] = _fractions((heights * areas).sum(1) / size)
    nodes.box[records, object_id, :2] = points.min(1, where=seen[..., None], initial=1)
    nodes.box[records, object_id, 2:] = points.max(1, where=seen[..., None], initial=0)
    if nodes.tip is not None and object_id != HAND:
        nodes.tip[records, object_id] = _fractions((offset + scale * tip[:, None])[shown, 0]).clip(
            0, 1
        )

    under = world.eye.object_at(places)
    rows = []
    for part in range(len(CATSG.anatomy)):
        covered = (areas * (under == part)).sum(1)
        nodes.size[records, part] = np.maximum(nodes.size[records, part] - covered, SMALLEST_NODE)
        touched = records[(covered > 0) & nodes.present[records, part]]
        rows.append(relation_rows(touched, min(part, object_id), CLOSE_TO, max(part, object_id)))
    return np.concatenate(rows)


def computed_nodes(world: World) -> SceneGraphs:
    nodes = _anatomy(world)
    rows, tracks = [nodes.relations], world.tracks(world.record_times)
    for instrument, records, tip, axis, grip in tracks:
        pieces = SHAPES[CATSG.objects[instrument]]
        rows.append(_place(nodes, world, instrument, records, tip, axis, pieces, grip))
        if grip < _BEHIND[-1]:
            finger = _place(nodes, world, HAND, records, tip - grip * axis, axis, (FINGER,))
            gripped = np.unique(finger["record"])
            gripped = gripped[nodes.present[gripped, instrument]]
            rows += [finger, relation_rows(gripped, HAND, CLOSE_TO, instrument)]
    for one, other in pairwise(tracks):
        records, at, other_at = np.intersect1d(one.moments, other.moments, return_indices=True)
        meeting = records[abs(one.tip[at] - other.tip[other_at]) < 0.2]
        low, high = sorted((one.instrument, other.instrument))
        rows.append(relation_rows(meeting, low, CLOSE_TO, high))
    relations = np.concatenate(rows)
    pair = (relations["record"] * 256 + relations["subject"]).astype(np.int64) * 256
    return nodes.replace(relations=relations[np.unique(pair + relations["object"], True)[1]])
