"""A comparison as one HTML file that opens from disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from catsg.files import write_whole
from catsg.graph.colours import as_hex, object_colours, step_colours
from catsg.measures.moments import IN_VIEW, STEP, during
from catsg.measures.motion import running_median
from catsg.pipeline.comparison import Comparison
from catsg.pipeline.library import Entry
from catsg.review.pages import render
from catsg.review.timeline import timeline_html

PAGE = "comparison.html"
HEADINGS = {
    "duration_s": "Duration",
    "path_mm": "Tip path, mm",
    "movements": "Movements",
    "off_centre_mm": "Off centre, mm",
    "pupil_mm": "Pupil, mm",
}
TREND_MEASURES = ("duration_s", "path_mm", "movements")


class Stretch(NamedTuple):
    """Of an instrument in view, in seconds from its step's start."""

    start_s: float
    length_s: float
    lane: int
    instrument: str
    colour: str


class Trend(NamedTuple):
    """Places are in per cent of the plot."""

    step: str | None
    highest: float
    points: list[tuple[float, float]]
    median: list[tuple[float, float]]
    subject: tuple[float, float] | None


def _stretches(entry: Entry, step: str) -> list[Stretch]:
    """The step's segments are laid end to end."""
    vocabulary, rows = entry.vocabulary, entry.moments
    colours, tools = as_hex(object_colours(vocabulary)), rows[rows["predicate"] == IN_VIEW]
    segments = rows[(rows["predicate"] == STEP) & (rows["subject"] == vocabulary.id("step", step))]
    found, lane_ends, before_s = [], list[float](), 0.0
    for n, segment in enumerate(segments):
        for tool, _, _, start_s, end_s, _ in during(tools, segments[n : n + 1]).tolist():
            lane = next((k for k, end in enumerate(lane_ends) if end <= start_s), len(lane_ends))
            lane_ends[lane : lane + 1] = [end_s]
            name = vocabulary.long_name(vocabulary.objects[tool])
            offset_s = before_s + start_s - segment["start_s"]
            found.append(Stretch(offset_s, end_s - start_s, lane, name, colours[tool]))
        before_s += segment["end_s"] - segment["start_s"]
    return found


def _trends(comparison: Comparison, measure: str) -> list[Trend]:
    cases, trends = comparison.trend, []
    for step in (row.step for row in comparison.rows):
        values = [(c.whole if step is None else c.steps.get(step, {})).get(measure) for c in cases]
        known = [n for n, value in enumerate(values) if value is not None]
        y = np.array([values[n] for n in known], float)
        if len(known) < 2 or not y.any():
            continue
        x = (3 + 94 * np.array(known) / (len(cases) - 1)).round(1).tolist()
        dots, line = (
            list(zip(x, (100 - 92 * heights / y.max()).round(1).tolist(), strict=True))
            for heights in (y, running_median(y, max(len(y) // 8 * 2 + 1, 5)))
        )
        marked = next(
            (dot for n, dot in zip(known, dots, strict=True) if cases[n].is_subject), None
        )
        trends.append(Trend(step, float(y.max()), dots, line if len(y) >= 5 else [], marked))
    return trends


def write_comparison(
    output: Path, comparison: Comparison, subject: Entry, others: Sequence[Entry]
) -> Path:
    """`output` is an HTML file, or a folder for `comparison.html`."""
    vocabulary, paired = subject.vocabulary, len(others) == 1
    shown = [subject, *others] if paired else [subject]
    steps = [row.step for row in comparison.rows if row.step]
    page = render(
        PAGE,
        comparison=comparison,
        paired=paired,
        surgeries=[(entry, timeline_html(entry.graphs())) for entry in shown],
        headings={
            name: heading
            for name, heading in HEADINGS.items()
            if any(row.measures[name].value is not None for row in comparison.rows)
        },
        colours=dict(zip(vocabulary.steps, as_hex(step_colours(vocabulary)), strict=True)),
        stretches={step: [_stretches(entry, step) for entry in shown] for step in steps},
        trends={name: found for name in TREND_MEASURES if (found := _trends(comparison, name))},
    )
    path = output if output.suffix.lower() in (".html", ".htm") else output / PAGE
    write_whole(path, page)
    return path
