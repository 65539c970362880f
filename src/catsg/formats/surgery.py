"""A data set and its surgeries, whichever layout they came from."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from catsg.graph.outlines import Mask
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.vocabulary import Vocabulary

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


def identity_of(name: str) -> str:
    """The surgery behind a name: CaDIS's Video01 to Video24 are CATARACTS's train01 to train24."""
    match = re.fullmatch(r"Video(0[1-9]|1\d|2[0-4])", name)
    return f"train{match[1]}" if match else name


@dataclass(frozen=True, eq=False, kw_only=True)
class Surgery:
    name: str
    path: Path
    """The file or folder that holds its labels."""
    read: Callable[[], SceneGraphs] = field(repr=False)
    identity: str = ""
    """The same in every data set that has this surgery."""
    split: Split | None = None
    fold: int | None = None
    video: Path | None = None
    more_videos: tuple[Path, ...] = ()
    """The files that continue `video`, if the recorder cut it up."""
    stills: dict[int, Path] = field(default_factory=dict, repr=False)
    masks: Mapping[int, Mask] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "identity", self.identity or identity_of(self.name))

    @property
    def videos(self) -> list[Path]:
        return [self.video, *self.more_videos] if self.video else []

    @cached_property
    def _graphs(self) -> SceneGraphs:
        return self.read().replace(name=self.name)

    def graphs(self) -> SceneGraphs:
        """The labels, read once. `provenance` lacks every aspect that nobody labelled."""
        return self._graphs


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    vocabulary: Vocabulary = field(repr=False)
    surgeries: list[Surgery] = field(repr=False)
    is_release: bool = False

    def split(self, name: str) -> list[Surgery]:
        return [surgery for surgery in self.surgeries if surgery.split == name]


def files_in(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """A folder's files of these kinds, without the hidden ones that macOS and editors leave."""
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in found if path.suffix.lower() in suffixes and path.name[0] != "."]


def folders_in(folder: Path) -> list[Path]:
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in found if path.is_dir() and not path.name.startswith((".", "__"))]
