"""CatSGG's segmenter: Mask2Former (Cheng et al., 2022) on the last slice of a Video Swin."""

from typing import Any, NamedTuple

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.models.mask2former import modeling_mask2former as m2f

from catsg.models.video_swin import SWIN_T, SwinSize, VideoSwin

CLIP_FRAMES = 8
BACKBONE_RATE = 0.1


class PaperSegmenterConfig(msgspec.Struct, frozen=True):
    """The defaults are Mask2Former's published ones."""

    objects: int
    size: tuple[int, int] = (288, 512)
    backbone: SwinSize = SWIN_T
    queries: int = 100
    width: int = 256
    heads: int = 8
    encoder_layers: int = 6
    decoder_layers: int = 9
    points: int = 12_544

    @classmethod
    def tiny(cls, objects: int) -> "PaperSegmenterConfig":
        return cls(
            objects,
            size=(64, 112),
            backbone=SwinSize(16, (1, 1, 1, 1), 16, (8, 2, 2), stochastic_depth=0.0),
            queries=16,
            width=64,
            heads=2,
            encoder_layers=1,
            decoder_layers=2,
            points=2048,
        )


class Prediction(NamedTuple):
    """What one layer of the decoder gives."""

    queries: Tensor
    """(batch, queries, width)"""
    classes: Tensor
    """(batch, queries, objects + 1) logits; the last is "no object"."""
    masks: Tensor
    """(batch, queries, height / 4, width / 4) logits."""


class _Mask2FormerHead(m2f.Mask2FormerPreTrainedModel):
    """transformers' Mask2Former without a backbone. The base class initialises it."""

    def __init__(self, config: Any, widths: list[int]) -> None:
        super().__init__(config)
        self.pixels = m2f.Mask2FormerPixelDecoder(config, widths)
        self.decoder = m2f.Mask2FormerTransformerModule(config.feature_size, config)
        self.classes = nn.Linear(config.hidden_dim, config.num_labels + 1)
        self.criterion = m2f.Mask2FormerLoss(config, {})
        self.post_init()

    def forward(self, features: list[Tensor]) -> list[Prediction]:
        pixels = self.pixels(features)
        decoded = self.decoder(pixels.multi_scale_features, pixels.mask_features)
        queries = [state.transpose(0, 1) for state in decoded.intermediate_hidden_states]
        layers = zip(queries, decoded.masks_queries_logits, strict=True)
        return [Prediction(state, self.classes(state), masks) for state, masks in layers]


class PaperSegmenter(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, config: PaperSegmenterConfig) -> None:
        super().__init__()
        self.config = config
        widths = config.backbone.widths
        self.backbone = VideoSwin(config.backbone)
        # Mask2Former normalises each stage; the backbone has a norm for its last only.
        self.norms = nn.ModuleList([*map(nn.LayerNorm, widths[:-1]), nn.Identity()])
        head = m2f.Mask2FormerConfig(
            num_labels=config.objects,
            num_queries=config.queries,
            feature_size=config.width,
            mask_feature_size=config.width,
            hidden_dim=config.width,
            encoder_feedforward_dim=4 * config.width,
            dim_feedforward=8 * config.width,
            num_attention_heads=config.heads,
            encoder_layers=config.encoder_layers,
            decoder_layers=config.decoder_layers + 1,
            train_num_points=config.points,
        )
        self.head = _Mask2FormerHead(head, widths)
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]), False)
        self.register_buffer("deviation", 255 * torch.tensor([0.229, 0.224, 0.225]), False)

    def forward(self, clips: Tensor) -> list[Prediction]:
        """(batch, frames, height, width, 3) bytes to each layer's prediction for the last frame."""
        stages = self.backbone(((clips - self.mean) / self.deviation).permute(0, 4, 1, 2, 3))
        last = zip(self.norms, stages, strict=True)
        return self.head([norm(stage[:, -1]).permute(0, 3, 1, 2) for norm, stage in last])

    def loss(self, clips: Tensor, masks: Tensor) -> Tensor:
        """Hungarian loss, summed over the layers. `masks`: (batch, height, width) object ids."""
        labels = [ids[ids < self.config.objects].long() for ids in map(torch.unique, masks)]
        pairs = zip(masks, labels, strict=True)
        targets = [(mask == ids[:, None, None]).float() for mask, ids in pairs]
        weights = self.head.config
        layers, total = self(clips), torch.zeros((), device=masks.device)
        with torch.autocast(masks.device.type, enabled=False):
            for layer in layers:
                terms = self.head.criterion(
                    layer.masks.float(), layer.classes.float(), targets, labels
                )
                total = total + (
                    weights.class_weight * terms["loss_cross_entropy"]
                    + weights.mask_weight * terms["loss_mask"]
                    + weights.dice_weight * terms["loss_dice"]
                )
        return total

    def segment(self, clip: Tensor, known: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One clip's mask and, for each object, its probability in the query that is surest of it,
        and that query. Only objects that are `known` get pixels."""
        queries, classes, masks = (output[0].float() for output in self(clip[None])[-1])
        chances = classes.softmax(-1)[:, :-1] * known
        enlarged = F.interpolate(masks[None], self.config.size, mode="bilinear")[0].sigmoid()
        with torch.autocast(clip.device.type, enabled=False):
            mask = torch.einsum("qhw,qc->hwc", enlarged, chances).argmax(-1)
        scores, surest = chances.max(0)
        return mask.byte(), scores, queries[surest]

    def parameter_groups(self, rate: float, pretrained: bool) -> list[dict[str, Any]]:
        """A pretrained backbone learns at a tenth of the rate. Norms and tables do not decay."""
        groups: dict[tuple[bool, bool], list[Tensor]] = {}
        for name, weights in self.named_parameters():
            table = any(word in name for word in ("position_bias", "queries_", "level_embed"))
            slow = pretrained and name.startswith("backbone.")
            groups.setdefault((slow, table or weights.ndim == 1), []).append(weights)
        return [
            {"params": members, "lr": rate * (BACKBONE_RATE if slow else 1)}
            | ({"weight_decay": 0.0} if plain else {})
            for (slow, plain), members in groups.items()
        ]
