"""Each record's graph as one row of numbers: the first half of the `fast` step model's input."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from catsg.graph.scene_graphs import Floats, Relations, SceneGraphs
from catsg.graph.vocabulary import CLOSE_TO

MOST_TRIPLETS = 32
MOST_CONTACTS = 32
Triplet = tuple[int, int, int]


def _codes(rows: Relations) -> NDArray[np.int64]:
    """One number for each triplet. Close to has the same one in either direction."""
    columns = ("subject", "predicate", "object")
    subject, predicate, target = (rows[column].astype(np.int64) for column in columns)
    swap = (predicate == CLOSE_TO) & (subject > target)
    return np.where(swap, target << 16 | subject, subject << 16 | target) | predicate << 8


def _commonest(rows: Sequence[Relations], most: int) -> tuple[Triplet, ...]:
    """Counted by the root of their number in each surgery, so that one long case cannot fill up."""
    found = [np.unique(_codes(own), return_counts=True) for own in rows]
    codes, which = np.unique(np.concatenate([c for c, _ in found]), return_inverse=True)
    weights = np.bincount(which, np.sqrt(np.concatenate([n for _, n in found])))
    chosen = codes[np.argsort(-weights, kind="stable")[:most]].tolist()
    return tuple((code >> 16, code >> 8 & 255, code & 255) for code in chosen)


def _geometry(graphs: SceneGraphs, objects: Sequence[int]) -> Floats:
    """(records, objects, 3) x, y and the root of the area; NaN where there is none."""
    values = np.full((len(graphs), len(objects), 3), np.nan, np.float32)
    if graphs.pos is not None:
        values[..., :2] = graphs.pos[:, objects]
    if graphs.size is not None:
        values[..., 2] = np.sqrt(np.abs(graphs.size[:, objects]))
    values[~graphs.present[:, objects]] = np.nan
    return values


class Signals(msgspec.Struct, frozen=True):
    """What a model reads of a graph: only what its training data had, by id.

    Instruments and semantic triplets are *tracked*: they come and go, and their history counts.
    """

    instruments: tuple[int, ...]
    triplets: tuple[Triplet, ...] = ()
    anatomy: tuple[int, ...] = ()
    contacts: tuple[Triplet, ...] = ()
    placed: tuple[int, ...] = ()
    """The objects whose position and size are read."""
    centre: tuple[float, ...] = (0, 0, 0)
    spread: tuple[float, ...] = (1, 1, 1)
    """With `centre`, standardises x, y and the root of the area, whatever their units."""

    @classmethod
    def of(cls, surgeries: Sequence[SceneGraphs], relations: bool, positions: bool) -> Self:
        vocabulary = surgeries[0].vocabulary
        seen = np.any([graphs.present.any(0) for graphs in surgeries], 0)
        seen[vocabulary.ids("object", vocabulary.roles.marks)] = False
        signals = cls(
            instruments=tuple(np.flatnonzero(seen & vocabulary.is_instrument).tolist()),
            anatomy=tuple(np.flatnonzero(seen & ~vocabulary.is_instrument).tolist()),
        )
        if relations:
            close = [g.relations[g.relations["predicate"] == CLOSE_TO] for g in surgeries]
            signals = msgspec.structs.replace(
                signals,
                triplets=_commonest([graphs.semantic for graphs in surgeries], MOST_TRIPLETS),
                contacts=_commonest(close, MOST_CONTACTS),
            )
        if positions and all(graphs.pos is not None for graphs in surgeries):
            objects = np.flatnonzero(seen).tolist()
            values = np.concatenate([_geometry(graphs, objects)[::5] for graphs in surgeries])
            known = np.ma.masked_invalid(values.reshape(-1, 3).astype(float))
            signals = msgspec.structs.replace(
                signals,
                placed=tuple(objects),
                centre=tuple(known.mean(0).filled(0).tolist()),
                spread=tuple(np.maximum(known.std(0).filled(1), 1e-3).tolist()),
            )
        return signals

    def joined(self, other: Self) -> Self:
        """These signals, and after them those that only `other` has."""
        lists = ("instruments", "triplets", "anatomy", "contacts", "placed")
        both = {n: tuple(dict.fromkeys(getattr(self, n) + getattr(other, n))) for n in lists}
        return msgspec.structs.replace(self if self.placed else other, **both)

    @property
    def tracked(self) -> int:
        return 1 + len(self.instruments) + len(self.triplets)

    @property
    def predicates(self) -> list[int]:
        return sorted({predicate for _, predicate, _ in self.triplets})

    @property
    def names(self) -> list[Any]:
        """A key for each column of `read`, the tracked ones first."""
        places = [(node, axis) for node in self.placed for axis in "xys"]
        tracked = ["any instrument", *self.instruments, *self.triplets]
        return [*tracked, *self.anatomy, *self.contacts, *places]

    @property
    def condition_names(self) -> list[Any]:
        return ["in view", *(f"no predicate {predicate}" for predicate in self.predicates)]

    def read(self, graphs: SceneGraphs) -> Floats:
        """(records, signals). A node or relation is 0 when absent, else its score or 1."""
        nodes = graphs.present.astype(np.float32)
        if graphs.score is not None:
            nodes *= np.maximum(np.nan_to_num(graphs.score, nan=1), 0.05)
        instruments = nodes[:, self.instruments]
        geometry = (_geometry(graphs, self.placed) - self.centre) / self.spread
        columns = [
            instruments.max(1, initial=0, keepdims=True),
            instruments,
            _standing(graphs, self.triplets),
            nodes[:, self.anatomy],
            _standing(graphs, self.contacts),
            np.nan_to_num(geometry).clip(-4, 4).reshape(len(graphs), 3 * len(self.placed)) / 2,
        ]
        return np.concatenate(columns, 1, dtype=np.float32)

    def conditions(self, graphs: SceneGraphs) -> list[bool]:
        """How the graphs were made. Nodes from masks are in view; tool labels mean touching."""
        names = graphs.vocabulary.predicates
        in_view = graphs.score is not None or graphs.pos is not None
        return [in_view, *(names[p] in graphs.undetermined_predicates for p in self.predicates)]


def _standing(graphs: SceneGraphs, triplets: Sequence[Triplet]) -> Floats:
    """(records, triplets) 1 where the relation stands."""
    standing = np.zeros((len(graphs), len(triplets)), np.float32)
    if triplets:
        wanted = np.array(triplets) @ (1 << 16, 1 << 8, 1)
        codes, order = _codes(graphs.relations), wanted.argsort()
        column = order[np.searchsorted(wanted[order], codes).clip(max=len(wanted) - 1)]
        known = wanted[column] == codes
        standing[graphs.relations["record"][known], column[known]] = 1
    return standing
