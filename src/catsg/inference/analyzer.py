"""The streaming analyzer: samples in, records out. Files and live feeds both go through it."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError
from catsg.graph.enlarging import resize_mask
from catsg.graph.grounding import Scene, graphs_from_scenes, ground
from catsg.graph.outlines import Mask, Outlines
from catsg.graph.scene_graphs import Floats, SceneGraphs
from catsg.graph.timebase import HOLD_S
from catsg.graph.vocabulary import NO_OBJECT
from catsg.inference.contracts import Following, RelationModel, Segmentation, Segmenter
from catsg.inference.model_folder import Model
from catsg.inference.tracks import LONGEST_PAUSE_S, InstrumentTracks
from catsg.video.bars import BarFinder
from catsg.video.sample import WHOLE, Crop, Sample


class Prepared(NamedTuple):
    """A sample as the segmenter takes it: without black bars, lying on its long side, scaled."""

    key: int
    time_s: float | None
    picture: NDArray[np.uint8]
    crop: Crop
    transposed: bool
    aspect_ratio: float


class _Record(NamedTuple):
    key: int
    time_s: float | None
    scene: Scene
    scores: Floats
    queries: Floats


class Analyzer:
    """Nothing in a record rests on a later sample, nor on how often `take` is called.

    `all_predicates` keeps what a head trained on simulation says beyond what geometry can show.
    """

    def __init__(self, model: Model, all_predicates: bool = False) -> None:
        if "segmenter" not in model.parts:
            raise CatsgError(
                f"{model.folder}: the model has no segmenter. Train one, or train its other parts "
                "with --from default"
            )
        self.model, self.vocabulary = model, model.vocabulary
        self.segmenter: Segmenter = model.load("segmenter")
        self.relations: RelationModel | None = model.load("relations")
        self.undetermined = self._undetermined_predicates(all_predicates)
        self._following = self.segmenter if isinstance(self.segmenter, Following) else None
        self._segment_clip: Callable[[NDArray[np.uint8]], Segmentation] = self.segmenter
        self._bars, self._tracks = BarFinder(), InstrumentTracks(self.vocabulary)
        self._clip: deque[Prepared] = deque(maxlen=self.segmenter.clip_frames)
        self._grid, self._aspect_ratio = self.segmenter.size, 0.0
        self._records: list[_Record] = []
        self._past: tuple[SceneGraphs, list[Floats]] | None = None

    def _undetermined_predicates(self, all_predicates: bool) -> tuple[str, ...]:
        semantic, part = self.vocabulary.predicates[1:], self.model.parts.get("relations")
        if part is None:
            return semantic
        limited = part.source == "model trained on simulation" and not all_predicates
        shown = self.vocabulary.roles.visible_predicates if limited else semantic
        return tuple(name for name in semantic if name not in shown or name in part.unseen)

    def prepare(self, sample: Sample) -> Prepared:
        """May run in the thread that decodes, on every sample in order."""
        x1, y1, x2, y2 = crop = self._bars.crop(sample)
        height, width = self.segmenter.size
        transposed = sample.height * (y2 - y1) > sample.width * (x2 - x1)
        picture = sample.rgb((width, height) if transposed else (height, width), crop)
        picture = np.ascontiguousarray(picture.swapaxes(0, 1) if transposed else picture)
        return Prepared(
            sample.key, sample.time_s, picture, crop, transposed, sample.width / sample.height
        )

    def add(self, sample: Sample | Prepared) -> Segmentation:
        """The mask that comes back spans the whole upright picture."""
        now = self.prepare(sample) if isinstance(sample, Sample) else sample
        if not self._aspect_ratio:
            self._aspect_ratio = now.aspect_ratio
            self._grid = self._grid[::-1] if now.aspect_ratio < 1 else self._grid
        found = self._segment(now)
        found = found._replace(mask=self._upright(found.mask, now))
        if self._following:
            found = self._tracks.rename(found, now.time_s)
        scene = ground(found.mask, self.vocabulary, now.aspect_ratio)
        self._records.append(_Record(now.key, now.time_s, scene, found.scores, found.queries))
        return found

    def _segment(self, now: Prepared) -> Segmentation:
        before_s = self._clip[-1].time_s if self._clip else None
        pause_s = np.inf if before_s is None or now.time_s is None else now.time_s - before_s
        if pause_s > HOLD_S:
            self._clip.extend([now] * self.segmenter.clip_frames)
        self._clip.append(now)
        if self._following and pause_s > LONGEST_PAUSE_S:
            self._segment_clip = self._following.follow()
        return self._segment_clip(np.stack([earlier.picture for earlier in self._clip]))

    def _upright(self, mask: Mask, now: Prepared) -> Mask:
        mask = np.ascontiguousarray(mask.T) if now.transposed else mask
        if now.crop == WHOLE:
            return resize_mask(mask, self._grid)
        left, top, right, bottom = np.multiply(now.crop, 2 * self._grid[::-1]).round().astype(int)
        whole = np.full(self._grid, NO_OBJECT, np.uint8)
        whole[top:bottom, left:right] = resize_mask(mask, (bottom - top, right - left))
        return whole

    def take(self) -> tuple[SceneGraphs, Outlines]:
        """The records added since the last call, of which there must be one."""
        keys, times, scenes, scores, queries = zip(*self._records, strict=True)
        self._records = []
        timed = times[0] is not None
        graphs = graphs_from_scenes(
            scenes, self.vocabulary, keys, times if timed else None, self._aspect_ratio
        )
        graphs = graphs.replace(
            score=np.where(graphs.present, np.stack(scores), np.float32("nan")),
            assessed=graphs.present.any(1),
            provenance={"nodes": self.model.parts["segmenter"].source},
            undetermined_predicates=self.undetermined if timed else self.vocabulary.predicates[1:],
        )
        if self.relations and timed:
            graphs = self._relate(self.relations, graphs, list(queries))
        return graphs, Outlines.from_rings([scene.rings for scene in scenes], self._grid)

    def _relate(self, head: RelationModel, new: SceneGraphs, queries: list[Floats]) -> SceneGraphs:
        past, past_queries = self._past or (new[:0], [])
        recent, queries = SceneGraphs.concatenate([past, new]), past_queries + queries
        rows = head(recent, np.stack(queries) if head.uses_queries else None)
        hidden = self.vocabulary.ids("predicate", self.undetermined)
        rows = rows[(rows["record"] >= len(past)) & ~np.isin(rows["predicate"], hidden)]
        rows["record"] -= len(past)
        times = recent.require_times()
        first = int(np.searchsorted(times, times[-1] - head.history_s - HOLD_S))
        self._past = recent[first:], queries[first:]
        source = self.model.parts["relations"].source
        return new.with_semantic(rows).replace(provenance=new.provenance | {"relations": source})
