"""Our `fast` step model on a table's splits, from true graphs and from predicted ones."""

import dataclasses
from pathlib import Path

import numpy as np

from catsg.baselines.held_out import HeldOut, Labeller, held_out, training_graphs
from catsg.baselines.outside import predictions_for
from catsg.baselines.reproduction import MissingInput, Request, Split
from catsg.errors import CatsgError
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.inference.contracts import StepModel
from catsg.inference.model_folder import Model
from catsg.pipeline.evaluation import learnt_from, match_surgeries
from catsg.training.fast_steps import FROM_NOTHING, StepsRecipe, fit_fast_steps
from catsg.training.loop import Hardware


def _labeller(model: StepModel, online: bool) -> Labeller:
    def label(graphs: SceneGraphs) -> np.ndarray:
        hidden = np.full(len(graphs), UNDETERMINED, np.int16)
        return model(graphs.replace(steps=hidden, techniques=hidden), online).argmax(1)

    return label


def _require_held_out(seen: list[str]) -> None:
    if seen:
        raise MissingInput(
            f"the model that predicts the graphs was trained on {seen[0]}. Train one without the "
            "test surgeries (catsg train segmenter) and give --model"
        )


class FastFits:
    """One fit serves the row that looks ahead and the one that does not."""

    def __init__(self, request: Request, steps: int | None = None) -> None:
        options = request.options
        self.request = request
        self.steps = steps or options.steps or (2 if options.quick else None)
        self.identity = (FROM_NOTHING, StepsRecipe(self.steps))

    def fit(self, split: Split, seed: int, semantic: bool = True, exact: bool = True) -> StepModel:
        """Unless it is to read `exact` graphs, it trains with a segmenter's mistakes."""
        request, recipe = self.request, StepsRecipe(self.steps, seed)
        graphs = training_graphs(request, split)
        graphs = [g for g in graphs if (g.steps != UNDETERMINED).any()]
        if not semantic:
            graphs = [g.with_semantic(g.relations[:0]) for g in graphs]
        return fit_fast_steps(
            graphs,
            dataclasses.replace(recipe, degraded=0) if exact else recipe,
            hardware=Hardware(request.options.device),
            work=request.place("checkpoints", semantic, exact),
        ).model

    def held_out(self, seed: int, semantic: bool = True) -> HeldOut:
        def learn(split: Split) -> dict[str, Labeller]:
            model = self.fit(split, seed, semantic)
            return {"online": _labeller(model, True), "ahead": _labeller(model, False)}

        return held_out(self.request, learn, lambda split: (self.identity, seed, semantic))

    def predicted_identity(self) -> object:
        """Changes whenever the predicted graphs may have."""
        options = self.request.options
        if options.predicted is None:
            filmed = any(surgery.video for surgery in self.request.dataset.surgeries)
            return Model(options.model).digest if filmed else None
        if not options.predicted.exists():
            raise CatsgError(f"{options.predicted}: no such file or folder")
        files = sorted(options.predicted.rglob("*.json"))
        return [(str(path), path.stat().st_mtime_ns) for path in files]

    def _analyzed(self) -> Path:
        from catsg.formats.summary import Settings
        from catsg.pipeline.analysis import analyze_recording

        tested = self.request.tested
        if not all(surgery.video for surgery in tested):
            raise MissingInput(
                "the test surgeries have no videos. Put them under videos/, or run catsg analyze "
                "VIDEOS -o DIR and give --predicted DIR"
            )
        model = Model(self.request.options.model)
        model.vocabulary.require_same(self.request.dataset.vocabulary)
        parts = [part for role, part in model.parts.items() if role in ("segmenter", "relations")]
        _require_held_out(
            [s.name for s in tested if any(s.identity in p.trained_on for p in parts)]
        )
        folder = self.request.place("predicted graphs", model.digest)
        for surgery in tested:
            if not (folder / surgery.name / "summary.json").is_file():
                settings = Settings(online=True)
                analyze_recording(surgery.videos, folder / surgery.name, model, settings)
        return folder

    def from_predicted_graphs(self, seed: int) -> tuple[list[SceneGraphs], list[SceneGraphs]]:
        """Truths, and the steps that are read without looking ahead off the predicted graphs."""
        request, vocabulary = self.request, self.request.dataset.vocabulary
        folder = request.options.predicted or self._analyzed()
        _require_held_out(learnt_from(predictions_for(request, folder), "relations"))
        truths, answers = [], []
        for split in request.splits:
            true, predicted, _ = match_surgeries(split.test, folder, vocabulary)
            label = _labeller(self.fit(split, seed, exact=False), online=True)
            for truth, graphs in zip(true, predicted, strict=True):
                if truth.pos is not None and (graphs.pos is None or graphs.units != truth.units):
                    raise MissingInput(
                        f"{truth.name}: the predicted graphs need positions in the units of the "
                        "true ones. --frame-size WxH turns pixels into fractions"
                    )
                steps = np.where(graphs.assessed, label(graphs), UNDETERMINED)
                truths.append(truth)
                answers.append(truth.replace(steps=steps.astype(np.int16)))
        return truths, answers
