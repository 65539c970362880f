"""From a recording to its scene graphs, steps and result folder."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2

from catsg.errors import CatsgError
from catsg.formats import summary as stored
from catsg.formats.edits import EDITS
from catsg.formats.masks import write_mask
from catsg.formats.summary import SUMMARY, Settings, Summary, Technique, read_summary
from catsg.graph.enlarging import resize_mask
from catsg.graph.outlines import Outlines
from catsg.graph.scene_graphs import RATE_HZ, SceneGraphs
from catsg.inference.analyzer import Analyzer
from catsg.inference.model_folder import Model
from catsg.inference.workflow import recognize_workflow, require_readable
from catsg.pipeline.overlay import draw_overlay, overlay_size
from catsg.pipeline.result_folder import (
    MASKS,
    OVERLAY,
    drafting,
    relative_paths,
    summarise,
    write_result,
)
from catsg.terminal import progress, say
from catsg.video.reading import Recording, open_recording
from catsg.video.writing import VideoWriter

Item = TypeVar("Item")
Location = str | PathLike[str]
OnProgress = Callable[[float], None]
"""Is told the share of the recording that is done."""

_READ_AHEAD = 12
_BLOCK = 200
_BLOCK_WITH_PICTURES = 20


class Analysis(NamedTuple):
    graphs: SceneGraphs
    outlines: Outlines
    technique: Technique


def _read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Let another thread work on the next few items."""
    reader = ThreadPoolExecutor(1)
    try:
        coming = deque(reader.submit(next, items, None) for _ in range(_READ_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item
    finally:
        reader.shutdown(cancel_futures=True)


def run_model(
    recording: Recording,
    name: str,
    model: Model,
    settings: Settings,
    on_progress: OnProgress,
    draft: Path | None = None,
) -> Analysis:
    """Masks and the overlay, if the settings ask for them, go into `draft`."""
    # OpenCV's threads only compete with the decoder's and the network's.
    cv2.setNumThreads(0)
    analyzer, blocks = Analyzer(model, settings.all_predicates), []
    shown = overlay_size(recording.width, recording.height) if settings.overlay else None
    samples = _read_ahead(
        (analyzer.prepare(sample), (sample.height, sample.width), shown and sample.rgb(shown))
        for sample in recording.samples()
    )
    with ExitStack() as stack:
        writer = (
            draft and shown and stack.enter_context(VideoWriter(draft / OVERLAY, shown, RATE_HZ))
        )
        while True:
            pictures = []
            for now, size, picture in islice(samples, _BLOCK_WITH_PICTURES if shown else _BLOCK):
                mask = analyzer.add(now).mask
                pictures.append(picture)
                if draft and settings.masks:
                    write_mask(
                        resize_mask(mask, size), draft / MASKS / f"{now.key}.png", model.vocabulary
                    )
                if now.time_s and recording.duration_s:
                    on_progress(min(1.0, now.time_s / recording.duration_s))
            if not pictures:
                break
            graphs, outlines = analyzer.take()
            # A model that cannot read these graphs should say so before the whole video is done.
            require_readable(graphs.replace(name=name), model, "steps")
            require_readable(graphs.replace(name=name), model, "technique")
            blocks.append((graphs, outlines))
            for record, picture in enumerate(pictures):
                if writer and picture is not None:
                    drawn = draw_overlay(
                        picture, graphs[record], outlines.rings(record), outlines.shape
                    )
                    writer.write(
                        drawn, None if recording.stills else graphs.require_times()[record]
                    )
    if not blocks:
        raise CatsgError(f"{name}: none of its frames can be decoded")
    graphs = SceneGraphs.concatenate([graphs for graphs, _ in blocks]).replace(name=name)
    outlines = Outlines.concatenate([outlines for _, outlines in blocks])
    blocks.clear()
    graphs, technique = recognize_workflow(graphs, model, settings.online)
    return Analysis(graphs, outlines, Technique(**technique._asdict()))


def _analyze_into(
    paths: Sequence[Path], folder: Path, model: Model, settings: Settings, on_progress: OnProgress
) -> tuple[SceneGraphs, Summary]:
    recording, named = open_recording(paths, settings.source_fps), relative_paths(paths, folder)
    if (folder / SUMMARY).exists():
        earlier = read_summary(folder).video
        replaceable = earlier.paths == named and not (folder / EDITS).exists()
        if earlier.fingerprint != recording.fingerprint and not replaceable:
            raise CatsgError(
                f"{folder}: it holds the result of another recording; choose another -o"
            )
    with drafting(folder) as draft:
        graphs, outlines, technique = run_model(
            recording, folder.name, model, settings, on_progress, draft
        )
        video = stored.Recording(
            paths=named,
            fingerprint=recording.fingerprint,
            width=recording.width,
            height=recording.height,
            duration_s=recording.duration_s,
            stills=recording.stills,
            damage=tuple(recording.damage),
        )
        summary = summarise(graphs, video, model, settings, technique)
        write_result(draft, folder, graphs, outlines, summary)
    return graphs, summary


def analyze_recording(
    paths: Sequence[Path],
    folder: Path,
    model: Model,
    settings: Settings,
    on_progress: OnProgress = lambda share: None,
) -> Summary:
    """Write the result folder of one video, of the parts of one, or of a folder of stills."""
    return _analyze_into(paths, folder, model, settings, on_progress)[1]


def analyze(
    source: Location | Sequence[Location],
    output: Location | None = None,
    *,
    model: Location | Model | None = None,
    masks: bool = False,
    overlay: bool = False,
    online: bool = False,
    source_fps: float | None = None,
    all_predicates: bool = False,
    limbus_mm: float = Settings().limbus_mm,
) -> SceneGraphs:
    """The scene graphs and steps of a video, a folder of stills, or a list of a video's parts.

    With `output`, the result folder `output/<stem>` is written as well.
    """
    paths = [Path(source)] if isinstance(source, str | PathLike) else [Path(p) for p in source]
    if output is None and (masks or overlay):
        raise CatsgError("masks and the overlay are files; give an output folder")
    loaded = model if isinstance(model, Model) else Model(model)
    settings = Settings(
        masks=masks,
        overlay=overlay,
        online=online,
        source_fps=source_fps,
        all_predicates=all_predicates,
        limbus_mm=limbus_mm,
    )
    name = paths[0].resolve().name if paths[0].is_dir() else paths[0].stem
    with progress(name, 1) as show:
        if output is None:
            recording = open_recording(paths, source_fps)
            graphs, damage = (
                run_model(recording, name, loaded, settings, show).graphs,
                tuple(recording.damage),
            )
        else:
            graphs, summary = _analyze_into(paths, Path(output, name), loaded, settings, show)
            damage = summary.video.damage
    for sentence in damage:
        say(f"{name}: {sentence}")
    return graphs
