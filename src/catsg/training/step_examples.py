"""Training examples for the `fast` step model, from many variants of each surgery."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.inference.step_history import Surroundings
from catsg.inference.step_signals import Signals
from catsg.terminal import progress
from catsg.training.degradation import degrade, with_gaps
from catsg.training.splicing import Splicer

BATCH = 256
PER_VARIANT = 160
"""The same for long and short surgeries, so that each counts equally."""
MOST_VALUES = 300_000_000
WITH_GAPS = 0.35
"""Share of the degraded variants. The others have a fifth as many."""
WITHOUT_PREDICATES = 0.1


class StepExamples:
    """Batch number 0, 1, 2 and so on of (records, features) and their steps."""

    def __init__(
        self,
        surgeries: Sequence[SceneGraphs],
        signals: Signals,
        variants: int,
        degraded: float,
        blind: Sequence[int],
        seed: int,
    ) -> None:
        self.seed, rng, splicer = seed, np.random.default_rng(seed), Splicer(surgeries)
        features, steps, values = [], [], 0
        with progress("Varying the surgeries", variants) as show:
            for number in range(variants):
                graphs = splicer.variant(number % len(surgeries), rng)
                graphs = _worsened(graphs, rng, rng.random() < degraded, blind)
                labelled = np.flatnonzero(graphs.steps != UNDETERMINED)
                records = np.sort(rng.permutation(labelled)[:PER_VARIANT])
                features.append(
                    torch.from_numpy(Surroundings(signals, graphs).features(records)).half()
                )
                steps.append(torch.from_numpy(graphs.steps[records]))
                values += features[-1].numel()
                show(number + 1)
                if values > MOST_VALUES and number >= len(surgeries):
                    break
        self.features, self.steps = torch.cat(features), torch.cat(steps).long()

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self.seed, number])
        rows = torch.from_numpy(rng.integers(len(self.steps), size=BATCH))
        return self.features.index_select(0, rows).float(), self.steps[rows]


def _worsened(
    graphs: SceneGraphs, rng: np.random.Generator, degraded: bool, blind: Sequence[int]
) -> SceneGraphs:
    if degraded:
        graphs = degrade(graphs, rng, blind)
    if len(graphs.semantic) and rng.random() < WITHOUT_PREDICATES:
        # A relation head may be missing, or may look for some predicates only.
        names, share = graphs.vocabulary.predicates[1:], rng.choice([0.5, 1])
        hidden = tuple(name for name in names if rng.random() < share)
        rows = graphs.semantic
        graphs = graphs.with_semantic(
            rows[~np.isin(rows["predicate"], graphs.vocabulary.ids("predicate", hidden))]
        ).replace(undetermined_predicates=(*graphs.undetermined_predicates, *hidden))
    return with_gaps(graphs, rng) if rng.random() < WITH_GAPS / (1 if degraded else 5) else graphs
