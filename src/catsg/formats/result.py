"""A result folder as its users see it: the model's output with people's corrections applied."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np

from catsg.errors import CatsgError, about
from catsg.formats.authorship import HUMAN, with_authorship
from catsg.formats.corrections import Corrections
from catsg.formats.edits import EDITS, Approve, Correction, Edits, Outline, read_edits
from catsg.formats.outlines import read_outlines
from catsg.formats.release import GRAPHS, read_graphs
from catsg.formats.summary import SUMMARY, Summary, Technique, read_summary
from catsg.graph.enlarging import resize_mask
from catsg.graph.grounding import Scene
from catsg.graph.outlines import Mask, Outlines
from catsg.graph.scene_graphs import UNDETERMINED, Aspect, SceneGraphs


class ConfirmedMasks(Mapping[int, Mask]):
    """By frame number, at the video's size; drawn when asked for."""

    def __init__(self, corrections: Corrections, shape: tuple[int, int]) -> None:
        self._corrections, self._shape = corrections, shape
        redrawn = sorted(corrections.redrawn.items())
        self._records = {edit.frame: record for record, edit in redrawn if edit.confirmed}

    def __getitem__(self, frame: int) -> Mask:
        return resize_mask(self._corrections.mask(self._records[frame]), self._shape)

    def __iter__(self) -> Iterator[int]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)


class Confirmed(NamedTuple):
    graphs: SceneGraphs
    """No label but the approved ones. The nodes are the model's, as corrected."""
    masks: Mapping[int, Mask]


@dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    model_graphs: SceneGraphs
    model_summary: Summary
    model_outlines: Callable[[], Outlines]
    """Most uses need none, so they are read on demand."""
    edits: Edits = field(default_factory=Edits)
    _scenes: dict[Outline, Scene] = field(default_factory=dict)

    def with_edits(self, edits: Edits) -> Self:
        if edits.done and edits.fingerprint != self.model_summary.video.fingerprint:
            raise CatsgError(
                f"{self.folder / EDITS}: these corrections are for another recording than the one "
                "last analyzed here. Analyze that one again, or move the file away"
            )
        edited = dataclasses.replace(self, edits=edits)
        with about(self.folder / EDITS):
            # Playing them at once refuses those that name what the vocabulary lacks.
            _ = edited.graphs
        return edited

    @property
    def video_paths(self) -> list[Path]:
        return [(self.folder / path).resolve() for path in self.model_summary.video.paths]

    @property
    def is_corrected(self) -> bool:
        return any(isinstance(edit, Correction | Approve) for edit in self.edits.done)

    @cached_property
    def corrections(self) -> Corrections:
        technique = self.model_summary.technique.name
        return Corrections(self.model_graphs, technique, self.edits.done, self._scenes)

    @cached_property
    def graphs(self) -> SceneGraphs:
        if not self.is_corrected:
            return self.model_graphs
        return with_authorship(self.model_graphs, self.corrections, self.edits)

    @cached_property
    def outlines(self) -> Outlines:
        return self.outlines_of(0, len(self.graphs))

    def outlines_of(self, first: int, stop: int) -> Outlines:
        """Of records `first` up to `stop`."""
        model, stop = self.model_outlines(), min(stop, len(self.model_graphs))
        rings = model.first_ring[first : stop + 1]
        points = model.first_point[rings[0] : rings[-1] + 1]
        part = Outlines(
            model.shape,
            rings - rings[0],
            model.objects[rings[0] : rings[-1]],
            points - points[0],
            model.points[points[0] : points[-1]],
        )
        return self.corrections.outlines(part, first) if self.is_corrected else part

    @cached_property
    def summary(self) -> Summary:
        """Once there are corrections it has no `measures`: those were of the model's output."""
        if not self.is_corrected:
            return self.model_summary
        technique, corrections = self.model_summary.technique, self.corrections
        if corrections.technique_by_person or corrections.technique != technique.name:
            reason = None if corrections.technique else "left open in the review"
            technique = Technique(name=corrections.technique, reason=reason)
        return msgspec.structs.replace(
            self.model_summary,
            provenance=self.graphs.provenance,
            undetermined_predicates=self.graphs.undetermined_predicates,
            technique=technique,
            measures={},
        )

    def confirmed(self) -> Confirmed | None:
        """The labels as they were last approved, whatever was edited or analyzed since."""
        approval, done = self.edits.approval, self.edits.done
        if approval is None:
            return None
        upto = max(index for index, edit in enumerate(done) if edit is approval) + 1
        then = self.with_edits(msgspec.structs.replace(self.edits, done=done[:upto]))
        graphs, rows = then.graphs, then.graphs.semantic
        approved = graphs.vocabulary.ids("predicate", approval.predicates)
        blank = np.full(len(graphs), UNDETERMINED, np.int16)
        human: dict[Aspect, object] = {
            "steps": approval.steps,
            "relations": approved,
            "technique": approval.technique,
        }
        nodes = {aspect: who for aspect, who in graphs.provenance.items() if aspect not in human}
        graphs = graphs.with_semantic(rows[np.isin(rows["predicate"], approved)]).replace(
            steps=graphs.steps if approval.steps else blank,
            techniques=graphs.techniques if approval.technique else blank,
            step_score=None,
            provenance=nodes | {aspect: HUMAN for aspect in human if human[aspect]},
            attributions=tuple(one for one in graphs.attributions if one.aspect == "nodes"),
            undetermined_predicates=tuple(
                name for name in graphs.vocabulary.predicates[1:] if name not in approval.predicates
            ),
        )
        shape = self.model_summary.video.height, self.model_summary.video.width
        return Confirmed(
            graphs, ConfirmedMasks(then.corrections, shape) if approval.outlines else {}
        )


def find_results(folder: Path) -> list[Path]:
    """`folder` if it is a finished result, or else all those below it, by name."""
    if (folder / SUMMARY).is_file():
        return [folder]
    found = []
    for place, below, files in os.walk(folder):
        finished = SUMMARY in files and GRAPHS in files
        found += [Path(place)] * finished
        # A draft is still being written, and a result's masks are thousands of files.
        skipped = (".draft", "masks") if finished else (".draft",)
        below[:] = [name for name in below if name.partition("-")[0] not in skipped]
    return sorted(found)


def require_results(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise CatsgError(f"{folder}: no such folder")
    if not (found := find_results(folder)):
        raise CatsgError(f"{folder}: holds no results. Make them with: catsg analyze VIDEO -o DIR")
    return found


def read_result(folder: Path) -> Result:
    summary = read_summary(folder)
    graphs = read_graphs(folder / GRAPHS).replace(name=summary.name)

    @cache
    def outlines() -> Outlines:
        found = read_outlines(folder)
        if len(found) != len(graphs):
            raise CatsgError(
                f"{folder}: its outlines and graphs differ in length; analyze it again"
            )
        return found

    return Result(folder, graphs, summary, outlines).with_edits(read_edits(folder))
