"""Other projects' Video Swin checkpoints, in torchvision's or VALOR's key layout."""

import pickle
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from catsg.errors import CatsgError
from catsg.models.video_swin import SWIN_B, SWIN_S, SWIN_T, SwinSize, VideoSwin

_FIRST = "patch_embed.proj.weight"
_COMPUTED = ("relative_position_index", "attn_mask")


def _tensors(content: Any, prefix: str = "") -> dict[str, Tensor]:
    """Flatten, since trainers nest the weights under such names as `state_dict` or `model`."""
    if isinstance(content, Tensor):
        return {prefix.removesuffix("."): content}
    items = content.items() if isinstance(content, Mapping) else ()
    return {
        key: v for name, inner in items for key, v in _tensors(inner, f"{prefix}{name}.").items()
    }


def _read(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise CatsgError(f"{path}: no such file")
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return _tensors(torch.load(path, map_location="cpu", weights_only=True))
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, LookupError) as error:
        raise CatsgError(
            f"{path}: not a checkpoint of plain tensors. It is damaged, or it holds Python "
            "objects, which are never loaded because that could run code"
        ) from error


def _torchvision_key(key: str) -> str:
    key = re.sub(r"^layers\.(\d)\.blocks", lambda m: f"features.{2 * int(m[1])}", key)
    key = re.sub(r"^layers\.(\d)\.downsample", lambda m: f"features.{2 * int(m[1]) + 1}", key)
    return key.replace("mlp.fc1", "mlp.0").replace("mlp.fc2", "mlp.3")


def _some(items: Iterable[str], limit: int = 8) -> str:
    listed = list(items)
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more


class SwinCheckpoint:
    def __init__(self, path: Path) -> None:
        self.path, self.tensors = path, _read(path)
        prefixes = [
            key.removesuffix(_FIRST)
            for key, value in self.tensors.items()
            if key.endswith(_FIRST) and value.ndim == 5
        ]
        if len(prefixes) != 1:
            raise CatsgError(
                f"{path}: it holds {len(prefixes)} Video Swin backbones, where one is needed "
                f"(a key that ends in {_FIRST}, with five dimensions). "
                f"Its keys: {_some(self.tensors)}"
            )
        self.keys = {
            _torchvision_key(key.removeprefix(prefixes[0])): key
            for key in self.tensors
            if key.startswith(prefixes[0])
        }
        """Our name for each of the backbone's tensors, to the file's."""

    @property
    def size(self) -> SwinSize:
        """The published size that it is nearest to."""
        if len(self.tensors[self.keys[_FIRST]]) == SWIN_B.width:
            return SWIN_B
        return SWIN_S if any(key.startswith("features.4.6.") for key in self.keys) else SWIN_T

    def load_into(self, backbone: VideoSwin) -> list[str]:
        """Set all of the backbone's weights, and return the file's keys that have no place."""
        wanted = dict(backbone.named_parameters())
        found = {ours: self.tensors[key] for ours, key in self.keys.items() if ours in wanted}
        faults = {
            "Missing": [key for key in wanted if key not in found],
            "Of another shape": [
                f"{self.keys[key]} is {tuple(value.shape)}, not {tuple(wanted[key].shape)}"
                for key, value in found.items()
                if value.shape != wanted[key].shape
            ],
            "Left over inside the stages": [
                key
                for ours, key in self.keys.items()
                if ours.startswith("features.")
                and ours not in wanted
                and not ours.endswith(_COMPUTED)
            ],
        }
        if any(faults.values()):
            listed = " ".join(f"{kind}: {_some(keys)}." for kind, keys in faults.items() if keys)
            raise CatsgError(f"{self.path}: the checkpoint does not fit the backbone. {listed}")
        backbone.load_state_dict(found, strict=False)
        placed = {self.keys[ours] for ours in found}
        return [key for key in self.tensors if key not in placed and not key.endswith(_COMPUTED)]


def describe_keys(keys: list[str]) -> str:
    """A few keys in full; many, such as VALOR's text and audio encoders, by their modules."""
    if len(keys) <= 8:
        return ", ".join(keys)
    modules = Counter(key.removeprefix("module.").partition(".")[0] for key in keys)
    return ", ".join(f"{module} ({count})" for module, count in modules.items())
