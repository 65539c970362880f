"""The CAT-SG release's JSON: one object of frame numbers and their records."""

from collections.abc import Iterator
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from catsg.errors import about
from catsg.files import replacing
from catsg.formats.release_reading import (
    NODE_KEYS,
    RECORD_KEYS,
    Procedure,
    decode_graphs,
    implied_procedure,
)
from catsg.formats.units import FrameSize, release_times, with_fractions, with_times
from catsg.formats.vocabulary import vocabulary_of, write_vocabulary
from catsg.graph.scene_graphs import Floats, SceneGraphs
from catsg.graph.vocabulary import CLOSE_TO, Vocabulary

GRAPHS = "graphs.json"
_RECORDS_AT_ONCE = 256


def read_graphs(
    path: str | PathLike[str],
    vocabulary: Vocabulary | None = None,
    source_fps: float | None = None,
    frame_size: FrameSize = None,
) -> SceneGraphs:
    """Times are the records' own, or else from `source_fps`, or else those of the release's keys.

    The vocabulary defaults to `vocabulary.json` beside the file, and then to CAT-SG's.
    """
    path = Path(path)
    graphs = with_times(decode_graphs(path, vocabulary or vocabulary_of(path.parent)), source_fps)
    graphs = graphs.replace(
        name=path.absolute().parent.name if path.name == GRAPHS else path.stem,
        times=release_times(graphs.frames) if graphs.times is None else graphs.times,
    )
    with about(path):
        return with_fractions(graphs, frame_size)


def short_floats(values: Floats) -> NDArray[np.float64]:
    """Doubles that print in few digits and read back as the same float32."""
    exact = values.astype(np.float64)
    short = exact.copy()
    with np.errstate(all="ignore"):
        unit = 10 ** -np.floor(np.log10(np.abs(exact)))
        for digits in (9, 8, 7):
            scale = unit * 10 ** (digits - 1)
            rounded = np.round(exact * scale) / scale
            np.copyto(short, rounded, where=rounded.astype(np.float32) == values)
    return short


def _listed(values: Floats) -> list[Any]:
    """NaN is written as null, and so is a point that has no coordinate at all."""
    items: list[Any] = short_floats(values).tolist()
    if values.ndim == 2:
        for row in np.flatnonzero(np.isnan(values).all(1)).tolist():
            items[row] = None
    return items


def _by_record(items: list[Any], record: NDArray[Any], count: int) -> list[Any]:
    bounds = np.searchsorted(record, np.arange(count + 1)).tolist()
    return [items[first:last] for first, last in pairwise(bounds)]


def _columns(graphs: SceneGraphs) -> dict[str, list[Any]]:
    """Each key's value in every record."""
    vocabulary, count = graphs.vocabulary, len(graphs)
    objects, predicates = (
        np.array(names, object) for names in (vocabulary.objects, vocabulary.predicates)
    )
    record, node = np.nonzero(graphs.present)
    columns = {"entities": _by_record(objects[node].tolist(), record, count)}
    for name, key in NODE_KEYS.items():
        values = getattr(graphs, name)
        if values is not None:
            columns[key] = _by_record(_listed(values[record, node]), record, count)
        elif name in ("pos", "size", "box"):
            columns[key] = [None] * count
    close = graphs.relations["predicate"] == CLOSE_TO
    for family, rows in (
        ("geometric", graphs.relations[close]),
        ("semantic", graphs.relations[~close]),
    ):
        middle = [predicates[rows["predicate"]]] if family == "semantic" else []
        items = list(zip(objects[rows["subject"]], *middle, objects[rows["object"]], strict=True))
        columns[f"{family}_relations"] = _by_record(items, rows["record"], count)
        if not np.isnan(rows["score"]).all():
            columns[f"{family}_scores"] = _by_record(_listed(rows["score"]), rows["record"], count)
    # UNDETERMINED is -1, and so picks the None.
    columns["step"] = np.array([*vocabulary.steps, None], object)[graphs.steps].tolist()
    columns["technique"] = np.array([*vocabulary.techniques, None], object)[
        graphs.techniques
    ].tolist()
    if graphs.times is not None:
        columns["time"] = graphs.times.tolist()
    for key in RECORD_KEYS:
        if getattr(graphs, key) is not None:
            columns[key] = _listed(getattr(graphs, key))
    return columns


def _restore(record: dict[str, Any], foreign: dict[str, Any], vocabulary: Vocabulary) -> None:
    """Put back what a loaded file had, with the entities in the order that it may depend on."""
    foreign = dict(foreign)
    listed = msgspec.json.decode(foreign.pop("entities", b"null")) or ()
    names = [vocabulary.objects[vocabulary.id("object", name)] for name in listed]
    if set(names) == set(record["entities"]):
        order = [record["entities"].index(name) for name in dict.fromkeys(names)]
        for key in ("entities", *NODE_KEYS.values()):
            if record.get(key):
                record[key] = [record[key][place] for place in order]
    if names != record["entities"] or record["bounding_box"] is not None:
        foreign.pop("bounding_box", None)
    record.update(foreign)


def records(graphs: SceneGraphs) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each frame number with its record, ready for `msgspec.json.encode`."""
    for first in range(0, len(graphs), _RECORDS_AT_ONCE):
        part = graphs[first : first + _RECORDS_AT_ONCE]
        columns = _columns(part)
        for frame, assessed, *values in zip(
            part.frames.tolist(), part.assessed.tolist(), *columns.values(), strict=True
        ):
            record = dict(zip(columns, values, strict=True))
            if not assessed:
                record["assessed"] = False
            if frame in graphs.foreign:
                _restore(record, graphs.foreign[frame], graphs.vocabulary)
            yield frame, record


def write_graphs(graphs: SceneGraphs, path: str | PathLike[str]) -> None:
    """One record per line. A file of the release gains no key by being loaded and saved."""
    path = Path(path)
    procedure = Procedure(
        graphs.provenance, graphs.aspect_ratio, graphs.undetermined_predicates, graphs.attributions
    )
    implied = procedure == implied_procedure(graphs, relations=True)
    if implied and np.array_equal(
        np.asarray(graphs.times), np.asarray(release_times(graphs.frames))
    ):
        graphs = graphs.replace(times=None)
    write_vocabulary(graphs.vocabulary, path.parent)
    encode = msgspec.json.Encoder().encode
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(b"{")
        for place, (frame, record) in enumerate(records(graphs)):
            if not place and not implied:
                record["procedure"] = procedure
            file.write(b'%b\n"%d":%b' % (b"," if place else b"", frame, encode(record)))
        file.write(b"\n}\n")
