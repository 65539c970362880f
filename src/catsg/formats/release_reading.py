"""The release's JSON into arrays. Each key is decoded for all records at once."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from catsg.errors import CatsgError, about
from catsg.formats.units import in_pixels
from catsg.graph.scene_graphs import (
    UNDETERMINED,
    Aspect,
    Attribution,
    Floats,
    Relations,
    SceneGraphs,
    Source,
    relation_rows,
)
from catsg.graph.vocabulary import CLOSE_TO, Kind, Vocabulary
from catsg.json_files import read_json

MOST_RECORDS = 2_000_000
NODE_KEYS = {"pos": "pos", "size": "size", "box": "bounding_box", "tip": "tip", "score": "scores"}
"""Array of `SceneGraphs` to its key, which holds one value per entity."""
RECORD_KEYS = ("limbus", "pupil", "step_score")
_KNOWN = {
    "entities", "geometric_relations", "semantic_relations", "step", "technique", "time",
    "geometric_scores", "semantic_scores", "assessed", "procedure", *NODE_KEYS.values(),
    *RECORD_KEYS,
}  # fmt: skip
_WIDTHS = {"pos": 2, "bounding_box": 4, "tip": 2, "limbus": 3, "pupil": 3}
_Number: Any = float | None
_VALUES: dict[int, Any] = {
    0: _Number,
    2: tuple[_Number, _Number] | None,
    3: tuple[_Number, _Number, _Number] | None,
    4: tuple[_Number, _Number, _Number, _Number] | None,
}


class Procedure(msgspec.Struct, frozen=True, omit_defaults=True):
    """What holds for the whole file. It stands in the first record."""

    provenance: dict[Aspect, Source]
    aspect_ratio: Annotated[float, msgspec.Meta(gt=0)] | None = None
    undetermined_predicates: tuple[str, ...] = ()
    attributions: tuple[Attribution, ...] = ()


def implied_procedure(graphs: SceneGraphs, relations: bool) -> Procedure:
    """A file that does not say where it came from is taken for labels of whatever it holds."""
    holds: dict[Aspect, Any] = {
        "nodes": graphs.present.any(),
        "relations": relations,
        "steps": (graphs.steps != UNDETERMINED).any(),
        "technique": (graphs.techniques != UNDETERMINED).any(),
    }
    return Procedure({aspect: "human labels" for aspect, held in holds.items() if held})


class _Ids(dict[str, int]):
    def __init__(self, vocabulary: Vocabulary, kind: Kind) -> None:
        self.vocabulary, self.kind = vocabulary, kind

    def __missing__(self, name: str) -> int:
        self[name] = self.vocabulary.id(self.kind, name)
        return self[name]


def _floats(values: Iterable[Any], width: int) -> Floats:
    if width:
        absent = (None,) * width
        values = chain.from_iterable([value or absent for value in values])
    with np.errstate(over="ignore"):
        flat = np.fromiter(values, np.float64).astype(np.float32)
    flat[np.isinf(flat)] = np.nan
    return flat.reshape(-1, width) if width else flat


class _Columns:
    """The records in order, with their values still undecoded."""

    def __init__(self, by_key: dict[str, dict[str, Raw] | None], vocabulary: Vocabulary) -> None:
        if len(by_key) > MOST_RECORDS:
            raise CatsgError(f"more than the limit of {MOST_RECORDS:,} records")
        by_frame = {}
        for key, record in by_key.items():
            if not (key.strip().isdecimal() and len(key) < 16):
                raise CatsgError(f"not a scene-graph file: the key {key[:60]!r} is no frame number")
            if int(key) in by_frame:
                raise CatsgError(f"frame {int(key)} stands twice")
            by_frame[int(key)] = record or {}
        self.frames = sorted(by_frame)
        self.records = [by_frame[frame] for frame in self.frames]
        self.keys: set[str] = set().union(*self.records)
        if self.keys and not self.keys & _KNOWN:
            raise CatsgError("not a scene-graph file: no record has entities or a step")
        self.vocabulary = vocabulary

    def values(self, key: str, shape: Any) -> list[Any]:
        """One value per record; None where it is null or missing."""
        if key not in self.keys:
            return [None] * len(self.records)
        text = b",".join([record.get(key, b"null") for record in self.records])
        try:
            return msgspec.json.decode(b"[%b]" % text, type=list[shape | None])
        except (msgspec.ValidationError, UnicodeDecodeError) as error:
            place = re.search(r" - at `\$\[(\d+)\]", str(error))
            frame = f"frame {self.frames[int(place[1])]}: " if place else ""
            raise CatsgError(f"{frame}{key}: {str(error).partition(' - at ')[0]}") from error

    def ids(self, key: str, *kinds: Kind) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
        """The lists of names, or of tuples of names, as rows of ids; and each record's count."""
        tables = [_Ids(self.vocabulary, kind) for kind in kinds]
        item: Any = tuple[(str,) * len(kinds)] if kinds[1:] else str  # type: ignore[misc]
        decode = msgspec.json.Decoder(list[item] | None).decode
        # Most records repeat a list that an earlier one had, to the byte.
        seen: dict[bytes, bytes] = {}
        parts: list[bytes] = []
        for record in self.records:
            text = bytes(record.get(key, b"null"))
            part = seen.get(text)
            if part is None:
                try:
                    items = decode(text) or ()
                    names = chain.from_iterable(items) if kinds[1:] else items
                    part = seen[text] = bytes(map(_Ids.__getitem__, tables * len(items), names))
                except (msgspec.ValidationError, UnicodeDecodeError, CatsgError) as error:
                    raise CatsgError(f"frame {self.frames[len(parts)]}: {key}: {error}") from error
            parts.append(part)
        rows = np.frombuffer(b"".join(parts), np.uint8).reshape(-1, len(kinds))
        return rows, np.fromiter(map(len, parts), np.intp) // len(kinds)

    def labels(self, kind: Kind) -> NDArray[np.int16]:
        names = self.values(kind, str)
        ids = {}
        for name in dict.fromkeys(names):
            with about(f"frame {self.frames[names.index(name)]}"):
                ids[name] = (
                    self.vocabulary.id(kind, name) if name and name.strip() else UNDETERMINED
                )
        return np.fromiter(map(ids.__getitem__, names), np.int16)

    def per_item(self, key: str, counts: NDArray[np.intp], of: str) -> Floats | None:
        """The values that run alongside the list `of`, in one array. None if there are none."""
        width = _WIDTHS.get(key, 0)
        lists = self.values(key, list[_VALUES[width]])  # type: ignore[valid-type]
        if not any(lists):
            return None
        for place, count in enumerate(counts.tolist()):
            if not lists[place]:
                lists[place] = [None] * count
            elif len(lists[place]) != count:
                raise CatsgError(
                    f"frame {self.frames[place]}: {count} {of}, but {len(lists[place])} under {key}"
                )
        return _floats(chain.from_iterable(lists), width)

    def relations(self, family: str, *kinds: Kind) -> Relations:
        ids, counts = self.ids(f"{family}_relations", *kinds)
        scores = self.per_item(f"{family}_scores", counts, f"{family}_relations")
        predicate = ids[:, 1] if len(kinds) == 3 else CLOSE_TO
        record = np.repeat(np.arange(len(counts)), counts)
        return relation_rows(record, ids[:, 0], predicate, ids[:, -1], scores)

    def times(self) -> NDArray[np.float64] | None:
        times = np.array(self.values("time", float), np.float64)
        if np.isnan(times).all():
            return None
        wrong = np.flatnonzero(~(np.diff(times, prepend=-np.inf) >= 0))
        if len(wrong):
            raise CatsgError(
                f"frame {self.frames[wrong[0]]}: its time is missing or runs backwards"
            )
        return times


def _corner_boxes(columns: _Columns, counts: NDArray[np.intp], pos: Floats | None) -> Floats | None:
    """The boxes, if they are x1, y1, x2, y2 around their centroids. Nothing else is assumed."""
    try:
        box = columns.per_item("bounding_box", counts, "entities")
    except CatsgError:
        return None
    if box is None or "procedure" in columns.keys:
        return box
    slack = 1 if in_pixels(pos) else 2e-3
    wrong = box[:, :2] > box[:, 2:]
    if pos is not None:
        wrong |= (pos < box[:, :2] - slack) | (pos > box[:, 2:] + slack)
    return None if wrong.any() else box


def _merge_repeats(slots: NDArray[np.intp], arrays: dict[str, Floats | None]) -> None:
    """Give every mention of a class that a record lists twice the values of their union."""
    _, counts = np.unique(slots, return_counts=True)
    pos, size, box = arrays["pos"], arrays["size"], arrays["box"]
    order = slots.argsort(kind="stable")
    for last, count in zip(counts.cumsum()[counts > 1], counts[counts > 1], strict=True):
        rows = order[last - count : last]
        if pos is not None:
            weights = size[rows] if size is not None and size[rows].sum() > 0 else None
            pos[rows] = np.average(pos[rows], 0, weights)
        if size is not None:
            size[rows] = size[rows].sum()
        if box is not None:
            box[rows] = *box[rows, :2].min(0), *box[rows, 2:].max(0)


def _with_nodes(graphs: SceneGraphs, columns: _Columns) -> SceneGraphs:
    ids, counts = columns.ids("entities", "object")
    slots = np.repeat(np.arange(len(graphs)) * graphs.present.shape[1], counts) + ids[:, 0]
    graphs.present.ravel()[slots] = True
    arrays = {
        name: columns.per_item(key, counts, "entities")
        for name, key in NODE_KEYS.items()
        if name != "box"
    }
    arrays["box"] = _corner_boxes(columns, counts, arrays["pos"])
    if np.count_nonzero(graphs.present) < len(slots):
        _merge_repeats(slots, arrays)
    dense: dict[str, Any] = {}
    for name, values in arrays.items():
        if values is not None:
            dense[name] = np.full((*graphs.present.shape, *values.shape[1:]), np.nan, np.float32)
            dense[name].reshape(-1, *values.shape[1:])[slots] = values
    pixels = any(in_pixels(arrays[name]) for name in ("pos", "size", "box"))
    return graphs.replace(**dense, units="pixel" if pixels else "fraction")


def _foreign(columns: _Columns, boxes_read: bool) -> dict[int, dict[str, Any]]:
    """Values that are only kept, with the order of the entities, which they may follow."""
    keys = sorted(columns.keys - _KNOWN) + ([] if boxes_read else ["bounding_box"])
    if not keys:
        return {}
    foreign = {}
    for frame, record in zip(columns.frames, columns.records, strict=True):
        kept = {key: record[key].copy() for key in keys if key in record}
        if kept.get("bounding_box") == Raw(b"null"):
            del kept["bounding_box"]
        if kept:
            foreign[frame] = kept | {"entities": record.get("entities", Raw(b"null")).copy()}
    return foreign


def decode_graphs(path: Path, vocabulary: Vocabulary) -> SceneGraphs:
    """What the file itself says."""
    by_key = read_json(path, dict[str, dict[str, Raw] | None], "a scene-graph file")
    with about(path):
        columns = _Columns(by_key, vocabulary)
        graphs = _with_nodes(
            SceneGraphs.blank(vocabulary, columns.frames, columns.times()), columns
        )
        close = columns.relations("geometric", "object", "object")
        semantic = columns.relations("semantic", "object", "predicate", "object")
        per_record: dict[str, Any] = {
            key: _floats(columns.values(key, _VALUES[_WIDTHS.get(key, 0)]), _WIDTHS.get(key, 0))
            for key in RECORD_KEYS
            if key in columns.keys
        }
        graphs = graphs.replace(
            **per_record,
            relations=np.concatenate([close, semantic]),
            steps=columns.labels("step"),
            techniques=columns.labels("technique"),
            assessed=np.array([v is not False for v in columns.values("assessed", bool)], bool),
            foreign=_foreign(columns, graphs.box is not None),
        )
        procedure = next(filter(None, columns.values("procedure", Procedure)), None)
    if procedure is None:
        lists = (bytes(record.get("semantic_relations", b"null")) for record in columns.records)
        procedure = implied_procedure(graphs, any(text != b"null" for text in lists))
    return graphs.replace(**msgspec.structs.asdict(procedure))
