"""The `fast` segmenter: DINOv2's first blocks, one query per class, and a light pixel branch.

The queries join the patches in the encoder's last blocks, as in EoMT (Kerssies et al., 2025).
Where an instrument lies is decided finely, as one more layer beside the anatomy; which instrument
it is, coarsely, so that a whole shaft can be named at once.
"""

from typing import Any, NamedTuple

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from catsg.models.dinov2 import PATCH, Dinov2

QUERY_BLOCKS = 2
FINE, COARSE = 32, 64


class FastSegmenterConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    anatomy: int
    instruments: int
    size: tuple[int, int] = (288, 512)
    grid: tuple[int, int] = (13, 23)
    width: int = 384
    depth: int = 8
    frozen_blocks: int = 3


class Logits(NamedTuple):
    layers: Tensor
    """(batch, anatomy + 1, height / 2, width / 2); the last layer is any instrument."""
    names: Tensor
    """(batch, instruments, height / 8, width / 8)"""
    presence: Tensor
    """(batch, objects)"""
    queries: Tensor
    """(batch, objects, width)"""


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _resize(features: Tensor, size: Any) -> Tensor:
    return F.interpolate(features, tuple(size), mode="bilinear")


class FastSegmenter(nn.Module):
    def __init__(self, config: FastSegmenterConfig) -> None:
        super().__init__()
        self.config = config
        width, objects = config.width, config.anatomy + config.instruments
        self.encoder = Dinov2(config.grid, width, config.depth).requires_grad_(False)
        self.encoder.blocks[config.frozen_blocks :].requires_grad_(True)
        self.queries = nn.Parameter(0.2 * torch.randn(1, objects, width))
        self.norm, self.middle_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.from_patches = nn.Linear(2 * width, 4 * COARSE)
        self.from_queries = nn.Linear(width, COARSE)
        self.presence = nn.Parameter(torch.zeros(objects, width))
        self.stem = nn.Sequential(_convolution(3, FINE, 6, 4), _convolution(FINE, FINE))
        self.down = _convolution(FINE, COARSE, 3, 2)
        self.fuse = _convolution(COARSE, COARSE)
        self.up = nn.Conv2d(COARSE, FINE, 1)
        self.refine = _convolution(FINE, FINE)
        self.layers = nn.Conv2d(FINE, config.anatomy + 1, 1)
        self.edges = nn.Conv2d(FINE, 4, 1)
        self.names = nn.Conv2d(COARSE, config.instruments, 1)

    @staticmethod
    def balance(pictures: Tensor) -> Tensor:
        """(batch, 3, height, width) bytes to floats that no longer depend on lamp or exposure."""
        values = pictures.float()
        level = values[..., ::8, ::8].square().mean((2, 3), keepdim=True).sqrt()
        return values * (2.2 / (level + 2)) - 2

    def embed(self, balanced: Tensor) -> Tensor:
        small = _resize(balanced, [PATCH * side for side in self.config.grid])
        return self.encoder.embed(small.permute(0, 2, 3, 1))

    def frozen_tokens(self, balanced: Tensor) -> Tensor:
        """The part that training never changes, and so can cache."""
        tokens = self.embed(balanced)
        for block in self.encoder.blocks[: self._cached_blocks]:
            tokens = block(tokens)
        return tokens

    @property
    def _cached_blocks(self) -> int:
        return min(self.config.frozen_blocks, self.config.depth - QUERY_BLOCKS)

    def logits(self, balanced: Tensor, tokens: Tensor) -> Logits:
        objects = self.queries.shape[1]
        for block in self.encoder.blocks[self._cached_blocks : -QUERY_BLOCKS]:
            tokens = block(tokens)
        middle = tokens
        tokens = torch.cat([self.queries.expand(tokens.shape[0], -1, -1), tokens], 1)
        for block in self.encoder.blocks[-QUERY_BLOCKS:]:
            tokens = block(tokens)
        return self.decode(
            balanced, tokens[:, :objects], self.describe(middle, tokens[:, objects:])
        )

    def describe(self, middle: Tensor, last: Tensor) -> Tensor:
        """What the pixel branch gets of each token, from before and after the queries join."""
        return self.from_patches(torch.cat([self.middle_norm(middle), self.norm(last)], -1))

    def decode(self, balanced: Tensor, queries: Tensor, described: Tensor) -> Logits:
        anatomy, queries = self.config.anatomy, self.norm(queries)
        patches = F.pixel_shuffle(
            described[:, 1:].transpose(1, 2).unflatten(2, self.config.grid), 2
        )
        fine = self.stem(balanced)
        coarse = self.down(fine)
        coarse = coarse + _resize(patches, coarse.shape[2:])
        coarse = coarse + self.fuse(coarse)
        by_query = (self.from_queries(queries) / COARSE) @ coarse.flatten(2)
        by_query = by_query.unflatten(2, coarse.shape[2:])
        fine = self.refine(fine + _resize(self.up(coarse), fine.shape[2:]))

        edges = F.pixel_shuffle(self.edges(fine), 2)
        prior = F.pad(by_query[:, :anatomy], (0, 0, 0, 0, 0, 1))
        layers = _resize(self.layers(fine) + _resize(prior, fine.shape[2:]), edges.shape[2:])
        layers = torch.cat([layers[:, :anatomy], layers[:, anatomy:] + edges], 1)
        presence = (queries * self.presence).sum(-1) - 2
        return Logits(layers, self.names(coarse) + by_query[:, anatomy:], presence, queries)

    def forward(self, pictures: Tensor) -> Logits:
        balanced = self.balance(pictures)
        return self.logits(balanced, self.frozen_tokens(balanced))

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        """Pretrained blocks learn slowly, and the more so the earlier they stand."""
        groups = [
            {"params": list(block.parameters()), "lr": rate * 0.04 * 0.85**distance}
            for distance, block in enumerate(self.encoder.blocks[self.config.frozen_blocks :][::-1])
        ]
        head = [p for name, p in self.named_parameters() if not name.startswith("encoder.")]
        return [*groups, {"params": head, "lr": rate}]
