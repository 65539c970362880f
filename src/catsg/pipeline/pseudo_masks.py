"""One video's pseudo-masks and graphs, with its labels overruling the segmenter."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from catsg.errors import CatsgError
from catsg.formats.dataset import Surgery
from catsg.formats.masks import write_mask
from catsg.graph.enlarging import resize_mask
from catsg.graph.grounding import Scene, graphs_from_scenes, ground
from catsg.graph.outlines import Mask
from catsg.graph.overruling import overrule
from catsg.graph.scene_graphs import SceneGraphs, Source
from catsg.inference.analyzer import Analyzer
from catsg.inference.model_folder import Model
from catsg.metrics.masks import MaskConfusion, groupings
from catsg.pipeline.given_labels import GivenLabels
from catsg.terminal import progress
from catsg.video.reading import Recording
from catsg.video.sample import Sample

MASK_SHORT_SIDE = 540
"""CaDIS's. Pseudo-masks hold no finer detail, and larger ones only slow training down."""
_AT_ONCE = 64


class Prepared(msgspec.Struct, kw_only=True):
    """One surgery's entry in `prepared.json`."""

    inputs: str
    """Changes with the video, the labels, the segmenter and the options."""
    segmenter: str
    pseudo_masks_from: Source
    segmenter_trained_on_it: bool
    records: int = 0
    overruled: int = 0
    """Records whose mask the labels changed."""
    without_mask: int = 0
    """Labelled instruments for which the segmenter found no region."""
    human_masks: list[int] = []
    miou_against_human: dict[str, float] = {}
    damage: list[str] = []


class PseudoMasker:
    def __init__(
        self, surgery: Surgery, model: Model, labels: GivenLabels, entry: Prepared
    ) -> None:
        self.surgery, self.model, self.labels, self.entry = surgery, model, labels, entry
        self.confusion = MaskConfusion(model.vocabulary)

    def _segment(
        self, samples: Iterable[Sample], folder: Path, done: Callable[[float], None]
    ) -> list[SceneGraphs]:
        """Write the masks, and give their nodes and Close to in stretches."""
        analyzer, vocabulary = Analyzer(self.model), self.model.vocabulary
        prepared = ((analyzer.prepare(s), (s.height, s.width)) for s in samples)
        stretches, before = [], None
        while batch := list(islice(prepared, _AT_ONCE)):
            found = [analyzer.add(sample) for sample, _ in batch]
            guessed, _ = analyzer.take()
            labelled = self.labels.at(guessed.frames.tolist(), guessed.times).present
            scenes = []
            for (sample, size), guess, listed in zip(batch, found, labelled, strict=True):
                before = overrule(
                    guess.mask, guess.scores, listed, self.labels.complete, before, vocabulary
                )
                self.entry.overruled += not np.array_equal(before, guess.mask)
                scenes.append(self._keep(sample.key, before, size, folder))
                done(sample.time_s or 0)
            stretches.append(
                graphs_from_scenes(
                    scenes, vocabulary, guessed.frames, guessed.times, batch[0][0].aspect_ratio
                )
            )
        return stretches

    def _keep(self, frame: int, mask: Mask, size: tuple[int, int], folder: Path) -> Scene:
        scale = min(1, MASK_SHORT_SIDE / min(size))
        written = resize_mask(mask, (round(size[0] * scale), round(size[1] * scale)))
        if frame in self.surgery.masks:
            pseudo, written = written, self.surgery.masks[frame]
            self.confusion.add(written, pseudo)
            self.entry.human_masks.append(frame)
        scene = ground(written, self.model.vocabulary)
        if scene.present.any():
            write_mask(written, folder / f"{frame}.png", self.model.vocabulary)
        return scene

    def run(self, recording: Recording, folder: Path) -> SceneGraphs:
        given, entry, vocabulary = self.labels.graphs, self.entry, self.model.vocabulary
        samples = self.labels.samples(recording)
        with progress(self.surgery.name, recording.duration_s) as done:
            stretches = self._segment(samples, folder, done)
            if not stretches:
                raise CatsgError(f"{self.surgery.path}: it has none of the labelled frames")
            entry.damage, overruled = list(recording.damage), entry.overruled
            # Human masks between the records are training masks too, and get no record.
            if between := self.surgery.masks.keys() - set(entry.human_masks):
                self._segment(recording.frames(between), folder, done)
        seen = SceneGraphs.concatenate(stretches)
        if given and given.times is not None:
            seen = seen.replace(times=np.interp(seen.frames, given.frames, given.times))
        only_human = set(seen.frames.tolist()) <= set(entry.human_masks)
        source: Source = "human labels" if only_human else entry.pseudo_masks_from
        graphs = self.labels.merge(seen.replace(provenance={"nodes": source}))
        entry.records, entry.overruled = len(graphs), overruled
        entry.without_mask = int((graphs.present & ~seen.present & vocabulary.is_instrument).sum())
        entry.human_masks.sort()
        for name in groupings(vocabulary) if entry.human_masks else ():
            entry.miou_against_human[name] = round(self.confusion.scores(name)["miou"], 2)
        return graphs
