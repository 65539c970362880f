"""The `fast` step model, under the `StepModel` contract."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import msgspec
import numpy as np

from catsg.graph.scene_graphs import Floats, SceneGraphs
from catsg.graph.vocabulary import Vocabulary
from catsg.inference.model_folder import Model
from catsg.inference.runtime import open_network
from catsg.inference.step_history import History, Surroundings
from catsg.inference.step_order import ONLINE_SWAY, Counts, StepOrder
from catsg.inference.step_signals import Signals

Form = Literal["online", "ahead"]
Network = Callable[[Form, Floats], Floats]
"""From (records, features) to (records, steps) probabilities."""
_BLOCK = 1024


class FastStepsConfig(msgspec.Struct, frozen=True):
    signals: Signals
    width: int = 64
    members: int = 3


class FastSteps:
    """Records that are not assessed count as a gap, and every step is equally likely there."""

    def __init__(
        self, signals: Signals, network: Network, transitions: Counts, vocabulary: Vocabulary
    ) -> None:
        self.signals, self.network, self.steps = signals, network, len(vocabulary.steps)
        self.order = StepOrder(transitions, vocabulary.role("step", vocabulary.roles.idle_step))

    def __call__(self, graphs: SceneGraphs, online: bool) -> Floats:
        return self.stream()(graphs) if online else self._where_assessed(graphs, self._ahead)

    def stream(self) -> Callable[[SceneGraphs], Floats]:
        history, belief = History(self.signals), self.order.forwards()

        def answer(graphs: SceneGraphs) -> Floats:
            times, conditions = graphs.require_times(), self.signals.conditions(graphs)
            history.add(times, self.signals.read(graphs))
            answers = self._run("online", lambda r: history.features(r, conditions), len(graphs))
            return self.order.weighed(answers, belief.before(times, answers), ONLINE_SWAY)

        return lambda graphs: self._where_assessed(graphs, answer)

    def _ahead(self, graphs: SceneGraphs) -> Floats:
        answers = self._run("ahead", Surroundings(self.signals, graphs).features, len(graphs))
        return self.order.revise(graphs.require_times(), answers)

    def _run(self, form: Form, features: Callable[[Any], Floats], records: int) -> Floats:
        blocks = np.split(np.arange(records), range(_BLOCK, records, _BLOCK))
        return np.concatenate([self.network(form, features(block)) for block in blocks])

    def _where_assessed(
        self, graphs: SceneGraphs, answer: Callable[[SceneGraphs], Floats]
    ) -> Floats:
        answers = np.full((len(graphs), self.steps), 1 / self.steps, np.float32)
        if graphs.assessed.any():
            seen = graphs if graphs.assessed.all() else graphs[graphs.assessed]
            answers[graphs.assessed] = answer(seen)
        return answers


def read_transitions(model: Model) -> Counts:
    return np.array(msgspec.json.decode(model.read("steps", "transitions.json")), float)


def load(model: Model) -> FastSteps:
    config = msgspec.convert(model.parts["steps"].config, FastStepsConfig)
    files = {form: model.read("steps", f"{form}.onnx") for form in ("online", "ahead")}
    session = cache(lambda form: open_network(files[form]))

    def network(form: Form, features: Floats) -> Floats:
        return session(form).run(None, {"features": features})[0]

    return FastSteps(config.signals, network, read_transitions(model), model.vocabulary)
