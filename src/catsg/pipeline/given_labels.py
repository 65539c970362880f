"""The labels that `prepare` is given for one video, and how they join a segmenter's nodes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError, about
from catsg.formats.cataracts import label_files, official_split
from catsg.formats.dataset import Surgery, identity_of, open_dataset
from catsg.formats.label_tables import LabelTable, read_labels
from catsg.formats.pairing import check_against_video, check_last_frame
from catsg.formats.video_table import VIDEO_TABLE, read_video_table, with_technique
from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import SceneGraphs, relation_rows
from catsg.graph.timebase import HOLD_S
from catsg.graph.vocabulary import CLOSE_TO, Vocabulary
from catsg.video.reading import Recording, Sample, Stills, Video

_NEAR_FRAMES = 3
"""Half the spacing of the release's keys."""


@dataclass
class LabelSources:
    surgeries: list[Surgery] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    graphs: Surgery | None = None
    technique: int | None = None

    @property
    def files(self) -> list[Path]:
        path = self.graphs.path if self.graphs else None
        inside = sorted(path.rglob("*")) if path and path.is_dir() else [path] if path else []
        return [*self.tables, *filter(Path.is_file, inside)]


def find_labels(
    paths: Sequence[Path], vocabulary: Vocabulary, source_fps: float | None, only_video: str | None
) -> dict[str, LabelSources]:
    """By the identity of each surgery's name. A lone video takes single files of any name."""
    found: dict[str, LabelSources] = defaultdict(LabelSources)
    for path in paths:
        listing = path if path.name == VIDEO_TABLE else path / VIDEO_TABLE
        for name, facts in read_video_table(listing, vocabulary).items():
            if facts.technique is not None:
                found[identity_of(name)].technique = facts.technique
        if path == listing:
            continue
        dataset, tables = open_dataset(path, source_fps), label_files(path)
        if dataset.vocabulary != CATSG:
            with about(path):
                vocabulary.require_same(dataset.vocabulary)
        for surgery in dataset.surgeries:
            lone = only_video if path.is_file() and len(dataset.surgeries) == 1 else None
            if lone and official_split(surgery.name) and official_split(identity_of(lone)):
                lone = None
            sources = found[identity_of(lone or surgery.name)]
            sources.surgeries.append(surgery)
            if surgery.path in tables.get(surgery.name, ()):
                sources.tables += tables[surgery.name]
            elif sources.graphs and sources.graphs.path != surgery.path:
                raise CatsgError(
                    f"{sources.graphs.path} and {surgery.path} both hold graphs for {surgery.name}"
                )
            else:
                with about(path):
                    vocabulary.require_same(dataset.vocabulary)
                sources.graphs = surgery
    return dict(found)


def _nearest(known: NDArray[np.int64], frames: NDArray[np.int64]) -> NDArray[np.intp]:
    return np.searchsorted((known[1:] + known[:-1]) / 2, frames)


def _check_table(table: LabelTable, recording: Recording, timed: bool) -> None:
    end = table.end.max(initial=0)
    if not table.in_frames and not timed:
        raise CatsgError("it is in seconds, and the stills have no times; give --source-fps")
    if isinstance(recording, Video):
        if table.in_frames:
            check_last_frame(
                int(table.start.max(initial=0) if not table.intervals else end - 1), recording
            )
        elif end > (recording.duration_s or np.inf) + HOLD_S:
            raise CatsgError(
                f"its labels reach {end:.1f} s, "
                f"but {recording.paths[0]} lasts {recording.duration_s:.1f} s"
            )


class GivenLabels:
    """Read and checked against the recording."""

    def __init__(self, sources: LabelSources, recording: Recording, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.technique = vocabulary, sources.technique
        self.tables = [read_labels(path, vocabulary) for path in sources.tables]
        for table in self.tables:
            with about(table.path):
                _check_table(
                    table, recording, not recording.stills or recording.duration_s is not None
                )
        self.graphs = sources.graphs.graphs() if sources.graphs else None
        if sources.graphs and isinstance(recording, Video):
            with about(sources.graphs.path):
                check_against_video(sources.graphs.graphs(), recording)
        # Labels that name anatomy are of what is in view; the others only of what is in use.
        self.complete = bool(
            self.graphs and self.graphs.present[:, ~vocabulary.is_instrument].any()
        )

    def samples(self, recording: Recording) -> Iterator[Sample]:
        """Those that become records: a video's labelled frames, or the stills near one."""
        if not self.graphs:
            return recording.samples()
        known = self.graphs.frames
        if not isinstance(recording, Stills):
            return recording.frames(known.tolist())
        frames = np.array(list(recording.paths))
        distance = np.abs(known[_nearest(known, frames)] - frames)
        return recording.frames(frames[distance <= _NEAR_FRAMES].tolist())

    def at(self, frames: Sequence[int], times: NDArray[np.float64] | None) -> SceneGraphs:
        """The labels of these frames; from graphs, those of the nearest record."""
        labels = SceneGraphs.blank(self.vocabulary, frames, times)
        if self.graphs:
            nearest = _nearest(self.graphs.frames, labels.frames)
            labels = self.graphs[nearest].replace(frames=labels.frames, times=times)
        for table in self.tables:
            labels = table.onto(labels)
        if not self.complete:
            for end in ("subject", "object"):
                labels.present[labels.relations["record"], labels.relations[end]] = True
        return with_technique(labels, self.technique)

    def merge(self, seen: SceneGraphs) -> SceneGraphs:
        """Positions are the masks'. A labelled node without a mask has none."""
        labels = self.at(seen.frames.tolist(), seen.times)
        present = labels.present if self.complete else labels.present | seen.present
        close = seen.relations[
            present[seen.relations["record"], seen.relations["subject"]]
            & present[seen.relations["record"], seen.relations["object"]]
        ]
        if self.graphs and (self.graphs.relations["predicate"] == CLOSE_TO).any():
            close = relation_rows()
        for values in (seen.pos, seen.size, seen.box, seen.tip):
            if values is not None:
                values[~present] = np.nan
        return seen.replace(
            present=present,
            assessed=present.any(1),
            relations=np.concatenate([close, labels.relations]),
            steps=labels.steps,
            techniques=labels.techniques,
            provenance=labels.provenance | seen.provenance,
            undetermined_predicates=labels.undetermined_predicates,
        )
