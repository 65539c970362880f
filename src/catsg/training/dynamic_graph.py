"""The paper's dynamic scene graph: a window of frames as one PyG graph, made when it is needed."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catsg.errors import CatsgError, needs_extra
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.timebase import HOLD_S
from catsg.graph.vocabulary import CLOSE_TO

with needs_extra("baselines"):
    import torch
    from torch.utils.data import DataLoader
    from torch_geometric.data import Batch, Data, Dataset

Edges = Literal["all", "none", "shuffled"]
Indices = NDArray[np.intp]
_JITTER_S = 0.09
"""A record that is later than a slot's moment by less than half a sample still stands for it."""


def _runs(first: Indices, counts: Indices) -> Indices:
    """The ranges that start at `first` and have these lengths, one after another."""
    return np.arange(counts.sum()) + np.repeat(first - counts.cumsum() + counts, counts)


def _frame_edges(graphs: SceneGraphs, semantic: bool) -> tuple[Indices, ...]:
    """Record, source, predicate and target of each edge, once; Close to goes both ways."""
    rows = graphs.relations
    close = rows["predicate"] == CLOSE_TO
    mirrored = rows[close]
    mirrored["subject"], mirrored["object"] = rows["object"][close], rows["subject"][close]
    rows = np.concatenate([rows if semantic else rows[close], mirrored])
    record = rows["record"]
    rows = rows[graphs.present[record, rows["subject"]] & graphs.present[record, rows["object"]]]
    shape = (len(graphs), 256, 256, 256)
    columns = tuple(rows[name] for name in ("record", "subject", "predicate", "object"))
    codes = np.sort(np.ravel_multi_index(columns, shape))
    return np.unravel_index(codes[np.diff(codes, prepend=-1) != 0], shape)


def _places(graphs: SceneGraphs) -> NDArray[np.float32]:
    """(nodes, 4) x, y, size, and 1 where the position is known. What is unknown is 0."""
    places = np.full((np.count_nonzero(graphs.present), 4), np.nan, np.float32)
    if graphs.pos is not None:
        places[:, :2] = graphs.pos[graphs.present]
    if graphs.size is not None:
        places[:, 2] = graphs.size[graphs.present]
    places[:, 3] = ~np.isnan(places[:, 0])
    return np.nan_to_num(places)


class Windows(Dataset):
    """One graph per record: that record and those `stride_s`, 2 `stride_s`, ... before it.

    A window is cut short at the start of its surgery, and has no nodes in unobserved slots.

    x: (nodes, objects + 1 [+ 4]) one-hot class, `offset / window` and, with `spatial`, x, y, size
        and whether the position is known.
    edge_attr: (edges, predicates + 1) one-hot; the last column is "temporal", which joins nodes of
        one class in neighbouring slots, both ways.
    node_class, offset, edge_type: the same as integers. Offset 0 is the record itself.
    y, technique: the record's ids, or `UNDETERMINED`.

    `edges="shuffled"` is a control: each edge keeps its type and source, and gets a random target
    in its window.
    """

    def __init__(
        self,
        surgeries: Sequence[SceneGraphs],
        window: int = 30,
        stride_s: float = 3.0,
        *,
        semantic: bool = True,
        spatial: bool = True,
        edges: Edges = "all",
        seed: int = 0,
    ) -> None:
        super().__init__()
        if window < 1 or not stride_s > 0:
            raise CatsgError("a window needs at least one frame and a stride above zero")
        if spatial and len({g.units for g in surgeries if g.pos is not None}) > 1:
            raise CatsgError("some positions are pixels and some fractions; give --frame-size WxH")
        self.window, self.stride_s, self.spatial, self.edges = window, stride_s, spatial, edges
        self.vocabulary, self._random = surgeries[0].vocabulary, np.random.default_rng(seed)
        self.steps = np.concatenate([graphs.steps for graphs in surgeries]).astype(np.int64)
        self.techniques = np.concatenate([g.techniques for g in surgeries]).astype(np.int64)
        self.surgery = np.repeat(np.arange(len(surgeries)), list(map(len, surgeries)))
        starts = np.cumsum([0, *map(len, surgeries)])

        # One clock for all surgeries, with more than a window's length between them.
        clocks, clock = [], 0.0
        for graphs in surgeries:
            times = graphs.require_times() if window > 1 else np.arange(len(graphs), dtype=float)
            clocks.append(times - times[:1].sum() + clock)
            clock = clocks[-1].max(initial=clock) + window * stride_s + 2 * HOLD_S
        self._times = np.concatenate(clocks)

        # A last record without nodes is what the index -1, an unobserved slot, picks.
        nobody = np.zeros((1, len(self.vocabulary.objects)), bool)
        self._present = np.concatenate([*(graphs.present for graphs in surgeries), nobody])
        self._node_counts = self._present.sum(1)
        self._first_node = self._node_counts.cumsum() - self._node_counts
        self._classes = np.nonzero(self._present)[1].copy()
        self._places = np.concatenate([_places(graphs) for graphs in surgeries])
        self._rank = self._present.cumsum(1, dtype=np.int16) - 1

        parts = [_frame_edges(graphs, semantic) for graphs in surgeries]
        record = np.concatenate(
            [part[0] + start for part, start in zip(parts, starts, strict=False)]
        )
        source, kind, target = (np.concatenate([part[n] for part in parts]) for n in (1, 2, 3))
        self._edge_ends = np.stack([self._rank[record, source], self._rank[record, target]])
        self._edge_types = kind.astype(np.uint8)
        self._edge_counts = np.bincount(record, minlength=len(self._present))
        self._first_edge = self._edge_counts.cumsum() - self._edge_counts

    @property
    def node_width(self) -> int:
        return len(self.vocabulary.objects) + 1 + 4 * self.spatial

    @property
    def edge_width(self) -> int:
        return len(self.vocabulary.predicates) + 1

    def len(self) -> int:
        return len(self.steps)

    def get(self, idx: int) -> Data:
        tensors = self._tensors(np.array([idx]))
        del tensors["batch"], tensors["ptr"]
        return Data(**tensors)

    def batch(self, indices: ArrayLike) -> Batch:
        """These windows as PyG would collate them, without making each one."""
        own = self.indices()
        chosen = indices if own == range(self.len()) else [own[n] for n in np.ravel(indices)]
        return Batch(**self._tensors(np.asarray(chosen, np.intp)))

    def loader(self, batch_size: int, shuffle: bool = False) -> "DataLoader[Any]":
        numbers: Any = range(len(self))
        return DataLoader(numbers, batch_size, shuffle, collate_fn=self.batch)

    def slots(self, records: Indices) -> Indices:
        """(records, window) the record in each slot, the newest first; -1 where unobserved."""
        moments = self._times[records, None] - np.arange(self.window) * self.stride_s
        found = self._times.searchsorted(moments + min(_JITTER_S, self.stride_s / 2), "right") - 1
        found = np.minimum(found, records[:, None])
        found[moments - self._times[found] > HOLD_S + 1e-6] = -1
        return found

    def _tensors(self, records: Indices) -> dict[str, torch.Tensor]:
        slots = self.slots(records)
        counts = self._node_counts[slots]
        nodes = _runs(self._first_node[slots].ravel(), counts.ravel())
        classes, sizes = self._classes.take(nodes), counts.sum(1)
        offset = np.repeat(np.tile(np.arange(self.window), len(records)), counts.ravel())
        objects = len(self.vocabulary.objects)
        x = np.eye(objects, self.node_width, dtype=np.float32).take(classes, 0)
        x[:, objects] = offset / self.window
        if self.spatial:
            x[:, objects + 1 :] = self._places.take(nodes, 0)
        owner, ptr = np.repeat(np.arange(len(records)), sizes), np.append(0, sizes.cumsum())

        ends, types = self._edges(slots, counts)
        if self.edges == "shuffled":
            home = owner[ends[0]]
            ends[1] = ptr[home] + self._random.integers(sizes[home])
        arrays = {
            "x": x,
            "edge_index": ends,
            "edge_attr": np.eye(self.edge_width, dtype=np.float32).take(types, 0),
            "edge_type": types,
            "node_class": classes,
            "offset": offset,
            "y": self.steps[records],
            "technique": self.techniques[records],
            "batch": owner,
            "ptr": ptr,
        }
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _edges(self, slots: Indices, counts: Indices) -> tuple[Indices, Indices]:
        if self.edges == "none":
            return np.empty((2, 0), np.intp), np.empty(0, np.intp)
        edge_counts = self._edge_counts[slots].ravel()
        rows = _runs(self._first_edge[slots].ravel(), edge_counts)
        first_node = np.repeat(counts.cumsum() - counts.ravel(), edge_counts)

        # Nodes are numbered in the order in which `present` is true, so masks pick their numbers.
        present = self._present.take(slots, 0)
        stays = np.zeros((len(slots), self.window + 1, present.shape[2]), bool)
        stays[:, 1:-1] = present[:, 1:] & present[:, :-1]
        cells = np.flatnonzero(present)
        newer = np.flatnonzero(stays[:, 1:].ravel().take(cells))
        older = np.flatnonzero(stays[:, :-1].ravel().take(cells))

        within = len(rows)
        ends = np.empty((2, within + 2 * len(newer)), np.intp)
        np.add(self._edge_ends.take(rows, 1), first_node, out=ends[:, :within])
        np.concatenate([older, newer], out=ends[0, within:])
        np.concatenate([newer, older], out=ends[1, within:])
        types = np.full(ends.shape[1], self.edge_width - 1)
        types[:within] = self._edge_types.take(rows)
        return ends, types


def to_pyg(graphs: SceneGraphs, window: int = 30, stride_s: float = 3.0) -> Windows:
    return Windows([graphs], window, stride_s)
