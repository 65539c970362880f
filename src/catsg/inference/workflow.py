"""Steps and technique for graphs, from whichever parts a model has."""

from typing import NamedTuple

import numpy as np

from catsg.errors import CatsgError, about
from catsg.graph.scene_graphs import UNDETERMINED, Floats, SceneGraphs
from catsg.inference.model_folder import Model, Role

_UNITS = {"fraction": "fractions of the picture", "pixel": "pixels"}


class Unreadable(CatsgError):
    """The graphs lack what a technique part reads. The technique is then not determined."""


class TechniqueAnswer(NamedTuple):
    name: str | None = None
    probability: float | None = None
    reason: str | None = None
    """Why it is not determined."""

    def __str__(self) -> str:
        if self.name is None:
            return f"not determined ({self.reason})"
        return f"{self.name} (probability {self.probability:.2f})"


def require_readable(graphs: SceneGraphs, model: Model, role: Role) -> None:
    """Refuse graphs whose ids or positions would mean something else to this part."""
    with about(graphs.name or "the graphs"):
        model.vocabulary.require_same(graphs.vocabulary)
        units = model.parts[role].units if role in model.parts else None
        if units is None or not graphs.present.any():
            return
        if graphs.pos is None:
            raise CatsgError(f"no positions, and the model's {role} part learnt from positions")
        if graphs.units != units:
            remedy = "Give" if units == "fraction" else "Train the part again, and give"
            raise CatsgError(
                f"positions are in {_UNITS[graphs.units]}, and the model's {role} part learnt from "
                f"{_UNITS[units]}. {remedy} the picture's size with --frame-size WxH"
            )


def require_steps(graphs: SceneGraphs, model: Model) -> None:
    """For commands whose whole answer is the steps: refuse what would leave them not determined."""
    if "steps" not in model.parts:
        raise CatsgError(f"{model.folder}: it has no steps part. Train one with: catsg train steps")
    require_readable(graphs, model, "steps")
    graphs.require_times()


def with_steps(graphs: SceneGraphs, probabilities: Floats, model: Model) -> SceneGraphs:
    """Each record's likeliest step, from the (records, steps) answer of the model's steps part."""
    return graphs.replace(
        steps=np.where(graphs.assessed, probabilities.argmax(1), UNDETERMINED).astype(np.int16),
        step_score=np.where(graphs.assessed, probabilities.max(1), np.nan).astype(np.float32),
        provenance=graphs.provenance | {"steps": model.parts["steps"].source},
    )


def with_technique(graphs: SceneGraphs, model: Model) -> tuple[SceneGraphs, TechniqueAnswer]:
    """One technique for the surgery, written on the records of the step that it belongs to."""
    vocabulary = model.vocabulary
    step = vocabulary.role("step", vocabulary.roles.technique_step)
    if step is None or not vocabulary.techniques:
        return graphs, TechniqueAnswer(reason="the vocabulary has no techniques")
    if "technique" not in model.parts:
        advice = "train one with: catsg train technique DATA -o MODEL --from default"
        return graphs, TechniqueAnswer(reason=f"the model has no technique part; {advice}")
    require_readable(graphs, model, "technique")
    during = graphs.steps == step
    try:
        probabilities = model.load("technique")(graphs) if during.any() else None
    except Unreadable as error:
        return graphs, TechniqueAnswer(reason=str(error))
    if probabilities is None:
        return graphs, TechniqueAnswer(reason=f"no {vocabulary.steps[step]} was found")
    best = int(probabilities.argmax())
    graphs = graphs.replace(
        techniques=np.where(during, best, UNDETERMINED).astype(np.int16),
        provenance=graphs.provenance | {"technique": model.parts["technique"].source},
    )
    return graphs, TechniqueAnswer(vocabulary.techniques[best], float(probabilities[best]))


def recognize_workflow(
    graphs: SceneGraphs, model: Model, online: bool = False
) -> tuple[SceneGraphs, TechniqueAnswer]:
    """Replace the steps and technique of `graphs` by the model's.

    `online` holds for the steps. The technique is one answer, given once its step is over.
    """
    require_readable(graphs, model, "steps")
    graphs = graphs.replace(
        steps=np.full(len(graphs), UNDETERMINED, np.int16),
        techniques=np.full(len(graphs), UNDETERMINED, np.int16),
        step_score=None,
        provenance={a: s for a, s in graphs.provenance.items() if a not in ("steps", "technique")},
        attributions=tuple(one for one in graphs.attributions if one.aspect != "steps"),
    )
    if graphs.times is None:
        return graphs, TechniqueAnswer(reason="the records have no times; give --source-fps")
    if "steps" not in model.parts:
        return graphs, TechniqueAnswer(reason="the model has no steps part")
    if graphs.assessed.any():
        graphs = with_steps(graphs, model.load("steps")(graphs, online), model)
    return with_technique(graphs, model)
