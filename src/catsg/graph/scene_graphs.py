"""One procedure's dynamic scene graph, as arrays."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catsg.errors import CatsgError
from catsg.graph.vocabulary import CLOSE_TO, Vocabulary

if TYPE_CHECKING:
    import polars as pl

RATE_HZ = 5.0
UNDETERMINED = -1
"""A step or technique that is not known. It is not Idle."""

Source = Literal[
    "human labels",
    "edited by a person",
    "model trained on real labels",
    "model trained on simulation",
    "simulator",
]
EDITED: Source = "edited by a person"
"""In the review app, and not approved: neither a model's answer nor a label."""
Aspect = Literal["nodes", "relations", "steps", "technique"]
Units = Literal["fraction", "pixel"]
Floats = NDArray[np.float32]
Relations = NDArray[np.void]

RELATION = np.dtype(
    [("record", "i4"), ("subject", "u1"), ("predicate", "u1"), ("object", "u1"), ("score", "f4")]
)
_PER_RECORD = (
    "frames", "times", "present", "steps", "techniques", "assessed", "pos", "size", "box", "tip",
    "score", "limbus", "pupil", "step_score",
)  # fmt: skip


def relation_rows(
    record: ArrayLike = (),
    subject: ArrayLike = (),
    predicate: ArrayLike = (),
    target: ArrayLike = (),
    score: ArrayLike | None = None,
) -> Relations:
    """Columns, or single values that hold for all rows, as `RELATION` rows. No score is NaN."""
    rows = np.empty(np.size(record), RELATION)
    rows["record"], rows["subject"], rows["predicate"] = record, subject, predicate
    rows["object"], rows["score"] = target, np.nan if score is None else score
    return rows


@dataclass(frozen=True)
class Attribution:
    """Frames `first` to `last` of a node, interaction or step, which have a source of their own."""

    aspect: Aspect
    names: tuple[str, ...]
    """An object; a subject, predicate and object; or a step."""
    first: int
    last: int
    source: Source


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SceneGraphs:
    """T records with one node for each of the vocabulary's K objects.

    What is absent is NaN, or None where a whole array would be; never zero. Start from `blank`,
    and change with `replace`.
    """

    vocabulary: Vocabulary
    frames: NDArray[np.int64]
    """(T,) rising source frame numbers, the keys of `graphs.json`."""
    times: NDArray[np.float64] | None
    """(T,) seconds from the first frame."""
    present: NDArray[np.bool_]
    """(T, K)"""
    relations: Relations
    """`RELATION` rows, kept in the order of their records. Close to stands once per pair."""
    steps: NDArray[np.int16]
    """(T,) step ids or `UNDETERMINED`."""
    techniques: NDArray[np.int16]
    """(T,) technique ids or `UNDETERMINED`."""
    assessed: NDArray[np.bool_]
    """(T,) False where the footage shows no eye."""
    pos: Floats | None = None
    """(T, K, 2) centroid x, y."""
    size: Floats | None = None
    """(T, K) area."""
    box: Floats | None = None
    """(T, K, 4) x1, y1, x2, y2."""
    tip: Floats | None = None
    """(T, K, 2) working end of an instrument."""
    score: Floats | None = None
    """(T, K) a model's confidence in each node."""
    limbus: Floats | None = None
    """(T, 3) circle: x, y, and the radius as a fraction of the picture's height."""
    pupil: Floats | None = None
    """(T, 3) circle, as `limbus`."""
    step_score: Floats | None = None
    """(T,) a model's confidence in each step."""
    name: str = ""
    units: Units = "fraction"
    aspect_ratio: float | None = None
    """Width over height of the picture as a player shows it."""
    provenance: dict[Aspect, Source] = field(default_factory=dict)
    attributions: tuple[Attribution, ...] = ()
    """Where they apply, they overrule `provenance`."""
    undetermined_predicates: tuple[str, ...] = ()
    """Predicates that were not looked for, so that their absence means nothing."""
    foreign: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By frame number, a loaded file's values that are written back without being interpreted."""

    def __post_init__(self) -> None:
        record = self.relations["record"]
        if (record[1:] < record[:-1]).any():
            object.__setattr__(self, "relations", self.relations[record.argsort(kind="stable")])

    @classmethod
    def blank(cls, vocabulary: Vocabulary, frames: ArrayLike, times: ArrayLike | None) -> Self:
        """Records with no nodes, relations or labels. Their arrays may be filled in place."""
        count = np.size(frames)
        return cls(
            vocabulary=vocabulary,
            frames=np.asarray(frames, np.int64),
            times=None if times is None else np.asarray(times, np.float64),
            present=np.zeros((count, len(vocabulary.objects)), bool),
            relations=relation_rows(),
            steps=np.full(count, UNDETERMINED, np.int16),
            techniques=np.full(count, UNDETERMINED, np.int16),
            assessed=np.ones(count, bool),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Consecutive stretches of one procedure that hold the same kinds of array."""
        arrays = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in _PER_RECORD
            if getattr(parts[0], name) is not None
        }
        relations = np.concatenate([part.relations for part in parts])
        starts = np.cumsum([0, *map(len, parts[:-1])], dtype=np.int32)
        relations["record"] += np.repeat(starts, [len(part.relations) for part in parts])
        foreign = {frame: values for part in parts for frame, values in part.foreign.items()}
        return parts[0].replace(**arrays, relations=relations, foreign=foreign)

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, records: int | slice | NDArray[Any]) -> Self:
        """The records chosen by a position, a slice, a mask, or positions, which may repeat."""
        chosen = np.atleast_1d(np.arange(len(self))[records])
        arrays = {name: getattr(self, name) for name in _PER_RECORD}
        arrays = {name: array[chosen] for name, array in arrays.items() if array is not None}
        rows, owner = self.relations_of(chosen)
        relations = self.relations[rows]
        relations["record"] = owner
        return self.replace(**arrays, relations=relations)

    def relations_of(self, records: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows of `relations` that these records hold, and each row's place in `records`."""
        first, last = np.searchsorted(self.relations["record"], [records, records + 1])
        counts = last - first
        owner = np.repeat(np.arange(len(records)), counts)
        return np.arange(len(owner)) + (first - counts.cumsum() + counts)[owner], owner

    @property
    def semantic(self) -> Relations:
        """The relations other than Close to."""
        return self.relations[self.relations["predicate"] != CLOSE_TO]

    def with_semantic(self, rows: Relations) -> Self:
        """The same nodes and Close to, with these as the only other relations."""
        close = self.relations[self.relations["predicate"] == CLOSE_TO]
        return self.replace(relations=np.concatenate([close, rows]))

    def require_times(self) -> NDArray[np.float64]:
        if self.times is None:
            raise CatsgError(
                f"{self.name or 'the graphs'}: the records have no times. "
                "Give the rate of their frame numbers with --source-fps"
            )
        return self.times

    def __repr__(self) -> str:
        return f"<SceneGraphs {self.name!r}: {len(self)} records, {len(self.relations)} relations>"

    def steps_table(self) -> "pl.DataFrame":
        from catsg.graph.events import steps_table

        return steps_table(self)

    def events_table(self) -> "pl.DataFrame":
        from catsg.graph.events import events_table

        return events_table(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the release's JSON."""
        from catsg.formats.release import write_graphs

        write_graphs(self, path)

    def to_pyg(self, window: int = 30, stride_s: float = 3.0) -> Any:
        """The paper's dynamic graph for every record, as a lazy PyG data set."""
        from catsg.training.dynamic_graph import to_pyg

        return to_pyg(self, window, stride_s)

    def to_networkx(self, frame: int) -> Any:
        """The graph of the record with this frame number."""
        from catsg.formats.graphml import to_networkx

        return to_networkx(self, frame)

    def _repr_html_(self) -> str:
        from catsg.review.timeline import timeline_html

        return timeline_html(self)
