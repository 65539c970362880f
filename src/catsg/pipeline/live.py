"""A live feed through the analyzer: one record per sample, as soon as it is known."""

import os
import signal
import sys
import time
from collections.abc import Generator
from contextlib import closing, suppress
from datetime import datetime
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import msgspec

from catsg.formats.release import records
from catsg.formats.summary import Recording, Settings, Technique
from catsg.graph.outlines import Outlines
from catsg.graph.scene_graphs import RATE_HZ, SceneGraphs
from catsg.inference.analyzer import Analyzer
from catsg.inference.model_folder import Model
from catsg.inference.workflow import with_steps, with_technique
from catsg.pipeline.account import describe_result
from catsg.pipeline.jobs import folder_name, numbered
from catsg.pipeline.result_folder import drafting, summarise, write_result
from catsg.terminal import say
from catsg.video.feed import PATIENCE_S, Feed

_Stretch = tuple[SceneGraphs, Outlines]
_BLOCK = 50
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def live(
    source: str | int | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    model: str | PathLike[str] | Model | None = None,
    all_predicates: bool = False,
    limbus_mm: float = Settings().limbus_mm,
    patience_s: float = PATIENCE_S,
) -> Generator[dict[str, Any], None, None]:
    """Records as in `graphs.json`, each with its `frame`, `delay_s` and the count `dropped` so far.

    `source` is a camera's number, a stream URL, a pipe ("-" for standard input) or a video file.
    With `output`, a result folder is written there however the iteration ends.
    """
    loaded = model if isinstance(model, Model) else Model(model)
    settings = Settings(online=True, all_predicates=all_predicates, limbus_mm=limbus_mm)
    feed = Feed(str(source) if isinstance(source, int) else os.fspath(source), patience_s, say)
    cv2.setNumThreads(0)
    analyzer, steps = Analyzer(loaded, all_predicates), loaded.load("steps")
    next_steps = steps.stream() if steps else None
    result = _Result(Path(output), feed, loaded, settings) if output is not None else None
    arrivals = iter(feed)
    try:
        for sample, arrived in arrivals:
            analyzer.add(sample)
            graphs, outlines = analyzer.take()
            if next_steps:
                graphs = with_steps(graphs, next_steps(graphs), loaded)
            if result:
                result.add((graphs, outlines), sample.width, sample.height)
            ((frame, record),) = records(graphs)
            timing = {"delay_s": round(time.monotonic() - arrived, 3), "dropped": feed.dropped}
            yield msgspec.json.decode(msgspec.json.encode({"frame": frame} | record | timing))
    finally:
        arrivals.close()
        if result:
            result.write()


def print_until_stopped(lines: Generator[dict[str, Any], None, None]) -> None:
    """JSON lines on standard output, until the feed ends, a signal comes or the reader leaves."""
    stops = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]

    def stop(*_: object) -> None:
        # A second Ctrl-C must not cut into the writing of the result.
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in stops}
    try:
        with closing(lines), suppress(KeyboardInterrupt):
            for line in lines:
                sys.stdout.buffer.write(msgspec.json.encode(line) + b"\n")
                sys.stdout.buffer.flush()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Result:
    """Takes a folder of its own at once: an unwritable one must not come to light after surgery."""

    def __init__(self, output: Path, feed: Feed, model: Model, settings: Settings) -> None:
        self.feed, self.model, self.settings = feed, model, settings
        now = f"live-{datetime.now():%Y%m%d-%H%M%S}"
        name = folder_name(Path(feed.source).stem) if feed.is_file else now
        output.mkdir(parents=True, exist_ok=True)
        for choice in chain([name], numbered(name)):
            with suppress(FileExistsError):
                (output / choice).mkdir()
                break
        self.folder, self.size = output / choice, (0, 0)
        self.stretches: list[_Stretch] = []
        self._packed = 0

    def add(self, stretch: _Stretch, width: int, height: int) -> None:
        self.size = self.size if self.stretches else (width, height)
        self.stretches.append(stretch)
        # A record on its own takes several times the memory of its numbers.
        if len(self.stretches) - self._packed >= _BLOCK:
            self.stretches[self._packed :] = [_joined(self.stretches[self._packed :])]
            self._packed += 1

    def write(self) -> None:
        try:
            self._write()
        except KeyboardInterrupt:
            # Ctrl-C on a pipeline ends the source first, and then arrives here.
            self._write()

    def _write(self) -> None:
        if not self.stretches:
            self.folder.rmdir()
            return
        graphs, outlines = _joined(self.stretches)
        graphs, technique = with_technique(graphs.replace(name=self.folder.name), self.model)
        video = Recording(
            paths=(),
            fingerprint="",
            width=self.size[0],
            height=self.size[1],
            duration_s=float(graphs.require_times()[-1]) + 1 / RATE_HZ,
            damage=tuple(self.feed.damage),
        )
        summary = summarise(
            graphs, video, self.model, self.settings, Technique(**technique._asdict())
        )
        with drafting(self.folder) as draft:
            write_result(draft, self.folder, graphs, outlines, summary)
        say(describe_result(self.folder, summary))


def _joined(stretches: list[_Stretch]) -> _Stretch:
    graphs, outlines = zip(*stretches, strict=True)
    return SceneGraphs.concatenate(graphs), Outlines.concatenate(outlines)
