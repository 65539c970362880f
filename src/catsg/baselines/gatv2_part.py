"""GATv2 as the steps or technique part of a model folder: the preset `paper`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import safetensors.torch

from catsg.baselines.gatv2 import STEPS, TECHNIQUE, GATv2, Settings, labels_of
from catsg.errors import CatsgError
from catsg.graph.scene_graphs import Floats, SceneGraphs
from catsg.graph.timebase import HOLD_S
from catsg.inference.model_folder import Model, Part, Role
from catsg.training.export import weights_file
from catsg.training.loop import Hardware
from catsg.training.provenance import source_of

WEIGHTS = "weights.safetensors"


class GATv2Steps:
    """Under the `StepModel` contract. Its windows look backwards, whatever `online` says."""

    def __init__(self, model: GATv2) -> None:
        self.model = model
        self.history_s = model.settings.window * model.settings.stride_s + HOLD_S

    def __call__(self, graphs: SceneGraphs, online: bool) -> Floats:
        return self.model(graphs)

    def stream(self) -> Callable[[SceneGraphs], Floats]:
        recent: list[SceneGraphs] = []

        def answer(graphs: SceneGraphs) -> Floats:
            if not len(graphs):
                return self.model(graphs)
            joined = SceneGraphs.concatenate([*recent, graphs])
            times = joined.require_times()
            recent[:] = [joined[times >= times[-1] - self.history_s]]
            return self.model(joined, np.arange(len(joined) - len(graphs), len(joined)))

        return answer


class GATv2Technique:
    """Under the `TechniqueModel` contract: the mean over the windows that end in the step."""

    def __init__(self, model: GATv2) -> None:
        self.model = model

    def __call__(self, graphs: SceneGraphs) -> Floats | None:
        vocabulary = self.model.vocabulary
        step = vocabulary.role("step", vocabulary.roles.technique_step)
        records = np.flatnonzero(graphs.steps == step)
        return self.model(graphs, records).mean(0) if len(records) else None


def _restore(model: Model, role: Role) -> GATv2:
    restored = GATv2(msgspec.convert(model.parts[role].config, Settings), model.vocabulary)
    restored.network.load_state_dict(safetensors.torch.load(model.read(role, WEIGHTS)))
    return restored


def load_steps(model: Model) -> GATv2Steps:
    return GATv2Steps(_restore(model, "steps"))


def load_technique(model: Model) -> GATv2Technique:
    return GATv2Technique(_restore(model, "technique"))


def _train(
    role: Role,
    settings: Settings,
    train: Sequence[SceneGraphs],
    *,
    seed: int = 0,
    steps: int | None = None,
    hardware: Hardware | None = None,
    work: Path | None = None,
    start: Model | None = None,
) -> tuple[Part, dict[str, bytes]]:
    """`start`, whose part in this role must be a GATv2, is fine-tuned."""
    vocabulary, kind = train[0].vocabulary, f"gatv2-{role}"
    placed = [graphs for graphs in train if graphs.pos is not None]
    units = placed[0].units if placed else None
    names = vocabulary.names(settings.task)
    unseen = set(names)
    if start:
        before = start.parts[role]
        if before.units and before.units != units:
            raise CatsgError(
                f"{start.folder}: its {role} part needs positions in {before.units}s, which the "
                "data does not have. --frame-size WxH turns pixels into fractions"
            )
        model, units, unseen = _restore(start, role), before.units, set(before.unseen)
        model.seed = seed
        model.settings = model.settings.but(
            steps=steps or settings.steps // 4, rate=settings.rate / 5
        )
    else:
        settings = settings.but(steps=steps or settings.steps, spatial=bool(placed))
        model = GATv2(settings, vocabulary, seed).standardise(train)
    model.fit(train, hardware, work)
    seen = np.concatenate([labels_of(graphs, settings.task) for graphs in train])
    part = Part(
        kind=kind,
        source=source_of(train, "steps" if role == "steps" else "technique"),
        config=msgspec.to_builtins(model.settings),
        units=units,
        unseen=tuple(name for n, name in enumerate(names) if name in unseen and n not in seen),
        recipe={"preset": "paper", "steps": model.settings.steps},
        seed=seed,
    )
    return part, {WEIGHTS: weights_file(model.network)}


train_gatv2_steps = partial(_train, "steps", STEPS)
train_gatv2_technique = partial(_train, "technique", TECHNIQUE)
