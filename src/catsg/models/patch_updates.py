"""The `fast` segmenter as it is exported: the encoder works on chosen patches only.

Every other patch answers with the keys and values that it had when it was last encoded, after
Eventful Transformers (Dutson et al., 2023). With all patches chosen, this is `FastSegmenter`.
"""

import torch
from torch import Tensor, nn

from catsg.models.dinov2 import Block
from catsg.models.fast_segmenter import QUERY_BLOCKS, FastSegmenter


class PatchUpdates(nn.Module):
    def __init__(self, network: FastSegmenter) -> None:
        super().__init__()
        self.network = network

    def example(self) -> dict[str, Tensor]:
        config = self.network.config
        tokens = 1 + config.grid[0] * config.grid[1]
        widths = [2 * config.width] * config.depth + [self.network.from_patches.out_features]
        return {
            "picture": torch.zeros(1, 3, *config.size, dtype=torch.uint8),
            "chosen": torch.arange(tokens - 1),
            **{f"memory{n}": torch.zeros(tokens, width) for n, width in enumerate(widths)},
        }

    def forward(self, picture: Tensor, chosen: Tensor, *memories: Tensor) -> tuple[Tensor, ...]:
        """Gives `Logits`, the layers as bytes and the rest as probabilities, then the new memories.

        `chosen` counts tokens: 0 is the encoder's summary token, and the patches follow by rows.
        """
        network = self.network
        balanced = network.balance(picture)
        middle = tokens = network.embed(balanced).index_select(1, chosen)
        blocks, objects, kept = network.encoder.blocks, network.queries.shape[1], []
        for index, block in enumerate(blocks):
            assert isinstance(block, Block)
            queries = objects if index >= len(blocks) - QUERY_BLOCKS else 0
            if index == len(blocks) - QUERY_BLOCKS:
                middle, tokens = tokens, torch.cat([network.queries, tokens], 1)
            asking, offered = block.ask(tokens)
            kept.append(memories[index].index_put((chosen,), offered[0, queries:]))
            offered = torch.cat([offered[0, :queries], kept[-1]]) if queries else kept[-1]
            tokens = block.answer(tokens, asking, offered[None])
        kept.append(
            memories[-1].index_put((chosen,), network.describe(middle, tokens[:, objects:])[0])
        )
        layers, names, presence, embeddings = network.decode(
            balanced, tokens[:, :objects], kept[-1][None]
        )
        as_bytes = (
            (255.5 + 12 * (layers - layers.amax(1, keepdim=True))).clamp(min=0).to(torch.uint8)
        )
        return (
            as_bytes,
            names.permute(0, 2, 3, 1).softmax(-1),
            presence.sigmoid(),
            embeddings,
            *kept,
        )
