"""Table 5: the nucleus-breaking technique by the paper's GATv2, by our model, and by controls."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from catsg.baselines.gatv2 import TECHNIQUE, Settings
from catsg.baselines.gatv2_tuning import TUNING, gatv2_held_out, tuned
from catsg.baselines.held_out import Labeller, held_out, split_protocol, training_graphs
from catsg.baselines.lookup import majority
from catsg.baselines.reproduction import Figures, Request, Row, Split, Table
from catsg.errors import CatsgError
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.metrics.technique import PROTOCOL, score_technique
from catsg.training.fast_technique import fit_fast_technique

QUICK = {"surgeries": 8, "duration_s": 8, "graphs_only": True, "split": True}
# Key, name, what differs from the tuned model, and the paper's accuracy and F1.
_GATV2_ROWS: tuple[tuple[str, str, dict[str, object], tuple[float, ...]], ...] = (
    ("gatv2-10s", "GATv2", {}, (68.75, 48.40)),
    ("gatv2-50s", "GATv2", {"stride_s": 1.0}, (66.34, 41.31)),
    ("gatv2-10s-no-spatial", "GATv2", {"spatial": False}, (64.48, 44.52)),
    ("no-edges", "GATv2, no edges", {"edges": "none"}, ()),
    ("shuffled-edges", "GATv2, shuffled edges", {"edges": "shuffled"}, ()),
)


def _score(truths: Sequence[SceneGraphs], predictions: Sequence[SceneGraphs]) -> Figures:
    return score_technique(truths, predictions).figures


def _gatv2(request: Request, changes: dict[str, object], seed: int) -> Figures:
    def settings(split: Split) -> Settings:
        return tuned(request, split, TECHNIQUE).but(**changes)

    answers = gatv2_held_out(request, settings, seed)
    return _score(answers.truths, answers.predictions("techniques"))


def _fast(request: Request, spatial: bool, seed: int) -> Figures:
    def learn(split: Split) -> dict[str, Labeller]:
        model = fit_fast_technique(training_graphs(request, split), seed, positions=spatial)

        def label(graphs: SceneGraphs) -> np.ndarray:
            answer = model(graphs.replace(techniques=np.full_like(graphs.techniques, UNDETERMINED)))
            return np.full(len(graphs), UNDETERMINED if answer is None else answer.argmax())

        return {"": label}

    answers = held_out(request, learn, lambda split: ("fast", spatial, seed))
    return _score(answers.truths, answers.predictions("techniques"))


def _majority(request: Request, seed: int) -> Figures:
    def learn(split: Split) -> dict[str, Labeller]:
        commonest = majority([graphs.techniques for graphs in training_graphs(request, split)])
        return {"": lambda graphs: np.full(len(graphs), commonest)}

    answers = held_out(request, learn, lambda split: "majority")
    return _score(answers.truths, answers.predictions("techniques"))


def table(request: Request) -> Table:
    surgeries = request.graphs(request.dataset.surgeries)
    if not any((graphs.techniques != UNDETERMINED).any() for graphs in surgeries):
        raise CatsgError(f"{request.dataset.name}: no surgery has technique labels")
    placed = "yes" if any(graphs.pos is not None for graphs in surgeries) else "none in the data"
    protocol = split_protocol(request.splits)

    def columns(window: str, spatial: bool, whole: bool = False) -> dict[str, str]:
        return {
            "Window": window,
            "Spatial": placed if spatial else "no",
            "Looks ahead": "to the step's end" if whole else "no",
            "Graphs": "true",
            "Sample": "surgery" if whole else "window",
        }

    gatv2 = []
    for key, name, changes, paper in _GATV2_ROWS:
        settings = TECHNIQUE.but(**changes)
        window = f"{settings.window * settings.stride_s:g} s ({1 / settings.stride_s:g} fps)"
        gatv2.append(
            Row(
                key=key,
                name=name,
                run=partial(_gatv2, request, changes),
                protocol=f"{protocol}; the settings of gatv2-10s, {TUNING}",
                columns=columns(window, settings.spatial),
                paper=dict(zip(("accuracy", "macro_f1"), paper, strict=False)),
                settings=settings,
            )
        )
    fast = [
        Row(
            key=key,
            name="fast (ours)",
            run=partial(_fast, request, spatial),
            protocol=f"{protocol}; one answer per surgery, which counts for each of its windows",
            columns=columns("whole step", spatial, whole=True),
        )
        for key, spatial in (("fast", True), ("fast-no-spatial", False))
    ]
    commonest = Row(
        key="majority",
        name="Majority class",
        run=partial(_majority, request),
        protocol=f"{protocol}; the technique of most training windows",
        columns=columns("none", False),
        seeded=False,
    )
    return Table(
        title="Table 5: technique recognition",
        figures={
            "accuracy": "Accuracy",
            "macro_f1": "F1",
            "surgery_accuracy": "Accuracy by surgery",
            "surgery_macro_f1": "F1 by surgery",
        },
        rows=[*gatv2[:3], *fast, *gatv2[3:], commonest],
        notes=[f"Scores: {PROTOCOL}.", "Every row is told when the technique's step takes place."],
        score=_score,
        score_protocol="all test windows",
        part="technique",
    )
