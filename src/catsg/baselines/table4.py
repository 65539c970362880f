"""Table 4: step recognition by the paper's models, by ours, and by controls."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from catsg.baselines.fast_rows import FastFits
from catsg.baselines.gatv2 import STEPS
from catsg.baselines.gatv2_tuning import TUNING, gatv2_held_out, tuned
from catsg.baselines.held_out import (
    HeldOut,
    Labeller,
    held_out,
    split_protocol,
    training_graphs,
)
from catsg.baselines.language_rows import LanguageRows
from catsg.baselines.lookup import StepLookup, majority
from catsg.baselines.reproduction import Figures, Request, Row, Split, Table
from catsg.errors import CatsgError
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.metrics.steps import PROTOCOL, score_steps

QUICK = {"surgeries": 3, "duration_s": 6, "size": (72, 128), "split": True}
_PRESET = (
    "the preset's settings without a segmenter's mistakes in training; they were developed on "
    "CATARACTS's train01 to train25 and on CholecT50, so scores on those may be optimistic"
)
_WINDOWS: dict[int | str, str] = {1: "1 frame", 30: "30 frames (90 s)"}
# Key, name, what differs from the tuned model, and the paper's accuracy and F1.
_GATV2_ROWS: tuple[tuple[str, str, dict[str, object], tuple[float, ...]], ...] = (
    ("holm-1", "Holm et al.", {"window": 1, "semantic": False}, (65.56, 52.24)),
    ("gatv2-1", "GATv2", {"window": 1}, (70.81, 56.02)),
    ("holm-30", "Holm et al.", {"semantic": False}, (73.77, 64.93)),
    ("gatv2-30", "GATv2", {}, (78.63, 70.15)),
    ("no-edges", "GATv2, no edges", {"edges": "none"}, ()),
    ("shuffled-edges", "GATv2, shuffled edges", {"edges": "shuffled"}, ()),
)


def _score(truths: Sequence[SceneGraphs], predictions: Sequence[SceneGraphs]) -> Figures:
    return score_steps(truths, predictions).figures


def figures_of(answers: HeldOut, way: str = "") -> Figures:
    return _score(answers.truths, answers.predictions("steps", way))


class Table4:
    def __init__(self, request: Request) -> None:
        graphs = request.graphs(request.dataset.surgeries)
        if not any((g.steps != UNDETERMINED).any() for g in graphs):
            raise CatsgError(f"{request.dataset.name}: no surgery has step labels")
        self.request, self.protocol = request, split_protocol(request.splits)
        self.semantic = any(len(g.semantic) for g in graphs)
        self.spatial = any(g.pos is not None for g in graphs)
        self.fast = FastFits(request)

    def columns(
        self,
        window: int | str,
        semantic: bool = True,
        spatial: bool = True,
        ahead: bool = False,
        graphs: str = "true",
    ) -> dict[str, str]:
        def used(wanted: bool, there: bool) -> str:
            return ("yes" if there else "none in the data") if wanted else "no"

        return {
            "Window": _WINDOWS.get(window, str(window)),
            "Semantic relations": used(semantic, self.semantic),
            "Spatial": used(spatial, self.spatial),
            "Looks ahead": "yes" if ahead else "no",
            "Graphs": graphs,
            "Sample": "frame" if isinstance(window, str) else "window",
        }

    def gatv2(self, seed: int, **changes: object) -> HeldOut:
        if not self.semantic:
            # The same model, so the same fits serve.
            changes.pop("semantic", None)
        request = self.request
        return gatv2_held_out(request, lambda s: tuned(request, s, STEPS).but(**changes), seed)

    def _gatv2_row(
        self, key: str, name: str, changes: dict[str, object], paper: tuple[float, ...]
    ) -> Row:
        settings = STEPS.but(**changes)
        semantic = settings.semantic and settings.edges != "none"
        return Row(
            key=key,
            name=name,
            run=lambda seed: figures_of(self.gatv2(seed, **changes)),
            protocol=f"{self.protocol}; the settings of gatv2-30, {TUNING}",
            departures=["GATv2 layers, where Holm et al. used a GCN"] * (not settings.semantic),
            columns=self.columns(settings.window, semantic),
            paper=dict(zip(("accuracy", "macro_f1"), paper, strict=False)),
            settings=settings,
        )

    def _floors(self, way: str, seed: int) -> Figures:
        def learn(split: Split) -> dict[str, Labeller]:
            graphs = training_graphs(self.request, split)
            commonest = majority([g.steps for g in graphs])
            return {"majority": lambda g: np.full(len(g), commonest), "lookup": StepLookup(graphs)}

        return figures_of(held_out(self.request, learn, lambda split: "floors"), way)

    def _floor_row(self, key: str, name: str) -> Row:
        return Row(
            key=key,
            name=name,
            run=partial(self._floors, key),
            protocol=self.protocol,
            columns=self.columns(1, semantic=False, spatial=False),
            seeded=False,
        )

    def _fast_row(self, key: str, semantic: bool, ahead: bool) -> Row:
        way = "ahead" if ahead else "online"
        return Row(
            key=key,
            name="fast (ours)",
            run=lambda seed: figures_of(self.fast.held_out(seed, semantic), way),
            protocol=f"{self.protocol}; {_PRESET}",
            columns=self.columns("whole surgery" if ahead else "all before", semantic, ahead=ahead),
            settings=self.fast.identity,
        )

    def rows(self) -> list[Row]:
        predicted = Row(
            key="fast-predicted",
            name="fast (ours)",
            run=lambda seed: _score(*self.fast.from_predicted_graphs(seed)),
            protocol=f"{self.protocol}; trained on true graphs, given graphs predicted from video",
            columns=self.columns("all before", graphs="predicted"),
            settings=(self.fast.identity, self.fast.predicted_identity()),
        )
        return [
            *(self._gatv2_row(*row) for row in _GATV2_ROWS[:4]),
            *LanguageRows(self.request, self.columns).rows(),
            *([self._fast_row("fast-no-semantic", False, False)] if self.semantic else []),
            self._fast_row("fast", True, False),
            self._fast_row("fast-ahead", True, True),
            predicted,
            *(self._gatv2_row(*row) for row in _GATV2_ROWS[4:]),
            self._floor_row("lookup", "Look-up from the instruments"),
            self._floor_row("majority", "Majority class"),
        ]


def table(request: Request) -> Table:
    return Table(
        title="Table 4: step recognition",
        figures={
            "accuracy": "Accuracy",
            "macro_f1": "F1",
            "video_accuracy": "Per-video accuracy",
            "video_f1": "Per-video F1",
        },
        rows=Table4(request).rows(),
        notes=[f"Scores: {PROTOCOL}. One window ends at each scored frame."],
        score=_score,
        score_protocol="all test frames",
    )
