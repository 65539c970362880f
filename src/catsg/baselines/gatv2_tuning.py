"""Choose GATv2's open settings on validation surgeries, then answer for the held-out ones."""

from collections.abc import Callable
from functools import partial

import numpy as np

from catsg.baselines.gatv2 import GATv2, Settings, labels_of
from catsg.baselines.held_out import HeldOut, Labeller, held_out, training_graphs
from catsg.baselines.reproduction import Request, Split
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.terminal import say
from catsg.training.loop import Hardware

TUNING = "searched on each split's validation surgeries"
VARIATIONS = ({"stretch": 1.0}, {"rate": 0.004}, {"dropout": 0.3}, {"width": 64, "heads": 4})
DOUBLINGS = 4
GAIN = 0.5
"""Points of accuracy by which a change must help. Less is within the spread of seeds."""
_VALIDATED = 600
"""Records per validation surgery, evenly spread."""


def search(start: Settings, score: Callable[[Settings], float], lengthen: bool) -> Settings:
    """Keep each variation that helps; with `lengthen`, double the steps while that does too."""
    best, highest = start, score(start)
    for changes in VARIATIONS:
        if (found := score(candidate := best.but(**changes))) > highest + GAIN:
            best, highest = candidate, found
    for _ in range(DOUBLINGS * lengthen):
        if (found := score(candidate := best.but(steps=2 * best.steps))) <= highest + GAIN:
            break
        best, highest = candidate, found
    return best


def trained(request: Request, graphs: list[SceneGraphs], settings: Settings, seed: int) -> GATv2:
    model = GATv2(settings, request.dataset.vocabulary, seed).standardise(graphs)
    return model.fit(graphs, Hardware(request.options.device), request.place("checkpoints"))


def _validate(request: Request, split: Split, settings: Settings) -> float:
    """Per-video accuracy on the split's validation surgeries."""
    model = trained(request, request.graphs(split.train), settings, 0)
    accuracies = []
    for graphs in request.graphs(split.val):
        labels = labels_of(graphs, settings.task)
        records = np.flatnonzero(labels != UNDETERMINED)
        if len(records := records[:: 1 + len(records) // _VALIDATED]):
            accuracies.append((model(graphs, records).argmax(1) == labels[records]).mean())
    accuracy = 100 * float(np.mean(accuracies or 0))
    say(f"validation accuracy {accuracy:.2f} with {settings}")
    return accuracy


def tuned(request: Request, split: Split, start: Settings) -> Settings:
    """Test surgeries play no part. `--steps` fixes the length; `--quick` tries nothing."""
    options, names = request.options, [surgery.name for surgery in split.val]
    start = start.but(steps=options.steps or (2 if options.quick else start.steps))
    if options.quick:
        return start

    def score(settings: Settings) -> float:
        validate = partial(_validate, request, split, settings)
        return float(request.remembered(validate, "validation", names, settings))

    return search(start, score, lengthen=options.steps is None)


def gatv2_held_out(request: Request, settings: Callable[[Split], Settings], seed: int) -> HeldOut:
    def learn(split: Split) -> dict[str, Labeller]:
        model = trained(request, training_graphs(request, split), settings(split), seed)

        def label(graphs: SceneGraphs) -> np.ndarray:
            labels = np.full(len(graphs), UNDETERMINED)
            scored = np.flatnonzero(labels_of(graphs, model.settings.task) != UNDETERMINED)
            labels[scored] = model(graphs, scored).argmax(1)
            return labels

        return {"": label}

    return held_out(request, learn, lambda split: (settings(split), seed))
