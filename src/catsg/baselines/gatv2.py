"""The paper's GATv2 for steps and for technique: its settings, training and answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from zlib import crc32

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from catsg.baselines.gatv2_network import GATv2Network
from catsg.errors import CatsgError, about
from catsg.graph.scene_graphs import UNDETERMINED, Floats, SceneGraphs
from catsg.graph.vocabulary import Vocabulary
from catsg.training.dynamic_graph import Edges, Windows
from catsg.training.export import weights_file
from catsg.training.loop import Hardware, Schedule, fit

Task = Literal["step", "technique"]
_NODES_AT_ONCE = 8192
"""Larger batches leave the processor's cache and predict more slowly."""


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    task: Task = "step"
    window: int = 30
    stride_s: float = 3.0
    semantic: bool = True
    spatial: bool = True
    edges: Edges = "all"
    width: int = 32
    heads: int = 2
    dropout: float = 0.1
    stretch: float = 1.6
    """Training windows span up to this many times more, or less, than they will later."""
    rate: float = 0.01
    steps: int = 1200
    batch_size: int = 48

    def but(self, **changes: object) -> "Settings":
        return msgspec.structs.replace(self, **changes)


STEPS = Settings()
"""The paper's best: 30 frames over 90 s."""
TECHNIQUE = Settings(task="technique", window=50, stride_s=0.2, stretch=1.3, batch_size=16)
"""The paper's best: 10 s at 5 fps."""


def labels_of(graphs: SceneGraphs, task: Task) -> NDArray[np.int16]:
    return graphs.steps if task == "step" else graphs.techniques


@dataclass
class _Shuffled:
    order: NDArray[np.intp]

    def __getitem__(self, number: int) -> int:
        return int(self.order[number % len(self.order)])


class GATv2:
    """Answers each record from the window that ends with it, so it never looks ahead."""

    def __init__(self, settings: Settings, vocabulary: Vocabulary, seed: int = 0) -> None:
        self.settings, self.vocabulary, self.seed = settings, vocabulary, seed
        shapes = self._windows([SceneGraphs.blank(vocabulary, [], [])])
        torch.manual_seed(seed)
        self.network = GATv2Network(
            shapes.node_width,
            shapes.edge_width,
            len(vocabulary.names(settings.task)),
            window=settings.window,
            width=settings.width,
            heads=settings.heads,
            dropout=settings.dropout,
        ).eval()

    def _windows(self, surgeries: Sequence[SceneGraphs], stretch: float = 1.0) -> Windows:
        for graphs in surgeries:
            with about(graphs.name or "the graphs"):
                self.vocabulary.require_same(graphs.vocabulary)
        settings = self.settings
        return Windows(
            surgeries,
            settings.window,
            settings.stride_s * stretch,
            semantic=settings.semantic,
            spatial=settings.spatial,
            edges=settings.edges,
            seed=self.seed,
        )

    def standardise(self, surgeries: Sequence[SceneGraphs]) -> "GATv2":
        """Scale x, y and size, whose units vary, to weigh as much as the class. Before `fit`."""
        if self.settings.spatial:
            windows = Windows(surgeries, 1, edges="none")
            some = np.random.default_rng(0).integers(len(windows), size=4096)
            columns = slice(len(self.vocabulary.objects) + 1, -1)
            x = windows.batch(some).x
            if len(places := x[x[:, -1] > 0, columns]) > 1:
                self.network.centre[columns] = places.mean(0)
                self.network.spread[columns] = places.std(0).where(places.std(0) > 0, 1) * 2
        return self

    def fit(
        self,
        surgeries: Sequence[SceneGraphs],
        hardware: Hardware | None = None,
        work: Path | None = None,
    ) -> "GATv2":
        settings, windows = self.settings, self._windows(surgeries, self.settings.stretch)
        labels = np.concatenate([labels_of(graphs, settings.task) for graphs in surgeries])
        labelled = np.flatnonzero(labels != UNDETERMINED)
        if not len(labelled):
            raise CatsgError(f"the training surgeries have no {settings.task} labels")
        target = "y" if settings.task == "step" else "technique"

        def collate(records: list[int]) -> object:
            power = np.random.default_rng(records[0]).uniform(-1, 1)
            windows.stride_s = settings.stride_s * settings.stretch**power
            return windows.batch(records)

        fit(
            self.network,
            lambda batch: F.cross_entropy(self.network(batch), batch[target]),
            _Shuffled(np.random.default_rng(self.seed).permutation(labelled)),
            Schedule(settings.steps, settings.batch_size, settings.rate, self.seed),
            hardware=hardware,
            collate=collate,
            work=work,
            identity=(settings, crc32(labels.tobytes()), crc32(weights_file(self.network))),
            label="GATv2",
        )
        return self

    @torch.inference_mode()
    def __call__(self, graphs: SceneGraphs, records: NDArray[np.intp] | None = None) -> Floats:
        """(records, steps or techniques) probabilities, of all records or of those given."""
        windows = self._windows([graphs])
        records = np.arange(len(graphs)) if records is None else records
        if not len(records):
            return np.empty((0, len(self.vocabulary.names(self.settings.task))), np.float32)
        nodes = max(1.0, graphs.present.sum(1).mean()) * self.settings.window * len(records)
        parts = np.array_split(records, min(len(records), 1 + int(nodes / _NODES_AT_ONCE)))
        return torch.cat([self.network(windows.batch(part)) for part in parts]).softmax(1).numpy()
