"""What the paper's tables share: rows, seeds, splits and resuming.

A module `catsg.baselines.tableN` has `table(request) -> Table`, and `QUICK`, the arguments of the
simulated data set that `--quick` runs on.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from catsg.errors import CatsgError
from catsg.files import write_whole
from catsg.formats.cataracts import official_split
from catsg.formats.dataset import Dataset, Surgery, training_split
from catsg.formats.masks import mask_files
from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import SceneGraphs
from catsg.inference.model_folder import Role
from catsg.video.reading import fingerprint

RELEASED_SURGERIES = 50
Figures = Mapping[str, float]


class MissingInput(CatsgError):
    """Raised by a row that cannot run. Say what is missing and which command makes it."""


class Split(NamedTuple):
    """Fit on `train`, choose on `val`, and let only the chosen model see `test`."""

    train: list[Surgery]
    val: list[Surgery]
    test: list[Surgery]


@dataclass(frozen=True, kw_only=True)
class Options:
    quick: bool = False
    steps: int | None = None
    sample: int | None = None
    model: Path | None = None
    predicted: Path | None = None
    language_model: str | None = None
    image_model: str | None = None
    backbone: Path | None = None
    device: str = "auto"


@dataclass(frozen=True)
class Request:
    dataset: Dataset
    folder: Path
    options: Options = Options()

    def graphs(self, surgeries: Sequence[Surgery]) -> list[SceneGraphs]:
        return [surgery.graphs() for surgery in surgeries]

    @cached_property
    def is_release(self) -> bool:
        """Also after `data prepare` or `convert`, which keep its surgeries, split and relations."""
        surgeries = self.dataset.surgeries
        return self.dataset.is_release or (
            self.dataset.vocabulary == CATSG
            and len({s.name for s in surgeries}) == len(surgeries) == RELEASED_SURGERIES
            and all(s.split and s.split == official_split(s.name) for s in surgeries)
            and all(
                g.provenance.get("relations") == "human labels" and len(g.semantic)
                for g in self.graphs(surgeries)
            )
        )

    @cached_property
    def splits(self) -> list[Split]:
        """The data set's own split, or one for each of its folds."""
        test = self.dataset.split("test")
        splits = [Split(*training_split(self.dataset, None, 0), test)] if test else self._folds()
        if not all(split.train and split.val for split in splits):
            raise CatsgError(
                f"{self.dataset.name}: too few surgeries. Beside those that are scored, one is "
                "needed to train on and one to validate on"
            )
        return splits

    def _folds(self) -> list[Split]:
        everything = self.dataset.surgeries
        folds = sorted({surgery.fold for surgery in everything if surgery.fold is not None})
        if len(folds) < 2:
            raise MissingInput(
                f"{self.dataset.name} has neither a test split nor folds. Name its train, val and "
                "test surgeries in a splits.json"
            )
        splits = []
        for fold in folds:
            test = [surgery for surgery in everything if surgery.fold == fold]
            rest = [surgery for surgery in everything if surgery.fold != fold]
            if shared := {s.identity for s in test} & {s.identity for s in rest}:
                raise CatsgError(
                    f"{self.dataset.name}: the surgery {min(shared)} is both inside and outside "
                    f"fold {fold}"
                )
            train = [surgery for n, surgery in enumerate(rest) if n % 5]
            splits.append(Split(train, rest[::5], test))
        return splits

    @property
    def tested(self) -> list[Surgery]:
        return [surgery for split in self.splits for surgery in split.test]

    @cached_property
    def work(self) -> Path:
        """For checkpoints and finished runs. Other data, labels or splits get another folder."""
        digest = hashlib.sha256(msgspec.json.encode([self.dataset.vocabulary, self.options.quick]))
        surgeries = self.dataset.surgeries
        for s, g in zip(surgeries, self.graphs(surgeries), strict=True):
            digest.update(repr((s.identity, s.split, s.fold, bool(s.video), len(s.masks))).encode())
            arrays = [g.frames, g.times, g.present, g.relations, g.steps, g.techniques, g.pos]
            arrays += [g.size, g.tip, g.frames[~g.assessed]]
            digest.update(b"".join(array.tobytes() for array in arrays if array is not None))
            digest.update(fingerprint(s.videos).encode() if s.video else b"")
            # A mask's size in bytes changes with its content, and is much quicker to read.
            for path in mask_files(s.masks).values():
                digest.update(path.stat().st_size.to_bytes(8))
        return self.folder / "work" / digest.hexdigest()[:12]

    def place(self, *key: Any) -> Path:
        """A folder of its own for each key, and for each number of steps and of sampled frames."""
        described = repr((key, self.options.steps, self.options.sample)).encode()
        return self.work / hashlib.sha256(described).hexdigest()[:16]

    def recalled(self, *key: Any) -> Any:
        path = self.place(*key) / "result.json"
        return msgspec.json.decode(path.read_bytes()) if path.is_file() else None

    def remembered(self, compute: Callable[[], Any], *key: Any) -> Any:
        """The JSON value of `compute`, which an earlier run may have left under the same key."""
        if self.recalled(*key) is None:
            content = msgspec.json.encode(compute(), enc_hook=lambda array: array.tolist())
            write_whole(self.place(*key) / "result.json", content)
        return self.recalled(*key)


@dataclass(frozen=True, kw_only=True)
class Row:
    key: str
    """What `--rows` calls it."""
    name: str
    run: Callable[[int], Figures]
    """From a seed to the figures on test. Called once per seed, however often the table is."""
    protocol: str
    departures: Sequence[str] = ()
    """From the paper."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Descriptive cells, such as the window."""
    paper: Figures = field(default_factory=dict)
    seeded: bool = True
    settings: Any = None
    """Whatever else the figures depend on, such as a model's digest; a change runs the row anew."""


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    figures: Mapping[str, str]
    """Key to heading, of the figures that are printed. JSON has all that the rows return."""
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    score: Callable[[Sequence[SceneGraphs], Sequence[SceneGraphs]], Figures] | None = None
    """From truths and predictions with the same frames to figures, for other programs' rows."""
    score_protocol: str = ""
    part: Role = "steps"
    """The part of a model that gives what `score` reads."""
