"""What the player in the report and in the review app is given."""

import dataclasses
import zlib
from typing import Any

import numpy as np

from catsg.formats.result import Result
from catsg.graph.colours import as_hex, object_colours, predicate_colours, step_colours
from catsg.graph.outlines import Outlines
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.tracks import Interval, axis_times, intervals, tracks_of
from catsg.graph.vocabulary import CLOSE_TO
from catsg.review.timeline import TICK_SPACINGS_S, Axis, lanes_html

BLOCK = 128
"""Records that are packed together. The page unpacks a block when it first shows one of them."""
_POSITION_STEPS = 1000


def pack_scenes(graphs: SceneGraphs, outlines: Outlines) -> bytes:
    """Outlines, nodes and contacts of some records, for `scenes.js`.

    They are 16-bit numbers, all low bytes and then all high bytes, with each point given as a step
    from the one before. Most high bytes are then zero, and deflate needs little time for the rest.
    """
    moves = np.diff(outlines.points, axis=0, prepend=np.zeros((1, 2), np.int16)).T.ravel()
    places = np.full((*graphs.present.shape, 2), np.nan) if graphs.pos is None else graphs.pos
    places = places[graphs.present]
    if graphs.tip is not None:
        tips = graphs.tip[graphs.present]
        places = np.where(np.isnan(tips), places, tips)
    close = graphs.relations[graphs.relations["predicate"] == CLOSE_TO]
    columns = (
        [len(graphs)],
        np.diff(outlines.first_ring),
        outlines.objects,
        np.diff(outlines.first_point),
        (moves << 1) ^ (moves >> 15),
        graphs.present.sum(1),
        np.nonzero(graphs.present)[1],
        np.nan_to_num(places.T.ravel().clip(0, 1) * _POSITION_STEPS + 1.5),
        np.bincount(close["record"], minlength=len(graphs)),
        close["subject"],
        close["object"],
    )
    numbers = np.concatenate(columns, dtype="<u2", casting="unsafe")
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return packer.compress(numbers.view(np.uint8).reshape(-1, 2).T.tobytes()) + packer.flush()


def thinned(outlines: Outlines, share: float) -> Outlines:
    """Keep about this share of the points. Those whose corners cut off the least area go first."""
    wanted = share * len(outlines.points)
    while len(outlines.points) > wanted:
        lengths = np.diff(outlines.first_point)
        place = np.arange(len(outlines.points)) - np.repeat(outlines.first_point[:-1], lengths)
        # Never two neighbours at once, and never from a ring that is nearly a triangle.
        spare = np.flatnonzero((place % 2 == 1) & (place < np.repeat(lengths, lengths) - 3))
        if not len(spare):
            break
        before, after = (
            outlines.points[spare + side].astype(int) - outlines.points[spare] for side in (-1, 1)
        )
        area = abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0])
        count = min(len(outlines.points) - int(wanted), -(-len(spare) // 2))
        gone = np.sort(spare[area.argpartition(count - 1)[:count]])
        outlines = dataclasses.replace(
            outlines,
            first_point=outlines.first_point - np.searchsorted(gone, outlines.first_point),
            points=np.delete(outlines.points, gone, axis=0),
        )
    return outlines


def block_of(result: Result, block: int, share_of_points: float = 1) -> bytes:
    first = block * BLOCK
    outlines = thinned(result.outlines_of(first, first + BLOCK), share_of_points)
    return pack_scenes(result.graphs[first : first + BLOCK], outlines)


def interactions_of(result: Result) -> list[Interval]:
    tracks = result.corrections.tracks if result.is_corrected else tracks_of(result.graphs)
    return intervals(tracks, axis_times(result.graphs))


def record_at(graphs: SceneGraphs, frame: int) -> int:
    return min(int(np.searchsorted(graphs.frames, frame)), len(graphs) - 1)


def timeline_of(result: Result, interactions: list[Interval]) -> str:
    graphs = result.graphs
    pins = [(record_at(graphs, note.frame), "note", note.text) for note in result.edits.notes]
    if not result.is_corrected:
        return lanes_html(graphs, interactions, pins=pins)
    for record, edit in result.corrections.redrawn.items():
        kind = "confirmed" if edit.confirmed else "redrawn"
        pins.append((record, kind, f"Outlines {kind}"))
    return lanes_html(graphs, interactions, result.corrections.step_by_person, pins)


def surgery_data(result: Result, interactions: list[Interval]) -> dict[str, Any]:
    """Everything but the scenes and the pictures. Intervals are in records, both ends included."""
    graphs, vocabulary, video = result.graphs, result.graphs.vocabulary, result.summary.video
    axis = Axis(graphs)

    def entries(names: tuple[str, ...], colours: Any) -> list[dict[str, str]]:
        return [
            {"name": name, "label": vocabulary.long_name(name), "colour": colour}
            for name, colour in zip(names, as_hex(colours), strict=True)
        ]

    scores = np.full(len(graphs), np.nan) if graphs.step_score is None else graphs.step_score
    return {
        "objects": entries(vocabulary.objects, object_colours(vocabulary)),
        "firstInstrument": len(vocabulary.anatomy),
        "predicates": entries(vocabulary.predicates, predicate_colours(vocabulary)),
        "steps": entries(vocabulary.steps, step_colours(vocabulary)),
        "aspect": video.width / video.height,
        "grid": result.model_outlines().shape,
        "block": BLOCK,
        "positionSteps": _POSITION_STEPS,
        "tickSpacings": TICK_SPACINGS_S,
        "timed": graphs.times is not None,
        "times": axis.times.round(4).tolist(),
        "end": axis.end,
        "frames": graphs.frames.tolist(),
        "step": graphs.steps.tolist(),
        "confidence": np.nan_to_num(scores * 100).round().clip(0, 99).astype(int).tolist(),
        "assessed": graphs.assessed.view(np.uint8).tolist(),
        "interactions": interactions,
        "notes": [
            {"record": record_at(graphs, note.frame), "text": note.text, "by": note.by}
            for note in result.edits.notes
        ],
    }
