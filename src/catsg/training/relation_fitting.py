"""Fitting a relation predictor to examples, and choosing its thresholds."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.timebase import UNOBSERVED
from catsg.inference.pair_proposals import PairInput, PairProposals, find, pair_codes, propose
from catsg.inference.relation_head import RelationConfig, RelationHead, probabilities, standing
from catsg.metrics.relations import score_relations
from catsg.metrics.scores import Scores
from catsg.models.relation_predictor import RelationPredictor
from catsg.simulator.moves import MOTIONS
from catsg.training.loop import Hardware, Schedule, fit
from catsg.training.paper_relations import as_predictor
from catsg.training.relation_examples import Example

THRESHOLDS = np.linspace(0.1, 0.95, 18).round(2)
NEVER = 2.0
STILL = 0.1
"""In limbus radii a second: about two pixels from one record to the next."""
LEAST_SPEEDS = (0.0, 0.05, STILL, 0.15, 0.2)
BEARABLE = 0.97
"""A predicate is barred below the highest speed at which it keeps this share of its F1."""


class NothingToLearn(CatsgError):
    """The segmenter misses an end of every labelled relation."""


@dataclass(frozen=True)
class Method:
    input: PairInput
    steps: int
    rate: float
    pairs_per_step: int
    balanced: bool
    """Rare predicates and hard pairs are drawn more often."""
    tuned: bool
    """Thresholds are chosen on validation data, and relations do not flicker."""
    chunks: int | None = None
    """Labelled records per video; None for all."""


FAST = Method("motion", steps=6000, rate=4e-3, pairs_per_step=384, balanced=True, tuned=True)
CATSGG = Method("last", 1500, 1e-3, 256, balanced=False, tuned=False, chunks=18)
CATSGG_PLUS = dataclasses.replace(CATSGG, input="pooled")
PRESETS = {"fast": FAST, "catsgg": CATSGG, "catsgg+": CATSGG_PLUS, "paper": CATSGG_PLUS}


class Labelled(NamedTuple):
    pairs: PairProposals
    labels: NDArray[np.bool_]
    """(P, semantic predicates)"""
    looked_for: NDArray[np.bool_]
    """(P, semantic predicates) False throughout for a pair of a record without labels."""


def _labelled(example: Example, config: RelationConfig) -> Labelled:
    truth, record = example.truth, example.answering
    pairs = propose(example.seen, config.input, example.queries if config.query_width else None)
    rows = truth.semantic
    pair = find(
        pair_codes(pairs.record, *pairs.names.T),
        pair_codes(record[rows["record"]], rows["subject"], rows["object"]),
    )
    labels = np.zeros((len(pairs), config.predicates), bool)
    labels[pair[pair != UNOBSERVED], rows["predicate"][pair != UNOBSERVED] - 1] = True
    asked = ~np.isin(truth.vocabulary.predicates[1:], truth.undetermined_predicates)
    return Labelled(pairs, labels, np.isin(pairs.record, record[truth.assessed])[:, None] & asked)


def _joined(examples: Sequence[Example], config: RelationConfig) -> Labelled:
    parts, labels, looked_for = zip(*(_labelled(e, config) for e in examples), strict=True)
    arrays: dict[str, Any] = {
        name: None if value is None else np.concatenate([getattr(part, name) for part in parts])
        for name, value in vars(parts[0]).items()
    }
    pairs, nodes = np.array(
        [[len(p), e.seen.present.sum()] for p, e in zip(parts, examples, strict=True)]
    ).T
    arrays["nodes"] += np.repeat(nodes.cumsum() - nodes, pairs)[:, None]
    arrays["before"] += np.repeat(pairs.cumsum() - pairs, pairs) * (arrays["before"] != UNOBSERVED)
    return Labelled(PairProposals(**arrays), np.concatenate(labels), np.concatenate(looked_for))


class _Batches:
    def __init__(self, data: Labelled, method: Method, seed: int) -> None:
        self.data, self.size, self.seed = data, method.pairs_per_step, seed
        weights = data.looked_for.any(1).astype(float)
        if method.balanced:
            counts, related = data.labels.sum(0).clip(min=1), data.labels.any(1)
            kind = data.pairs.names @ (256, 1)
            hard = np.isin(kind, kind[related])
            rarity = (data.labels * (counts.max() / counts) ** 0.35).max(1)
            weights *= np.where(related, rarity, np.where(hard, 1, 0.1))
        self.cumulative = weights.cumsum() / weights.sum()

    def __getitem__(self, step: int) -> dict[str, torch.Tensor]:
        draws = np.random.default_rng([self.seed, step]).random(self.size)
        rows = np.searchsorted(self.cumulative, draws, side="right").clip(
            max=len(self.cumulative) - 1
        )
        answers = {"labels": self.data.labels[rows], "looked_for": self.data.looked_for[rows]}
        return {k: torch.from_numpy(v) for k, v in (self.data.pairs.inputs(rows) | answers).items()}


def _tune(
    network: RelationPredictor, data: Labelled, motions: Sequence[int]
) -> dict[int, tuple[float, float]]:
    """The threshold and least speed of each predicate that `data` has examples of.

    `motions` are the ids of predicates that are barred for a still subject at any cost.
    """
    if not data.labels.any():
        return {}
    scores, chosen = np.multiply(*probabilities(as_predictor(network), data.pairs)), {}
    for predicate in np.flatnonzero(data.labels.any(0)).tolist():
        true, judged = data.labels[:, predicate, None], data.looked_for[:, predicate, None]
        f1 = {}
        for least in LEAST_SPEEDS:
            on = standing(
                scores[:, [predicate]], data.pairs.before, data.pairs.speed, THRESHOLDS, least
            )
            f1[least] = 2 * on[true[:, 0]].sum(0) / ((on & judged).sum(0) + true.sum())
        bearable = [speed for speed in LEAST_SPEEDS if f1[speed].max() > BEARABLE * f1[0].max()]
        least = max([*bearable, STILL if predicate + 1 in motions else 0.0])
        chosen[predicate] = float(THRESHOLDS[f1[least].argmax()]), least
    return chosen


class Fitted(NamedTuple):
    network: RelationPredictor
    config: RelationConfig
    unseen: list[int]
    """Ids of the predicates without a training example."""

    @property
    def head(self) -> RelationHead:
        return RelationHead(self.config, as_predictor(self.network))


def fit_relations(
    train: Sequence[Example],
    validation: Sequence[Example],
    method: Method,
    *,
    queries: bool = True,
    seed: int = 0,
    hardware: Hardware | None = None,
    work: Path | None = None,
    weights: dict[str, torch.Tensor] | None = None,
) -> Fitted:
    """Start from `weights` where they fit. `queries` matters only to the `fast` head."""
    vocabulary, first = train[0].truth.vocabulary, train[0].queries
    width = first.shape[1] if first is not None and (queries or method.input != "motion") else 0
    if not width and method.input != "motion":
        raise CatsgError(
            "the segmenter gives no queries, which only the preset 'fast' can do without"
        )
    counts = len(vocabulary.objects), len(vocabulary.instruments), len(vocabulary.predicates) - 1
    config = RelationConfig(method.input, *counts, query_width=width)
    data = _joined(train, config)
    if not data.labels.any():
        raise NothingToLearn(
            "no labelled relation joins two objects that the segmenter finds and the vocabulary "
            "allows as a pair. Train the segmenter on this footage first"
        )
    torch.manual_seed(seed)
    network = RelationPredictor(config)
    own = network.state_dict()
    kept = {k: v for k, v in (weights or {}).items() if k in own and v.shape == own[k].shape}
    network.load_state_dict(kept, strict=False)
    fit(
        network,
        network.loss,
        _Batches(data, method, seed),
        Schedule(method.steps, batch_size=1, rate=method.rate, seed=seed),
        hardware=hardware,
        collate=itemgetter(0),
        work=work,
        identity=(
            method,
            config,
            data.labels.sum(0),
            [e.truth.name for e in train],
            [float(v.sum()) for v in kept.values()],
        ),
        label="Relations",
    )
    known = data.labels.sum(0) > 0
    if method.tuned:
        simulated = all(e.truth.provenance.get("relations") == "simulator" for e in train)
        motions = (
            vocabulary.ids("predicate", MOTIONS) if simulated and method.input == "motion" else []
        )
        chosen = _tune(network, _joined(validation, config), motions) if validation else {}
        if any(index not in chosen for index in np.flatnonzero(known)):
            chosen = _tune(network, data, motions) | chosen
        thresholds, speeds = zip(
            *(chosen[i] if known[i] else (NEVER, 0.0) for i in range(len(known))), strict=True
        )
        companions = tuple(
            tuple(np.flatnonzero(data.labels[own].any(0)).tolist()) for own in data.labels.T
        )
        config = msgspec.structs.replace(
            config, thresholds=thresholds, least_speeds=speeds, companions=companions
        )
    return Fitted(network, config, (np.flatnonzero(~known) + 1).tolist())


def predictions(head: RelationHead, examples: Sequence[Example]) -> list[SceneGraphs]:
    return [example.predicted(head.of_nodes(example.seen, example.queries)) for example in examples]


def score_head(head: RelationHead, examples: Sequence[Example], protocol: str = "strict") -> Scores:
    return score_relations([e.truth for e in examples], predictions(head, examples), protocol)
