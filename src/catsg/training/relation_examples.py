"""What a relation head learns from: a surgery's labels beside what the frozen segmenter saw."""

import copy
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from catsg.errors import CatsgError, about
from catsg.files import write_whole
from catsg.formats.dataset import Surgery
from catsg.graph.scene_graphs import RATE_HZ, RELATION, Relations, SceneGraphs
from catsg.inference.analyzer import Analyzer
from catsg.inference.model_folder import Model
from catsg.inference.pair_motion import FRAMES
from catsg.metrics.matching import match_frames
from catsg.simulator.noise import as_segmented
from catsg.terminal import progress
from catsg.training.labelled_frames import samples
from catsg.video.reading import Video, fingerprint
from catsg.video.sample import Sample

_CACHED = ("frames", "times", "present", "assessed", "pos", "size", "tip", "limbus", "pupil")
_BLOCK = 200


class Example(NamedTuple):
    truth: SceneGraphs
    seen: SceneGraphs
    """The nodes and contacts that the head is given."""
    queries: NDArray[np.float16] | None
    """(nodes, width) for each present node of `seen`."""

    @property
    def answering(self) -> NDArray[np.intp]:
        """The record of `seen` that is on show at each record of `truth`."""
        return np.searchsorted(self.seen.frames, self.truth.frames, side="right") - 1

    def predicted(self, semantic: Relations) -> SceneGraphs:
        """A head's answer for `seen`, at the frames of `truth`."""
        answer = self.seen.with_semantic(semantic)[self.answering]
        return answer.replace(frames=self.truth.frames, times=self.truth.times)


def has_footage(surgery: Surgery) -> bool:
    return bool(surgery.video or surgery.stills)


def from_labels(surgery: Surgery, seed: int) -> Example:
    """Without footage, the labels' own nodes. A simulator's are given a segmenter's faults."""
    graphs = surgery.graphs()
    graphs.require_times()
    if graphs.pos is None:
        raise CatsgError(f"{surgery.path}: it has neither a video nor positions to learn from")
    if graphs.units != "fraction":
        raise CatsgError(f"{surgery.path}: its positions are in pixels; give --frame-size WxH")
    if graphs.provenance.get("nodes") == "simulator" and graphs.tip is not None:
        graphs = as_segmented(graphs, np.random.default_rng([seed, *surgery.identity.encode()]))
    return Example(graphs, graphs, None)


def chunk_ends(graphs: SceneGraphs, chunks: int) -> NDArray[np.intp]:
    """The paper's sample: records with a semantic relation, here spread evenly among them."""
    related = np.unique(graphs.semantic["record"])
    return related[
        np.unique(((np.arange(chunks) + 0.5) * len(related) / chunks).astype(int))[: len(related)]
    ]


class SegmenterOutputs:
    """Runs a model's segmenter as `analyze` does, once: what it saw is kept under `folder`."""

    def __init__(self, model: Model, folder: Path) -> None:
        self.folder, self.model = folder, copy.copy(model)
        self.model.parts = {"segmenter": model.parts["segmenter"]}

    def example(self, surgery: Surgery, chunks: int | None = None) -> Example:
        """With `chunks`, only that many records are labelled, and only their history is seen."""
        if not has_footage(surgery):
            raise CatsgError(
                f"{surgery.path}: a head that reads the segmenter's queries needs the video, "
                f"as videos/{surgery.name}.mp4"
            )
        truth = surgery.graphs()
        truth = truth[chunk_ends(truth, chunks)] if chunks else truth
        pictures = fingerprint(surgery.videos or list(surgery.stills.values()))
        times = b"" if surgery.video else surgery.graphs().require_times().tobytes()
        key = f"{self.model.parts['segmenter'].digest} {pictures}".encode() + truth.frames.tobytes()
        path = self.folder / f"{hashlib.sha256(key + times).hexdigest()[:24]}.safetensors"
        if not path.is_file():
            write_whole(path, safetensors.numpy.save(self._segment(surgery, truth)))
        try:
            arrays = safetensors.numpy.load(path.read_bytes())
        except safetensors.SafetensorError as error:
            raise CatsgError(f"{path}: this cached file is damaged; delete it") from error
        seen = SceneGraphs.blank(truth.vocabulary, arrays["frames"], None).replace(
            **{name: arrays[name] for name in _CACHED},
            relations=arrays["relations"].view(RELATION),
            aspect_ratio=arrays["aspect_ratio"].item(),
        )
        with about(surgery.path):
            return Example(match_frames(truth, seen).truth, seen, arrays["queries"])

    def _segment(self, surgery: Surgery, truth: SceneGraphs) -> dict[str, NDArray[Any]]:
        analyzer, blocks, queries = Analyzer(self.model), [], []
        history = FRAMES + analyzer.segmenter.clip_frames - 1
        waiting = _pictures(surgery, truth.frames, history / RATE_HZ)
        with progress(f"Segmenting {surgery.name}", int(truth.frames[-1])) as show:
            while found := [
                analyzer.add(s).queries for _, s in zip(range(_BLOCK), waiting, strict=False)
            ]:
                blocks.append(analyzer.take()[0])
                queries.append(np.stack(found)[blocks[-1].present].astype(np.float16))
                show(blocks[-1].frames[-1])
        if not blocks:
            raise CatsgError(f"{surgery.path}: none of its frame numbers is in its video")
        seen = SceneGraphs.concatenate(blocks)
        return {name: getattr(seen, name) for name in _CACHED} | {
            "relations": seen.relations.view(np.uint8),
            "aspect_ratio": np.array([seen.aspect_ratio]),
            "queries": np.concatenate(queries),
        }


def _pictures(surgery: Surgery, keys: NDArray[np.int64], history_s: float) -> Iterator[Sample]:
    """The samples that are on show at these frames, or less than `history_s` before one."""
    if not surgery.video:
        labels = surgery.graphs()
        times = dict(zip(labels.frames.tolist(), labels.require_times(), strict=True))
        ends = np.array([times[key] for key in keys])
        wanted = [k for k, t in times.items() if ((ends >= t) & (ends < t + history_s)).any()]
        for still in samples(surgery, wanted):
            yield Sample.of_array(still.key, times[still.key], still.rgb())
        return
    video = Video(surgery.videos)
    for sample in video.samples():
        coming = np.searchsorted(keys, sample.key)
        if coming == len(keys):
            return
        if keys[coming] - sample.key < history_s * video.fps:
            yield sample
