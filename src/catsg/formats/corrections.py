"""A model's output with people's edits played over it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catsg.formats import edits
from catsg.graph.grounding import Scene, ground
from catsg.graph.outlines import Mask, Outlines, Ring, draw_rings
from catsg.graph.scene_graphs import UNDETERMINED, Relations, SceneGraphs, relation_rows
from catsg.graph.tracks import BY_MODEL, Track, Triplet, tracks_of
from catsg.graph.vocabulary import CLOSE_TO, NO_OBJECT, Vocabulary

SAME_MASK = 0.08
"""Centroids at most this share of the picture apart belong to one instrument."""
_NODE_ARRAYS = ("pos", "size", "box", "tip", "score")


def rings_of(outline: edits.Outline, vocabulary: Vocabulary) -> list[Ring]:
    return [
        (vocabulary.id("object", polygon.object), np.array(polygon.points, np.int16))
        for polygon in outline.polygons
    ]


class Corrections:
    """Plays `done` over a copy of `graphs`. `technique` is the model's for the whole surgery.

    `scenes` remembers the nodes of redrawn frames from one playing to the next.
    """

    def __init__(
        self,
        graphs: SceneGraphs,
        technique: str | None,
        done: Sequence[edits.Edit],
        scenes: dict[edits.Outline, Scene],
    ) -> None:
        self._scenes = scenes
        self._graphs, self.vocabulary = graphs[:], graphs.vocabulary
        self.technique, self.technique_by_person = technique, False
        self.step_by_person = np.zeros(len(graphs), bool)
        self.tracks = defaultdict(lambda: Track.empty(len(graphs)), tracks_of(graphs))
        self.redrawn: dict[int, edits.Outline] = {}
        """By record."""
        ids = np.arange(len(self.vocabulary.objects), dtype=np.uint8)
        self.names = np.tile(ids, (len(graphs), 1))
        """(T, K) what the outlines stored under each id are now called."""
        self._close = graphs.relations[graphs.relations["predicate"] == CLOSE_TO]
        self._new_close: dict[int, Relations] = {}
        self._marks = BY_MODEL
        for edit in done:
            self._apply(edit)

    def _apply(self, edit: edits.Edit) -> None:
        match edit:
            case edits.Clear():
                self.tracks.clear()
                self._set_step(slice(None), None)
                self.technique = None
            case edits.Step(span=span):
                self._set_step(self.records(span.first, span.last), span.step)
            case edits.Interactions():
                for interaction in edit.remove:
                    track = self.tracks[self.triplet(interaction)]
                    track.mark[self.records(interaction.first, interaction.last)] = 0
                self._mark(edit.add)
            case edits.Technique():
                self.technique, self.technique_by_person = edit.name, True
            case edits.Rename():
                self._rename(edit)
            case edits.Outline():
                self._redraw(edit)
            case edits.Approve():
                self._restore(edit)

    def records(self, first: int, last: int) -> slice:
        return slice(*np.searchsorted(self._graphs.frames, [first, last + 1]).tolist())

    def triplet(self, interaction: edits.Interaction) -> Triplet:
        subject, target = self.vocabulary.ids("object", (interaction.subject, interaction.object))
        return subject, self.vocabulary.id("predicate", interaction.predicate), target

    def _set_step(self, records: slice, step: str | None) -> None:
        known = step is not None
        self._graphs.steps[records] = self.vocabulary.id("step", step) if step else UNDETERMINED
        self.step_by_person[records] = known
        if self._graphs.step_score is not None:
            self._graphs.step_score[records] = np.nan

    def _mark(self, interactions: Sequence[edits.Interaction]) -> None:
        for interaction in interactions:
            self._marks += 1
            track = self.tracks[self.triplet(interaction)]
            records = self.records(interaction.first, interaction.last)
            track.mark[records], track.score[records] = self._marks, np.nan

    def _restore(self, approval: edits.Approve) -> None:
        if approval.steps is not None:
            self._set_step(slice(None), None)
            for span in approval.steps:
                self._set_step(self.records(span.first, span.last), span.step)
        approved = self.vocabulary.ids("predicate", approval.predicates)
        for triplet in [triplet for triplet in self.tracks if triplet[1] in approved]:
            del self.tracks[triplet]
        self._mark(approval.interactions)
        if approval.technique is not None:
            self.technique, self.technique_by_person = approval.technique, True

    def _rename(self, edit: edits.Rename) -> None:
        graphs = self._graphs
        if graphs.pos is None or not edit.track:
            return
        track = np.array(edit.track)
        track = track[np.isin(track[:, 0], graphs.frames)]
        records = np.searchsorted(graphs.frames, track[:, 0])
        distance = np.linalg.norm(graphs.pos[records] - track[:, None, 1:], axis=2)
        distance[np.isnan(distance) | ~self.vocabulary.is_instrument] = np.inf
        nearest, found = distance.argmin(1), distance.min(1) <= SAME_MASK
        new = NO_OBJECT if edit.to is None else self.vocabulary.id("object", edit.to)
        for old in set(nearest[found].tolist()) - {new}:
            chosen = records[found & (nearest == old)]
            _move_node(graphs, chosen, old, new)
            self.names[chosen] = np.where(self.names[chosen] == old, new, self.names[chosen])
            self._move_interactions(chosen, old, new)

    def _move_interactions(self, records: NDArray[np.intp], old: int, new: int) -> None:
        for (subject, predicate, target), track in list(self.tracks.items()):
            if old in (subject, target):
                held = records[track.mark[records] > 0]
                if new not in (NO_OBJECT, subject, target):
                    ends = (new, target) if subject == old else (subject, new)
                    moved = self.tracks[ends[0], predicate, ends[1]]
                    moved.mark[held], moved.score[held] = track.mark[held], track.score[held]
                track.mark[held] = 0

    def _ground(self, edit: edits.Outline) -> Scene:
        if edit not in self._scenes:
            mask = draw_rings(rings_of(edit, self.vocabulary), edit.grid)
            self._scenes[edit] = ground(mask, self.vocabulary, self._graphs.aspect_ratio)
        return self._scenes[edit]

    def _redraw(self, edit: edits.Outline) -> None:
        graphs, records = self._graphs, self.records(edit.frame, edit.frame)
        for record in range(records.start, records.stop):
            scene = self._ground(edit)
            for name in ("present", "limbus", "pupil", *_NODE_ARRAYS):
                if (array := getattr(graphs, name)) is not None:
                    array[record] = getattr(scene, name, np.nan)
            graphs.assessed[record] |= scene.present.any()
            one, other = scene.contacts.T
            self._new_close[record] = relation_rows(np.full(len(one), record), one, CLOSE_TO, other)
            self.names[record] = np.arange(self.names.shape[1])
            self.redrawn[record] = edit

    def _contacts(self) -> Relations:
        kept = self._close[~np.isin(self._close["record"], list(self._new_close))]
        rows = np.concatenate([kept, *self._new_close.values()])
        ends = self.names[rows["record"], [rows["subject"], rows["object"]]].astype(np.int64)
        low, high = ends.min(0), ends.max(0)
        code = rows["record"].astype(np.int64) << 16 | low << 8 | high
        code = np.unique(code[(low != high) & (high != NO_OBJECT)])
        return relation_rows(code >> 16, code >> 8 & 255, CLOSE_TO, code & 255)

    def graphs(self) -> SceneGraphs:
        graphs, vocabulary = self._graphs, self.vocabulary
        present, rows = graphs.present.copy(), [self._contacts()]
        for (subject, predicate, target), track in self.tracks.items():
            held = np.flatnonzero(track.mark)
            rows.append(relation_rows(held, subject, predicate, target, track.score[held]))
            # Whoever marked an interaction saw both of its ends, even if the model did not.
            present[:, [subject, target]] |= track.mark[:, None] > BY_MODEL
        techniques = np.full_like(graphs.techniques, UNDETERMINED)
        step = vocabulary.role("step", vocabulary.roles.technique_step)
        if self.technique is not None and step is not None:
            techniques[graphs.steps == step] = vocabulary.id("technique", self.technique)
        # A person can see surgery where the model saw no eye. Idle says nothing of the kind.
        idle = vocabulary.role("step", vocabulary.roles.idle_step)
        return graphs.replace(
            present=present,
            relations=np.concatenate(rows),
            techniques=techniques,
            assessed=graphs.assessed | (self.step_by_person & (graphs.steps != idle)),
        )

    def mask(self, record: int) -> Mask:
        """Of a redrawn record, on the grid that it was drawn on."""
        edit = self.redrawn[record]
        rings = rings_of(edit, self.vocabulary)
        return draw_rings([(self.names[record, owner], ring) for owner, ring in rings], edit.grid)

    def outlines(self, model: Outlines, first: int) -> Outlines:
        """Correct the model's outlines of the records from `first` on."""
        stop, pool = first + len(model), [model]
        record = np.repeat(np.arange(first, stop), np.diff(model.first_ring))
        redrawn = [index for index in self.redrawn if first <= index < stop]
        record[np.isin(record, redrawn)] = -1
        for index in redrawn:
            edit = self.redrawn[index]
            scale = np.divide(model.shape, edit.grid)[::-1]
            rings = [
                (owner, ((points + 0.5) * scale).astype(np.int16))
                for owner, points in rings_of(edit, self.vocabulary)
            ]
            pool.append(Outlines.from_rings([rings], model.shape))
            record = np.append(record, np.full(len(rings), index))
        every = Outlines.concatenate(pool) if redrawn else model
        objects = self.names[record, every.objects]
        kept = np.flatnonzero((record >= 0) & (objects != NO_OBJECT))
        kept = kept[record[kept].argsort(kind="stable")]
        lengths = np.diff(every.first_point)[kept]
        first_point = np.append(0, lengths.cumsum())
        source = np.repeat(every.first_point[kept] - first_point[:-1], lengths)
        return Outlines(
            model.shape,
            np.searchsorted(record[kept], np.arange(first, stop + 1)),
            objects[kept],
            first_point,
            every.points[source + np.arange(len(source))],
        )


def _move_node(graphs: SceneGraphs, records: NDArray[np.intp], old: int, new: int) -> None:
    """Where `new` is there already the two merge, and the tip is that of the larger."""
    arrays: dict[str, Any] = {name: getattr(graphs, name) for name in _NODE_ARRAYS}
    arrays = {name: array for name, array in arrays.items() if array is not None}
    if new != NO_OBJECT:
        pair = records[:, None], [old, new]
        area = np.nan_to_num(arrays["size"][pair])
        larger = np.where(area[:, 0] >= area[:, 1], old, new)
        merged = {name: array[records, larger] for name, array in arrays.items()}
        merged["size"], merged["score"] = area.sum(1), np.nan
        moment = np.nansum(arrays["pos"][pair] * area[..., None], 1)
        merged["pos"] = moment / merged["size"][:, None]
        if "box" in arrays:
            boxes = arrays["box"][pair]
            merged["box"] = np.hstack([np.nanmin(boxes[..., :2], 1), np.nanmax(boxes[..., 2:], 1)])
        for name, array in arrays.items():
            array[records, new] = merged[name]
        graphs.present[records, new] = True
    graphs.present[records, old] = False
    for array in arrays.values():
        array[records, old] = np.nan
