"""`catsg train steps` and `technique`: the checks and the scores that their presets share."""

import dataclasses
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from catsg.errors import CatsgError, about
from catsg.formats.dataset import Dataset, Surgery, training_split
from catsg.formats.vocabulary import differing_kind
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.graph.vocabulary import Vocabulary
from catsg.inference.model_folder import Model, Part, save_part
from catsg.inference.workflow import require_readable, with_steps, with_technique
from catsg.metrics.steps import score_steps
from catsg.metrics.technique import score_technique
from catsg.terminal import say
from catsg.training.fast_steps import StepsRecipe, train_fast_steps
from catsg.training.loop import Hardware
from catsg.training.provenance import is_guessed

Task = Literal["steps", "technique"]
Trainer = Callable[..., tuple[Part, dict[str, bytes]]]
"""From surgeries and the keywords seed, steps, hardware, work and start, to a part with files."""


def train_workflow_part(
    task: Task,
    dataset: Dataset,
    output: Path,
    recipe: StepsRecipe,
    *,
    validation: Dataset | None = None,
    hold_out: bool = True,
    trainer: Trainer | None = None,
    hardware: Hardware | None = None,
    start: Model | None = None,
) -> Model:
    """Train, save into `output`, and score on the validation surgeries; nothing is chosen on those.

    The part is the `fast` one, unless another `trainer` is given.
    """
    vocabulary = dataset.vocabulary
    existing = Model(output) if (output / "manifest.json").exists() else None
    for model in filter(None, (start, existing)):
        with about(model.folder):
            model.vocabulary.require_same(vocabulary)
    labelled = _labelled(dataset, task)
    if all(surgery.split == "test" for surgery in labelled.surgeries):
        raise CatsgError(f"{dataset.name}: no surgery has {task} labels to learn from")
    if validation is not None:
        validation = _labelled(validation, task)
    elif not hold_out and not labelled.split("val"):
        validation = dataclasses.replace(labelled, surgeries=[])
    train, held_out = training_split(labelled, validation, recipe.seed)
    _require_one_unit([*train, *held_out])
    surgeries = [surgery.graphs() for surgery in train]
    # A network goes on from weights of its own kind; the regression is fitted anew.
    inherited = start.parts.get(task) if start else None
    if inherited and inherited.kind != (f"gatv2-{task}" if trainer else "fast-steps"):
        inherited = None
    for graphs in surgeries:
        if start and inherited:
            require_readable(graphs, start, task)

    seen = {surgery.identity for surgery in train} | set(inherited.trained_on if inherited else ())
    held_out = [surgery for surgery in held_out if surgery.identity not in seen]
    truths = [surgery.graphs() for surgery in held_out]
    before = _score(task, start, truths) if start and inherited and truths else {}

    work = output / f"{task}-checkpoints"
    work.mkdir(parents=True, exist_ok=True)
    shared: dict[str, Any] = {"hardware": hardware, "work": work, "start": inherited and start}
    if trainer:
        part, files = trainer(surgeries, seed=recipe.seed, steps=recipe.steps, **shared)
    elif task == "steps":
        recipe = dataclasses.replace(recipe, blind=_blind(vocabulary, existing, start))
        part, files = train_fast_steps(surgeries, recipe, **shared)
    else:
        from catsg.training.fast_technique import train_fast_technique

        part, files = train_fast_technique(
            surgeries, recipe.seed, recipe.relations, recipe.positions
        )
    part = msgspec.structs.replace(part, trained_on=tuple(sorted(seen)))
    if inherited:
        part.recipe["from"] = inherited.recipe
    model = save_part(output, task, part, files, vocabulary, start)
    shutil.rmtree(work)
    if truths:
        scores = _score(task, model, truths) | {f"{n}_before": v for n, v in before.items()}
        part.recipe["validated_on"] = [surgery.identity for surgery in held_out]
        model = save_part(
            output, task, msgspec.structs.replace(part, scores=scores), files, vocabulary
        )
    return model


def _labelled(dataset: Dataset, task: Task) -> Dataset:
    """Test surgeries stay, unread, for the split's check."""

    def usable(surgery: Surgery) -> bool:
        graphs = surgery.graphs()
        labels = graphs.steps if task == "steps" else graphs.techniques
        if is_guessed(graphs, task) or not (graphs.assessed & (labels != UNDETERMINED)).any():
            return False
        graphs.require_times()
        return True

    kept = [s for s in dataset.surgeries if s.split == "test" or usable(s)]
    if kept and (left := [s.name for s in dataset.surgeries if s not in kept]):
        say(f"Left out, for lack of {task} labels that a model did not make: {', '.join(left)}")
    return dataclasses.replace(dataset, surgeries=kept)


def _require_one_unit(surgeries: Sequence[Surgery]) -> None:
    placed = {s.graphs().units: s for s in surgeries if s.graphs().pos is not None}
    if len(placed) > 1:
        raise CatsgError(
            f"{placed['pixel'].path} has positions in pixels, and {placed['fraction'].path} in "
            "fractions. Give the picture's size with --frame-size WxH"
        )


def _blind(vocabulary: Vocabulary, *models: Model | None) -> tuple[str, ...]:
    """What the segmenter that will feed the part has never seen."""
    for model in (*models, Model()):
        if (
            model
            and "segmenter" in model.parts
            and not differing_kind(model.vocabulary, vocabulary)
        ):
            return model.parts["segmenter"].unseen
    return ()


def _score(task: Task, model: Model, truths: list[SceneGraphs]) -> dict[str, float]:
    if task == "technique":
        blank = [g.replace(techniques=np.full_like(g.techniques, UNDETERMINED)) for g in truths]
        scores = score_technique(truths, [with_technique(graphs, model)[0] for graphs in blank])
        return {n: round(scores[n], 2) for n in ("surgery_accuracy", "majority_surgery_accuracy")}
    figures: dict[str, float] = {}
    for form, online in (("online", True), ("ahead", False)):
        answers = [with_steps(g, model.load("steps")(g, online), model) for g in truths]
        scores = score_steps(truths, answers)
        figures |= {f"{form}_{n}": round(scores[n], 2) for n in ("video_accuracy", "macro_f1")}
    return figures
