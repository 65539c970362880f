"""A model on disk: `manifest.json`, and one folder of ONNX and safetensors files per part."""

import hashlib
import shutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

import msgspec

from catsg.errors import CatsgError, needs_extra
from catsg.files import write_whole
from catsg.graph.scene_graphs import RATE_HZ, Source, Units
from catsg.graph.vocabulary import Vocabulary
from catsg.json_files import read_versioned

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parent.parent / "default_model"
Role = Literal["segmenter", "relations", "steps", "technique"]
FileName = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")]

# A manifest names a kind, never code. Other packages add kinds under the entry point `catsg.parts`.
_LOADERS = {
    "fast-segmenter": "catsg.inference.fast_segmenter:load",
    "fast-relations": "catsg.inference.fast_relations:load",
    "fast-steps": "catsg.inference.fast_steps:load",
    "fast-technique": "catsg.inference.fast_technique:load",
    "paper-segmenter": "catsg.training.paper_segmenter:load",
    "paper-relations": "catsg.training.paper_relations:load",
    "gatv2-steps": "catsg.baselines.gatv2_part:load_steps",
    "gatv2-technique": "catsg.baselines.gatv2_part:load_technique",
}


class Part(msgspec.Struct, frozen=True, kw_only=True):
    kind: str
    source: Source
    config: dict[str, Any]
    """What its loader needs, such as the input size."""
    rate_hz: float = RATE_HZ
    units: Units | None = None
    """Of the positions that it learnt from, if it uses any."""
    trained_on: tuple[str, ...] = ()
    """Identities of the surgeries, those of the model that it started from included."""
    unseen: tuple[str, ...] = ()
    """Objects, predicates or steps without a training example."""
    recipe: dict[str, Any] = {}
    seed: int = 0
    scores: dict[str, float] = {}
    segmenter: str | None = None
    """Digest of the segmenter whose queries it learnt from."""
    files: dict[FileName, str] = {}
    """Name to SHA-256; filled in by `save_part`."""

    @property
    def digest(self) -> str:
        identity = msgspec.json.encode([self.kind, self.config, self.files], order="sorted")
        return hashlib.sha256(identity).hexdigest()[:12]


class Manifest(msgspec.Struct, frozen=True):
    format_version: int
    vocabulary: Vocabulary
    parts: dict[Role, Part]


class Model:
    """A model folder. None and "default" mean the one that ships in the package."""

    def __init__(self, folder: str | PathLike[str] | None = None) -> None:
        self.folder = DEFAULT_MODEL if folder is None or str(folder) == "default" else Path(folder)
        path = self.folder / "manifest.json"
        if not path.is_file():
            raise CatsgError(f"{self.folder}: not a model folder (it has no manifest.json)")
        manifest: Manifest = read_versioned(path, Manifest, FORMAT_VERSION)
        self.vocabulary, self.parts = manifest.vocabulary, manifest.parts
        self._loaded: dict[Role, Any] = {}

    @property
    def name(self) -> str:
        return "default" if self.folder == DEFAULT_MODEL else self.folder.resolve().name

    @property
    def digest(self) -> str:
        digests = "".join(sorted(part.digest for part in self.parts.values()))
        return hashlib.sha256(digests.encode()).hexdigest()[:12]

    def read(self, role: Role, name: str) -> bytes:
        """One of a part's files, checked against the manifest."""
        part = self.parts[role]
        path = self.folder / f"{role}-{part.digest}" / name
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != part.files.get(name):
            raise CatsgError(
                f"{self.folder}: the model is damaged: {role}'s {name} is not as saved"
            )
        return content

    def load(self, role: Role) -> Any:
        """The part, ready to run under its contract; None if the model has no such part."""
        part = self.parts.get(role)
        if part is not None and role not in self._loaded:
            segmenter = self.parts.get("segmenter")
            if part.segmenter and (segmenter is None or segmenter.digest != part.segmenter):
                raise CatsgError(
                    f"{self.folder}: its {role} part learnt from another segmenter's queries. "
                    f"Train it again with: catsg train {role}"
                )
            with needs_extra("baselines" if part.kind.startswith("gatv2") else "train"):
                self._loaded[role] = self._loader(part.kind)(self)
        return self._loaded.get(role)

    def _loader(self, kind: str) -> Any:
        if kind in _LOADERS:
            return resolve_name(_LOADERS[kind])
        for plugin in entry_points(group="catsg.parts", name=kind):
            return plugin.load()
        raise CatsgError(f"{self.folder}: no installed package provides parts of the kind {kind!r}")


def save_part(
    folder: Path,
    role: Role,
    part: Part,
    files: Mapping[str, bytes],
    vocabulary: Vocabulary,
    start: Model | None = None,
) -> Model:
    """Put one part into a model folder, in one step. Parts that it lacks come from `start`."""
    before: dict[Role, Part] = {}
    if (folder / "manifest.json").exists():
        existing = Model(folder)
        existing.vocabulary.require_same(vocabulary)
        before = existing.parts
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    # Through JSON and back, so that the digest is the one that a reader will compute.
    part = msgspec.json.decode(msgspec.json.encode(part), type=Part)
    added = {role: (msgspec.structs.replace(part, files=hashes), files)}
    for other, kept in start.parts.items() if start else ():
        if start and other != role and other not in before:
            added[other] = kept, {name: start.read(other, name) for name in kept.files}
    for other, (new, contents) in added.items():
        for name, content in contents.items():
            write_whole(folder / f"{other}-{new.digest}" / name, content)
    parts = before | {other: new for other, (new, _) in added.items()}
    manifest = msgspec.json.encode(Manifest(FORMAT_VERSION, vocabulary, parts))
    write_whole(folder / "manifest.json", msgspec.json.format(manifest) + b"\n")
    if role in before and before[role].digest != parts[role].digest:
        shutil.rmtree(folder / f"{role}-{before[role].digest}", ignore_errors=True)
    return Model(folder)
