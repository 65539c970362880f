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
from catsg.formats.dataset import Dataset, Surgery, training_split
from catsg.graph.scene_graphs import SceneGraphs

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
    def splits(self) -> list[Split]:
        """The data set's own split, or one for each of its folds."""
        everything = self.dataset.surgeries
        if test := self.dataset.split("test"):
            return [Split(*training_split(self.dataset, None, 0), test)]
        folds = sorted({surgery.fold for surgery in everything if surgery.fold is not None})
        if len(folds) < 2:
            raise MissingInput(
                f"{self.dataset.name} has neither a test split nor folds. Name its train, val and "
                "test surgeries in a splits.json"
            )
        splits = []
        for fold in folds:
            rest = [surgery for surgery in everything if surgery.fold != fold]
            val = rest[::5]
            train = [surgery for n, surgery in enumerate(rest) if n % 5]
            splits.append(Split(train, val, [s for s in everything if s.fold == fold]))
        return splits

    @cached_property
    def work(self) -> Path:
        """For checkpoints and finished runs. Other data, labels or splits get another folder."""
        digest = hashlib.sha256(msgspec.json.encode([self.dataset.vocabulary, self.options.quick]))
        surgeries = self.dataset.surgeries
        for s, g in zip(surgeries, self.graphs(surgeries), strict=True):
            digest.update(repr((s.identity, s.split, s.fold, bool(s.video), len(s.masks))).encode())
            arrays = (g.frames, g.times, g.present, g.relations, g.steps, g.techniques, g.pos)
            digest.update(b"".join(array.tobytes() for array in arrays if array is not None))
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
