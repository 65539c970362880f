"""A small analyzed surgery whose every value is known, and a browser to look at it with.

It has 60 records. Its video runs at 29.19 fps, and each frame shows its own number in binary.

| Records | Step | In view | Interaction |
|---|---|---|---|
| 10-29 | Incision | Primary Knife, from the left | Cutting Cornea, 12-19 |
| 40-59 | Nucleus Breaking | Ph. Handpiece, from the right | Inserting Cornea, 40-44 |
"""

import io
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest
from PIL import Image

from catsg import CATSG
from catsg.formats import summary as summaries
from catsg.formats.result import read_result
from catsg.graph.grounding import graphs_from_scenes, ground
from catsg.graph.outlines import Outlines
from catsg.graph.scene_graphs import relation_rows
from catsg.graph.timebase import release_keys
from catsg.measures.surgery import measure
from catsg.pipeline.result_folder import relative_paths, write_result
from catsg.review.desk import Change, Desk
from catsg.video.reading import fingerprint
from catsg.video.writing import VideoWriter

FPS, FRAME_COUNT, SIZE, BITS = 29.19, 350, (144, 256), 9
FRAMES = release_keys(FRAME_COUNT, FPS)
PATIENCE_MS = 120_000
"""Only a test that fails waits this long."""


def true_mask(record, knife="Primary Knife"):
    mask = np.full(SIZE, CATSG.id("object", "Cornea"), np.uint8)
    cv2.circle(mask, (128, 80), 45, CATSG.id("object", "Iris"), -1)
    cv2.circle(mask, (128, 80), 25, CATSG.id("object", "Pupil"), -1)
    if 10 <= record < 30:
        mask[76:84, : 80 + record] = CATSG.id("object", knife)
    if record >= 40:
        mask[74:86, 140:] = CATSG.id("object", "Ph. Handpiece")
    return mask


def numbered_picture(frame):
    picture = np.array([[150, 40, 20], [60, 90, 100], [230, 215, 205]], np.uint8)[
        np.searchsorted([1, 5], true_mask(0))
    ]
    for bit in range(BITS):
        picture[:16, 16 * bit : 16 * bit + 16] = 255 * (frame >> bit & 1)
    return picture


@dataclass
class Case:
    video: Path
    folder: Path
    frames = FRAMES.tolist()
    picture = staticmethod(numbered_picture)
    mask = staticmethod(true_mask)

    def analyze(self, knife="Primary Knife", incision=(10, 30), timed=True, name="case"):
        """Write the result as a model with these answers would."""
        scenes = [ground(true_mask(record, knife), CATSG) for record in range(len(FRAMES))]
        times = (FRAMES - 1) / FPS if timed else None
        graphs = graphs_from_scenes(scenes, CATSG, FRAMES, times, SIZE[1] / SIZE[0])
        graphs.steps[:] = CATSG.id("step", "Idle")
        graphs.steps[slice(*incision)] = CATSG.id("step", "Incision")
        graphs.steps[40:] = CATSG.id("step", "Nucleus Breaking")

        def rows(records, subject, predicate, score):
            ends = CATSG.ids("object", [subject, "Cornea"])
            return relation_rows(records, ends[0], CATSG.id("predicate", predicate), ends[1], score)

        cutting = rows(np.arange(12, 20), knife, "Cutting", 0.9)
        inserting = rows(np.arange(40, 45), "Ph. Handpiece", "Inserting", 0.7)
        real, simulated = "model trained on real labels", "model trained on simulation"
        graphs = graphs.with_semantic(np.concatenate([cutting, inserting])).replace(
            name=name,
            step_score=np.repeat([0.95, 0.4, 0.95], [30, 10, 20]),
            provenance={"nodes": real, "steps": real, "relations": simulated},
            undetermined_predicates=("Activation", "Pushing", "Pulling"),
        )
        summary = summaries.Summary(
            name=name,
            video=summaries.Recording(
                paths=relative_paths([self.video], self.folder),
                fingerprint=fingerprint([self.video]),
                height=SIZE[0],
                width=SIZE[1],
                duration_s=FRAME_COUNT / FPS,
                stills=self.video.is_dir(),
            ),
            model=summaries.ModelUsed(
                name="default", digest="0", unseen_objects=("Cotton",), unseen_steps=("Suturing",)
            ),
            settings=summaries.Settings(),
            provenance=graphs.provenance,
            undetermined_predicates=graphs.undetermined_predicates,
            records=len(graphs),
            share_without_eye=0,
            technique=summaries.Technique(reason="the model has no such part"),
            measures=msgspec.to_builtins(measure(graphs)),
        )
        outlines = Outlines.from_rings([scene.rings for scene in scenes], SIZE)
        write_result(self.folder, self.folder, graphs, outlines, summary)

    def analyze_stills(self):
        self.video = self.video.with_name("stills #1")
        self.video.mkdir()
        for frame in self.frames:
            Image.fromarray(self.picture(frame)).save(self.video / f"eye {frame}.png")
        self.analyze(timed=False)

    def result(self):
        return read_result(self.folder)

    def span(self, first, last):
        return {"first": self.frames[first], "last": self.frames[last]}

    def edit(self, action, **fields):
        """As the page would, through a server that has just started."""
        desk = Desk(self.folder)
        change = {"version": desk.state()["version"], "request": {"action": action, **fields}}
        desk.report_soon = lambda: None
        return desk.save(msgspec.convert(change, Change))


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    home = tmp_path_factory.mktemp("pristine")
    case = Case(home / "Jane Doe #1.mp4", home / "results" / "case")
    with VideoWriter(case.video, SIZE, FPS) as writer:
        for frame in range(1, FRAME_COUNT + 1):
            writer.write(numbered_picture(frame))
    case.analyze()
    return case


@pytest.fixture
def case(pristine, tmp_path):
    shutil.copytree(pristine.video.parent, tmp_path, dirs_exist_ok=True)
    return Case(tmp_path / pristine.video.name, tmp_path / "results" / "case")


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=found) as it:
        yield it


def colours_on_show(page, places):
    """Of the screen, at these pixels of the video."""
    shot = Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB")
    return [shot.resize(SIZE[::-1]).getpixel(place) for place in places]


@pytest.fixture
def page(browser):
    """A script error on it fails the test. `page.frame_on_show()` reads the picture's number."""
    with browser.new_context(viewport={"width": 1280, "height": 760}) as context:
        context.set_default_timeout(PATIENCE_MS)
        errors = []
        context.on("weberror", lambda error: errors.append(error.error))
        page = context.new_page()
        page.colours = lambda *places: colours_on_show(page, places)
        page.frame_on_show = lambda: sum(
            (green > 127) << bit
            for bit, (_, green, _) in enumerate(
                page.colours(*((16 * bit + 8, 8) for bit in range(BITS)))
            )
        )
        yield page
    assert not errors
