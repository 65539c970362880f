"""Video Swin Transformer (Liu et al., 2022) as VALOR runs it, on torchvision's blocks."""

import msgspec
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.video import SwinTransformer3d


class SwinSize(msgspec.Struct, frozen=True):
    width: int
    depths: tuple[int, int, int, int]
    head_width: int = 32
    window: tuple[int, int, int] = (8, 7, 7)
    stochastic_depth: float = 0.1

    @property
    def widths(self) -> list[int]:
        return [self.width * 2**stage for stage in range(4)]


SWIN_T = SwinSize(96, (2, 2, 6, 2))
SWIN_S = SwinSize(96, (2, 2, 18, 2))
SWIN_B = SwinSize(128, (2, 2, 18, 2))


class VideoSwin(nn.Module):
    """Its state has torchvision's keys, less the classifier's.

    With `temporal_stride` 1 there is a slice of features for each frame, which sees that frame and
    the next; after the last comes a frame of zeros. With 2 it computes what torchvision does.
    """

    def __init__(self, size: SwinSize, temporal_stride: int = 1) -> None:
        super().__init__()
        whole = SwinTransformer3d(
            patch_size=[2, 4, 4],
            embed_dim=size.width,
            depths=list(size.depths),
            num_heads=[width // size.head_width for width in size.widths],
            window_size=list(size.window),
            stochastic_depth_prob=size.stochastic_depth,
        )
        self.patch_embed, self.features, self.norm = whole.patch_embed, whole.features, whole.norm
        self.patch_embed.proj.stride = (temporal_stride, 4, 4)
        self.appended = 2 - temporal_stride

    def forward(self, clips: Tensor) -> list[Tensor]:
        """(batch, 3, frames, height, width) to (batch, slices, rows, columns, width) per stage."""
        patches = self.patch_embed.proj(F.pad(clips, (0, 0, 0, 0, 0, self.appended)))
        tokens = self.patch_embed.norm(patches.permute(0, 2, 3, 4, 1))
        # Stages and patch mergings alternate.
        outputs = [tokens := layer(tokens) for layer in self.features]
        return [*outputs[:-1:2], self.norm(tokens)]
