"""CatSGG's relation predictor (Holm et al., 2025, equation 1), for any segmenter's queries.

    e = sigmoid(existence(pair));  c = sigmoid(classification(pair))

In CatSGG and CatSGG+ a pair is [q_i; q_j], and the widths are OpenPVSG's. The `fast` head encodes
the pair's geometry first, and its heads are narrow.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from catsg.inference.pair_proposals import GEOMETRY_WIDTH
from catsg.inference.relation_head import RelationConfig

WIDTH = 128
NAME_DROPOUT = 0.2
"""Teaches the head what to say of an instrument that its training data lacks."""
QUERY_DROPOUT = 0.3


def _layers(*widths: int) -> nn.Sequential:
    layers = [layer for sides in pairwise(widths) for layer in (nn.Linear(*sides), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class MotionEncoder(nn.Module):
    def __init__(self, config: RelationConfig) -> None:
        super().__init__()
        self.anatomy = config.objects - config.instruments
        self.geometry = nn.Linear(GEOMETRY_WIDTH, WIDTH)
        # From zero, so that a name that is never seen, or queries that are new, change nothing.
        self.names = nn.Parameter(torch.zeros(2, config.objects, WIDTH))
        if config.query_width:
            self.narrow, self.queries = nn.Linear(config.query_width, 32), nn.Linear(64, WIDTH)
            for parameter in self.queries.parameters():
                nn.init.zeros_(parameter)
        self.mix = nn.Linear(WIDTH, WIDTH)

    def forward(self, names: Tensor, geometry: Tensor, queries: Tensor | None) -> Tensor:
        named = [F.embedding(names[:, end], self.names[end]) for end in (0, 1)]
        if self.training:
            kept = (names < self.anatomy) | (torch.rand_like(names.float()) > NAME_DROPOUT)
            named = [values * kept[:, end, None] for end, values in enumerate(named)]
        pair = self.geometry(geometry) + named[0] + named[1]
        if queries is not None:
            narrow = self.narrow(F.layer_norm(queries, queries.shape[2:])).flatten(1)
            pair = pair + self.queries(F.dropout(narrow, QUERY_DROPOUT, self.training))
        return self.mix(pair.relu()).relu()


class RelationPredictor(nn.Module):
    def __init__(self, config: RelationConfig) -> None:
        super().__init__()
        self.encoder = MotionEncoder(config) if config.input == "motion" else None
        if self.encoder:
            self.existence = _layers(WIDTH, 64, 1)
            self.classification = _layers(WIDTH, 64, 64, config.predicates)
        else:
            self.existence = _layers(2 * config.query_width, 1024, 1)
            self.classification = _layers(2 * config.query_width, 256, 128, config.predicates)

    def _pair(
        self, names: Tensor | None, geometry: Tensor | None, queries: Tensor | None
    ) -> Tensor:
        if self.encoder:
            return self.encoder(names, geometry, queries)
        assert queries is not None
        return queries.flatten(1)

    def forward(
        self,
        names: Tensor | None = None,
        geometry: Tensor | None = None,
        queries: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """From (P, 2), (P, geometry) and (P, 2, width) to e (P, 1) and c (P, predicates)."""
        pair = self._pair(names, geometry, queries)
        return self.existence(pair).sigmoid(), self.classification(pair).sigmoid()

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        """Binary cross-entropy of both heads; the second learns from pairs that have a relation."""
        pair = self._pair(batch.get("names"), batch.get("geometry"), batch.get("queries"))
        labels = batch["labels"]
        related = labels.any(1)
        exists = F.binary_cross_entropy_with_logits(self.existence(pair)[:, 0], related.float())
        kinds = F.binary_cross_entropy_with_logits(
            self.classification(pair[related]),
            labels[related].float(),
            weight=batch["looked_for"][related].float(),
            reduction="sum",
        )
        return exists + kinds / len(labels)
