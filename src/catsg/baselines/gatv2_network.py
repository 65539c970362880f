"""Three GATv2 layers (Brody et al., 2022) over a window of scene graphs, and one answer for it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import GATv2Conv
from torch_geometric.utils import scatter

LAYERS = 3
_MEMORIES = (1e-3, 0.05, 0.25, 1e3)
"""Over what share of the window each average fades: from the newest frame alone to all alike."""


class GATv2Network(nn.Module):
    """From a batch of `Windows` to (windows, classes) logits.

    A plain mean over the window would drown the frame that is asked about, so the nodes are pooled
    by their maximum and by averages that forget at several speeds.
    """

    centre: Tensor
    spread: Tensor
    fading: Tensor

    def __init__(
        self,
        node_width: int,
        edge_width: int,
        classes: int,
        *,
        window: int,
        width: int,
        heads: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(node_width))
        self.register_buffer("spread", torch.ones(node_width))
        ages = torch.arange(window)[:, None] / window
        self.register_buffer("fading", (-ages / torch.tensor(_MEMORIES)).softmax(0))
        self.embed = nn.Linear(node_width, width)
        nn.init.normal_(self.embed.weight, std=0.5)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(LAYERS))
        # The residual connection does what self-loops would, for a third fewer edges.
        self.layers = nn.ModuleList(
            GATv2Conv(width, width // heads, heads, add_self_loops=False, edge_dim=edge_width)
            for _ in range(LAYERS)
        )
        self.node_head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU())
        pooled = (len(_MEMORIES) + 1) * width
        self.head = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(pooled, 4 * width),
            nn.GELU(),
            nn.Linear(4 * width, classes),
        )
        self.embed_relations = nn.Linear(2 * (edge_width - 1), width, bias=False)

    def _relations(self, batch: Any) -> Tensor:
        """How many relations of each kind leave and reach each node.

        GATv2 uses an edge's kind only to weigh it against the node's other edges, so the predicate
        of a lone edge would be lost.
        """
        kinds, count = batch.edge_attr[:, :-1], len(batch.x)
        return torch.cat([scatter(kinds, ends, dim_size=count) for ends in batch.edge_index], 1)

    def forward(self, batch: Any) -> Tensor:
        nodes = self.embed((batch.x - self.centre) / self.spread)
        nodes = nodes + self.embed_relations(self._relations(batch))
        for norm, layer in zip(self.norms, self.layers, strict=True):
            nodes = nodes + F.elu(layer(norm(nodes), batch.edge_index, batch.edge_attr))
        nodes = self.node_head(nodes)
        count, window = len(batch.y), len(self.fading)
        frames = scatter(nodes, batch.batch * window + batch.offset, dim_size=count * window)
        frames = frames.view(count, window, -1)
        averages = (self.fading.T @ frames).flatten(1)
        return self.head(torch.cat([averages, frames.max(1).values], 1))
