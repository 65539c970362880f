"""The first blocks of DINOv2 (Oquab et al., 2023), on a fixed grid of patches."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

PATCH = 14
HEAD_WIDTH = 64


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, tokens, width) to the same."""
        asking, offered = self.ask(tokens)
        return self.answer(tokens, asking, offered)

    def ask(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Each token's attention query, and its key and value side by side."""
        width = tokens.shape[-1]
        asking, offered = self.qkv(self.norm1(tokens)).split([width, 2 * width], -1)
        return asking, offered

    def answer(self, tokens: Tensor, asking: Tensor, offered: Tensor) -> Tensor:
        """`offered` may come from more tokens than those that ask."""
        parts = asking, *offered.chunk(2, -1)
        query, key, value = (part.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.scale1 * self.project(mixed.transpose(1, 2).flatten(2))
        return tokens + self.scale2 * self.fc2(F.gelu(self.fc1(self.norm2(tokens))))


class Dinov2(nn.Module):
    def __init__(self, grid: tuple[int, int], width: int, depth: int) -> None:
        super().__init__()
        self.grid = grid
        self.patches = nn.Linear(3 * PATCH * PATCH, width)
        self.summary = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(0.02 * torch.randn(1, grid[0] * grid[1], width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))

    def embed(self, pictures: Tensor) -> Tensor:
        """(batch, rows * 14, columns * 14, 3) to (batch, 1 + rows * columns, width)."""
        rows, columns = self.grid
        cut = pictures.reshape(-1, rows, PATCH, columns, PATCH * 3).transpose(2, 3)
        tokens = self.patches(cut.reshape(-1, rows * columns, 3 * PATCH * PATCH)) + self.positions
        return torch.cat([self.summary.expand(tokens.shape[0], -1, -1), tokens], 1)

    def load_pretrained(self, name: str) -> None:
        """Take the weights of a transformers DINOv2 checkpoint, downloaded by name."""
        source = load_file(hf_hub_download(name, "model.safetensors"))
        positions = source["embeddings.position_embeddings"]
        side = round((positions.shape[1] - 1) ** 0.5)
        square = positions[:, 1:].transpose(1, 2).unflatten(2, (side, side))
        resized = F.interpolate(square, self.grid, mode="bicubic")
        patches = "embeddings.patch_embeddings.projection"
        state = {
            "patches.weight": source[f"{patches}.weight"].permute(0, 2, 3, 1).flatten(1),
            "patches.bias": source[f"{patches}.bias"],
            "summary": source["embeddings.cls_token"] + positions[:, :1],
            "positions": resized.flatten(2).transpose(1, 2),
        }
        names = {"norm1": "norm1", "norm2": "norm2", "project": "attention.output.dense"}
        names |= {"fc1": "mlp.fc1", "fc2": "mlp.fc2"}
        for index in range(len(self.blocks)):
            ours, theirs = f"blocks.{index}", f"encoder.layer.{index}"
            for kind in ("weight", "bias"):
                for our_name, their_name in names.items():
                    state[f"{ours}.{our_name}.{kind}"] = source[f"{theirs}.{their_name}.{kind}"]
                parts = [f"attention.attention.{part}" for part in ("query", "key", "value")]
                state[f"{ours}.qkv.{kind}"] = torch.cat(
                    [source[f"{theirs}.{part}.{kind}"] for part in parts]
                )
            for half in (1, 2):
                state[f"{ours}.scale{half}"] = source[f"{theirs}.layer_scale{half}.lambda1"]
        self.load_state_dict(state)
