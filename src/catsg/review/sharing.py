"""A report to hand on: under a pseudonym, with a silent, cropped copy of its video."""

import dataclasses
import re
import secrets
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from PIL import Image

from catsg.errors import CatsgError
from catsg.files import write_whole
from catsg.formats.edits import Note
from catsg.formats.result import Result
from catsg.graph.eye import limbus_circles
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.timebase import end_times
from catsg.review.footage import Source, analyzed_recording
from catsg.review.report import REPORT, report_html
from catsg.terminal import progress
from catsg.video.reading import Recording
from catsg.video.sample import Crop
from catsg.video.writing import copy_for_browser

MARGIN = 1.25
"""In limbus radii from the eye's centre: enough for the incisions."""
NARROWEST = 0.05


class Sharing(NamedTuple):
    output: Path | None = None
    name: str | None = None
    crop: str | None = None
    notes: bool = True


def around_the_eye(graphs: SceneGraphs) -> Crop:
    """Recorders burn names and dates into the edges of the picture, which this leaves out."""
    circles = limbus_circles(graphs)
    circles = circles[np.isfinite(circles).all(1) & graphs.assessed]
    if not len(circles):
        raise CatsgError(f"{graphs.name}: no eye was found to crop to; give --crop")
    reach = MARGIN * circles[:, 2:] / (graphs.aspect_ratio or 1, 1)
    x1, y1 = np.quantile(circles[:, :2] - reach, 0.05, axis=0).clip(0, 0.9).round(3).tolist()
    x2, y2 = np.quantile(circles[:, :2] + reach, 0.95, axis=0).clip(0.1, 1).round(3).tolist()
    return x1, y1, x2, y2


def _parse_crop(text: str) -> Crop:
    try:
        x1, y1, x2, y2 = map(float, text.split(","))
    except ValueError:
        x1 = y1 = x2 = y2 = 0
    if not (0 <= x1 < x2 <= 1 and 0 <= y1 < y2 <= 1):
        raise CatsgError(f"--crop {text}: give left, top, right and bottom, as in 0.2,0,0.8,1")
    if min(x2 - x1, y2 - y1) < NARROWEST:
        raise CatsgError(f"--crop {text}: keep at least {NARROWEST:.0%} of the width and height")
    return x1, y1, x2, y2


def _anonymous(result: Result, name: str, notes: bool) -> Result:
    """Without what may hold the name of a file or a person, or a date."""
    summary = result.model_summary
    damage = ("Some frames could not be read.",) if summary.video.damage else ()
    model = replace(summary.model, name="default" if summary.model.name == "default" else "custom")
    summary = replace(summary, name=name, model=model, video=replace(summary.video, damage=damage))
    done = tuple(
        replace(edit, by="", at=None)
        for edit in result.edits.done
        if notes or not isinstance(edit, Note)
    )
    return dataclasses.replace(
        result, model_summary=summary, edits=replace(result.edits, done=done)
    )


def _copy_stills(result: Result, recording: Recording, folder: Path, crop: Crop) -> Source:
    graphs = result.graphs
    for sample in recording.frames(graphs.frames[result.model_graphs.assessed].tolist()):
        Image.fromarray(sample.rgb(crop=crop)).save(folder / f"{sample.key}.jpg", quality=90)
    return {"stills": [f"{frame}.jpg" for frame in graphs.frames]}


def _copy_video(result: Result, folder: Path, crop: Crop) -> Source:
    """Footage without an eye may show the room or a face. It is cut off the ends, or made black."""
    times, with_eye = result.graphs.require_times(), result.model_graphs.assessed
    start_s, end_s = float(times[with_eye][0]), float(end_times(times)[with_eye][-1])

    def hidden(time_s: float) -> bool:
        record = max(int(np.searchsorted(times, time_s + 1e-3)) - 1, 0)
        between = time_s > times[record] + 1e-3
        return not with_eye[record : record + 1 + between].all()

    with progress("Copying the video", end_s) as advance:
        copy_for_browser(
            result.video_paths,
            folder / "video.mp4",
            start_s,
            end_s,
            crop,
            on_progress=advance,
            hidden=hidden,
        )
    return {"urls": ["video.mp4"], "start": start_s}


def share(result: Result, sharing: Sharing, limbus_mm: float | None = None) -> Path:
    """Make `<output>/<pseudonym>/`, whole or not at all, and give the report in it."""
    name = sharing.name or f"case-{secrets.token_hex(3)}"
    if not re.fullmatch(r"\w([\w .-]{0,78}\w)?", name):
        raise CatsgError(f"--name {name!r}: use up to 80 letters, digits, spaces, dots and dashes")
    folder = (sharing.output or Path("shared")) / name
    if folder.exists():
        raise CatsgError(f"{folder}: it exists already; choose another --name or -o")
    if not result.model_graphs.assessed.any():
        raise CatsgError(f"{result.folder}: no eye was found in it, so there is nothing to share")
    crop = _parse_crop(sharing.crop) if sharing.crop else around_the_eye(result.graphs)
    recording = analyzed_recording(result) if result.summary.video.paths else None
    draft = folder.with_name(f".draft-{secrets.token_hex(6)}")
    draft.mkdir(parents=True)
    try:
        source: Source = {}
        if recording and recording.stills:
            source = _copy_stills(result, recording, draft, crop)
        elif recording:
            source = _copy_video(result, draft, crop)
        anonymous = _anonymous(result, name, sharing.notes)
        write_whole(draft / REPORT, report_html(anonymous, source, crop, limbus_mm))
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return folder / REPORT
