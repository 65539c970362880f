"""Training and export of the `fast` step model."""

import dataclasses
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.torch
import torch

from catsg.graph.scene_graphs import UNDETERMINED, Floats, SceneGraphs
from catsg.graph.vocabulary import Vocabulary
from catsg.inference.fast_steps import FastSteps, FastStepsConfig, Form, read_transitions
from catsg.inference.model_folder import Model, Part
from catsg.inference.step_history import feature_names
from catsg.inference.step_order import Counts, count_transitions
from catsg.inference.step_signals import Signals
from catsg.models.fast_steps import FastStepsNetwork
from catsg.training.degradation import degrade
from catsg.training.export import to_onnx, weights_file
from catsg.training.loop import Hardware, Schedule, fit
from catsg.training.provenance import source_of
from catsg.training.step_examples import StepExamples

FROM_NOTHING = Schedule(steps=1200, batch_size=1, rate=6e-3, weight_decay=0.5)
FINE_TUNING = Schedule(steps=800, batch_size=1, rate=1e-3, weight_decay=0)
TUNING_STEPS_PER_SURGERY = 40
"""A few surgeries are soon learnt by heart, at the cost of what the model knew."""
PRICE = 3e-3
"""Of a feature that is not an instrument's. Rare relations would otherwise be learnt by heart."""
STEPS_PER_VARIANT = 2
LEAST_RECALL = 1 / 3


@dataclass(frozen=True)
class StepsRecipe:
    steps: int | None = None
    seed: int = 0
    relations: bool = True
    positions: bool = True
    degraded: float = 0.5
    """Share of the training variants that have a segmenter's mistakes."""
    blind: tuple[str, ...] = ()
    """Instruments which that segmenter never names."""


@dataclass(frozen=True)
class FittedSteps:
    config: FastStepsConfig
    network: FastStepsNetwork
    transitions: Counts
    vocabulary: Vocabulary

    @property
    def model(self) -> FastSteps:
        """Under the `StepModel` contract, through PyTorch."""

        @torch.no_grad()
        def run(form: Form, features: Floats) -> Floats:
            committee = getattr(self.network, form).eval()
            return committee(torch.from_numpy(features).to(committee.centre)).cpu().numpy()

        return FastSteps(self.config.signals, run, self.transitions, self.vocabulary)

    def files(self) -> dict[str, bytes]:
        files = {
            "weights.safetensors": weights_file(self.network, half=True),
            "transitions.json": msgspec.json.encode(self.transitions.astype(int).tolist()),
        }
        for form, committee in self.network.named_children():
            example = {"features": torch.zeros(2, len(committee.get_buffer("centre")))}
            exported = to_onnx(committee, example, ("probabilities",), ({0: "records"},))
            files[f"{form}.onnx"] = exported.SerializeToString()
        return files


def _network(config: FastStepsConfig, vocabulary: Vocabulary) -> FastStepsNetwork:
    features = len(feature_names(config.signals))
    return FastStepsNetwork(features, len(vocabulary.steps), config.width, config.members)


def restore(model: Model) -> FittedSteps:
    config = msgspec.convert(model.parts["steps"].config, FastStepsConfig)
    network = _network(config, model.vocabulary)
    network.load_state_dict(safetensors.torch.load(model.read("steps", "weights.safetensors")))
    return FittedSteps(config, network.eval(), read_transitions(model), model.vocabulary)


@torch.no_grad()
def _initialise(fitted: FittedSteps, examples: StepExamples, start: FittedSteps | None) -> None:
    """Centre the features. One that never varies, or is new to `start`, begins without a say."""
    features = examples.features
    centre = features.mean(0, dtype=torch.float32)
    varies = features.amax(0) > features.amin(0)
    state = (start or fitted).network.state_dict()
    for form, directions in (("online", 1), ("ahead", 2)):
        names = feature_names(fitted.config.signals)
        size = directions * len(names)
        own_centre = centre[:size].clone()
        first = getattr(fitted.network, form).first * varies[:size, None]
        if start:
            places = [names.index(name) for name in feature_names(start.config.signals)]
            places += [len(names) + place for place in places] * (directions - 1)
            first.zero_()
            first[:, places], own_centre[places] = state[f"{form}.first"], state[f"{form}.centre"]
        state |= {f"{form}.first": first, f"{form}.centre": own_centre}
    fitted.network.load_state_dict(state)


def _schedule(recipe: StepsRecipe, surgeries: int, fine_tuning: bool) -> Schedule:
    usual = FINE_TUNING if fine_tuning else FROM_NOTHING
    steps = min(usual.steps, TUNING_STEPS_PER_SURGERY * surgeries) if fine_tuning else usual.steps
    return dataclasses.replace(usual, steps=recipe.steps or steps, seed=recipe.seed)


def fit_fast_steps(
    surgeries: Sequence[SceneGraphs],
    recipe: StepsRecipe,
    *,
    hardware: Hardware | None = None,
    work: Path | None = None,
    start: FittedSteps | None = None,
    after_step: Callable[[int, FittedSteps], None] | None = None,
) -> FittedSteps:
    """Both forms at once. Each surgery needs times and some step labels."""
    surgeries = [graphs[graphs.assessed] for graphs in surgeries]
    vocabulary, schedule = (
        surgeries[0].vocabulary,
        _schedule(recipe, len(surgeries), start is not None),
    )
    config = FastStepsConfig(Signals.of(surgeries, recipe.relations, recipe.positions))
    transitions = count_transitions(surgeries)
    if start:
        config = msgspec.structs.replace(
            start.config, signals=start.config.signals.joined(config.signals)
        )
        transitions += start.transitions
    torch.manual_seed(recipe.seed)
    fitted = FittedSteps(config, _network(config, vocabulary), transitions, vocabulary)
    variants = max(schedule.steps // STEPS_PER_VARIANT, 2 * len(surgeries))
    blind = vocabulary.ids("object", recipe.blind)
    examples = StepExamples(
        surgeries, config.signals, variants, recipe.degraded, blind, recipe.seed
    )
    _initialise(fitted, examples, start)
    # A price would wipe out what an earlier model knows and the new data does not show.
    prices = _prices(config.signals) * (start is None)
    inputs = (examples.steps, fitted.network.ahead.centre, fitted.network.ahead.first.detach())
    fit(
        fitted.network,
        lambda batch: fitted.network.loss(batch[0], batch[1], prices),
        examples,
        schedule,
        hardware=hardware,
        collate=_only,
        work=work,
        identity=[zlib.crc32(tensor.numpy().tobytes()) for tensor in inputs],
        after_step=(lambda step: after_step(step, fitted)) if after_step else None,
        label="Steps",
    )
    return fitted


def _prices(signals: Signals) -> torch.Tensor:
    others = set(signals.names[1 + len(signals.instruments) :])
    return PRICE * torch.tensor([signal in others for _, signal in feature_names(signals)])


def _only(batches: list[Any]) -> Any:
    return batches[0]


def _unreliable_steps(
    fitted: FittedSteps, surgeries: Sequence[SceneGraphs], recipe: StepsRecipe, known: set[str]
) -> tuple[str, ...]:
    """Steps whose absence from an answer means nothing.

    They occur in too few surgeries to be learnt or, if `known` to an earlier model, to be kept;
    or are mostly missed even in the training surgeries, as the segmenter would show those; or
    rest on instruments that it cannot see.
    """
    names, rng = fitted.vocabulary.steps, np.random.default_rng(recipe.seed)
    model, blind = fitted.model, fitted.vocabulary.ids("object", recipe.blind)
    recalls: list[list[float]] = [[] for _ in names]
    use = np.zeros((len(names), len(fitted.vocabulary.objects)))
    for graphs in surgeries:
        shown = degrade(graphs, rng, blind) if recipe.degraded else graphs
        answers = model(shown, online=False).argmax(1)
        for step in np.unique(graphs.steps[graphs.steps != UNDETERMINED]):
            recalls[step].append(np.mean(answers[graphs.steps == step] == step))
            use[step] += graphs.present[graphs.steps == step].mean(0)
    use *= np.isin(np.arange(use.shape[1]), fitted.config.signals.instruments)
    hidden = (use[:, blind].sum(1) > use.sum(1) / 2) & (recipe.degraded > 0)
    enough = min(3, 1 + len(surgeries) // 8)
    return tuple(
        name
        for name, found, unseeable in zip(names, recalls, hidden, strict=True)
        if unseeable
        or len(found) < (1 if name in known else enough)
        or np.mean(found) < LEAST_RECALL
    )


def train_fast_steps(
    surgeries: Sequence[SceneGraphs],
    recipe: StepsRecipe,
    *,
    hardware: Hardware | None = None,
    work: Path | None = None,
    start: Model | None = None,
) -> tuple[Part, dict[str, bytes]]:
    """`start`, whose steps part must be a `fast` one, is fine-tuned."""
    before = restore(start) if start else None
    fitted = fit_fast_steps(surgeries, recipe, hardware=hardware, work=work, start=before)
    known = set(start.vocabulary.steps) - set(start.parts["steps"].unseen) if start else set()
    part = Part(
        kind="fast-steps",
        source=source_of(surgeries, "steps"),
        config=msgspec.to_builtins(fitted.config),
        units=surgeries[0].units if fitted.config.signals.placed else None,
        unseen=_unreliable_steps(fitted, surgeries, recipe, known),
        recipe=dataclasses.asdict(recipe)
        | dataclasses.asdict(_schedule(recipe, len(surgeries), bool(before))),
        seed=recipe.seed,
    )
    return part, fitted.files()
