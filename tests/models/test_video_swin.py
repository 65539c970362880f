import argparse

import pytest
import safetensors.torch
import torch
from torchvision.models.video import SwinTransformer3d

from catsg import CatsgError
from catsg.models.swin_checkpoint import SwinCheckpoint
from catsg.models.video_swin import SWIN_B, SWIN_S, SWIN_T, SwinSize, VideoSwin

SIZE = SwinSize(8, (2, 2, 2, 2), head_width=8, window=(8, 3, 3))


@pytest.fixture(scope="module")
def reference():
    torch.manual_seed(0)
    network = SwinTransformer3d([2, 4, 4], 8, [2, 2, 2, 2], [1, 2, 4, 8], [8, 3, 3]).eval()
    for weights in network.parameters():
        weights.data += 0.1 * torch.randn_like(weights)
    return network


def valor_keys(network):
    """The same weights under the names of the original Video Swin, as VALOR saves them."""
    modules = {"patch_embed": network.patch_embed, "norm": network.norm}
    for stage in range(4):
        for number, block in enumerate(network.features[2 * stage]):
            parts = {"norm1": block.norm1, "norm2": block.norm2, "attn": block.attn}
            parts |= {"mlp.fc1": block.mlp[0], "mlp.fc2": block.mlp[3]}
            modules |= {f"layers.{stage}.blocks.{number}.{n}": m for n, m in parts.items()}
        if stage < 3:
            modules[f"layers.{stage}.downsample"] = network.features[2 * stage + 1]
    return {
        f"module.video_encoder.{name}.{key}": value
        for name, module in modules.items()
        for key, value in module.state_dict().items()
    }


def loaded(path, temporal_stride=2):
    backbone = VideoSwin(SIZE, temporal_stride).eval()
    return backbone, SwinCheckpoint(path).load_into(backbone)


@pytest.mark.parametrize("layout", ["torchvision", "safetensors", "valor", "nested"])
def test_with_torchvisions_weights_and_stride_it_gives_torchvisions_features(
    reference, tmp_path, layout
):
    path, unplaced = tmp_path / "swin.pth", ["head.bias", "head.weight"]
    if layout == "safetensors":
        safetensors.torch.save_file(reference.state_dict(), path := tmp_path / "swin.safetensors")
    elif layout == "valor":
        unplaced = ["module.txt_encoder.weight"]
        torch.save(valor_keys(reference) | {unplaced[0]: torch.zeros(1)}, path)
    elif layout == "nested":
        unplaced = []
        torch.save({"epoch": 3, "state_dict": valor_keys(reference)}, path)
    else:
        torch.save(reference.state_dict(), path)
    backbone, left = loaded(path)
    assert sorted(left) == unplaced

    clips = torch.randn(1, 3, 8, 40, 56)
    patches = reference.patch_embed(clips)
    expected = [reference.features[: 2 * stage + 1](patches) for stage in range(4)]
    expected[-1] = reference.norm(expected[-1])
    torch.testing.assert_close(backbone(clips), expected, rtol=0, atol=0)


def test_stride_one_pairs_each_frame_with_the_next_and_the_last_with_zeros(reference, tmp_path):
    torch.save(reference.state_dict(), tmp_path / "swin.pth")
    clips = torch.randn(1, 3, 8, 32, 32)
    following = torch.cat([clips[:, :, 1:], torch.zeros(1, 3, 1, 32, 32)], 2)
    pairs = torch.stack([clips, following], 3).flatten(2, 3)
    features = loaded(tmp_path / "swin.pth", 1)[0](clips)
    assert [stage.shape[1] for stage in features] == [8] * 4
    expected = reference.norm(reference.features(reference.patch_embed(pairs)))
    torch.testing.assert_close(features[-1], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features.2.1.norm1.bias": None}, r"Missing: features\.2\.1\.norm1\.bias\.$"),
        ({"norm.weight": torch.zeros(3)}, r"norm\.weight is \(3,\), not \(64,\)"),
        ({"features.0.2.norm1.bias": torch.zeros(8)}, r"Left over .*features\.0\.2\.norm1\.bias"),
        ({"patch_embed.proj.weight": torch.zeros(8, 3, 4, 4)}, "holds 0 Video Swin backbones"),
        ({"arguments": argparse.Namespace()}, "holds Python objects"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_naming_the_keys(
    reference, tmp_path, change, message
):
    state = {key: v for key, v in (reference.state_dict() | change).items() if v is not None}
    torch.save(state, tmp_path / "swin.pth")
    with pytest.raises(CatsgError, match=rf"swin\.pth: .*{message}"):
        loaded(tmp_path / "swin.pth")


@pytest.mark.parametrize("name", ["swin.pth", "swin.safetensors"])
@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"hello", b"PK\x03\x04 cut off"])
def test_a_file_that_is_no_checkpoint_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CatsgError, match="not a checkpoint"):
        SwinCheckpoint(tmp_path / name)


@pytest.mark.parametrize(
    ("width", "blocks", "size"), [(96, 6, SWIN_T), (96, 18, SWIN_S), (128, 18, SWIN_B)]
)
def test_the_published_size_is_read_off_the_checkpoint(tmp_path, width, blocks, size):
    state = {f"layers.2.blocks.{block}.norm1.bias": torch.zeros(1) for block in range(blocks)}
    torch.save(state | {"patch_embed.proj.weight": torch.zeros(width, 3, 2, 4, 4)}, tmp_path / "s")
    assert SwinCheckpoint(tmp_path / "s").size == size
