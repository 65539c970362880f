"""The timeline of steps, interactions and instruments: plain HTML that needs no script."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catsg.graph.colours import as_hex, object_colours, predicate_colours, step_colours
from catsg.graph.events import runs
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.graph.timebase import end_times
from catsg.graph.tracks import Interval, axis_times, intervals, tracks_of
from catsg.review.pages import clock, render

TICK_SPACINGS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200)


class Bar(NamedTuple):
    left: float
    width: float
    """Both in per cent of the timeline."""
    label: str
    title: str
    colour: str | None
    by_person: bool = False
    row: int = 0
    number: int | None = None
    """Of an interaction, its place among all of them."""


class Lane(NamedTuple):
    name: str
    colour: str
    bars: Sequence[Bar] = ()
    rows: int = 1
    path: str = ""
    """Bars without labels, which may be thousands, as one SVG path."""
    remark: str = ""


class Axis:
    """Places records between 0 and 100 per cent."""

    def __init__(self, graphs: SceneGraphs) -> None:
        self.times = axis_times(graphs)
        self.ends = end_times(self.times)
        self.start, self.end = float(self.times[0]), float(self.ends[-1])
        self._frames = graphs.frames if graphs.times is None else None
        self._lefts, self._rights = self.percent(self.times), self.percent(self.ends)

    def percent(self, seconds: NDArray[np.float64]) -> list[float]:
        return ((seconds - self.start) / (self.end - self.start) * 100).round(4).tolist()

    def place(self, first: int, last: int) -> tuple[float, float]:
        return self._lefts[first], round(self._rights[last] - self._lefts[first], 4)

    def moment(self, record: int) -> str:
        frames = self._frames
        return clock(self.times[record]) if frames is None else f"frame {frames[record]}"

    def stretch(self, first: int, last: int) -> str:
        end = clock(self.ends[last]) if self._frames is None else self._frames[last]
        return f"{self.moment(first)} to {end}"

    def ticks(self) -> list[tuple[float, str]]:
        if self._frames is not None:
            records = range(0, len(self.times), -(-len(self.times) // 6))
            return [(self._lefts[record], self.moment(record)) for record in records]
        length = self.end - self.start
        spacing = next((s for s in TICK_SPACINGS_S if length / s <= 8), length / 8)
        seconds = np.arange(np.ceil(self.start / spacing), self.end / spacing - 0.3) * spacing
        return list(zip(self.percent(seconds), map(clock, seconds), strict=True))


def stretches(flags: NDArray[np.bool_], times: NDArray[np.float64]) -> list[list[int]]:
    """First and last record of each unbroken run of True."""
    first, last = runs(flags, times)
    return np.column_stack([first, last])[flags[first]].tolist()


def step_bars(graphs: SceneGraphs, axis: Axis, by_person: NDArray[np.bool_] | None) -> list[Bar]:
    vocabulary, colours = graphs.vocabulary, as_hex(step_colours(graphs.vocabulary))
    no_eye = UNDETERMINED - 1
    steps = np.where((graphs.steps == UNDETERMINED) & ~graphs.assessed, no_eye, graphs.steps)
    names = [*map(vocabulary.long_name, vocabulary.steps), "No eye in view", "Not determined"]
    bars = []
    for first, last in np.column_stack(runs(steps, axis.times)).tolist():
        step = steps[first]
        title = f"{names[step]}, {axis.stretch(first, last)}"
        own = by_person is not None and bool(by_person[first : last + 1].all())
        colour = colours[step] if step >= 0 else None
        bars.append(Bar(*axis.place(first, last), names[step], title, colour, own))
    return bars


def _interaction_lanes(graphs: SceneGraphs, axis: Axis, found: Sequence[Interval]) -> list[Lane]:
    """One lane a predicate, in the colours of the subjects; overlapping bars are stacked."""
    vocabulary, colours = graphs.vocabulary, as_hex(object_colours(graphs.vocabulary))
    names = [vocabulary.long_name(name) for name in vocabulary.objects]
    bars: list[list[Bar]] = [[] for _ in vocabulary.predicates]
    row_ends: list[list[int]] = [[] for _ in vocabulary.predicates]
    for number, ((subject, predicate, target), first, last, by_person) in enumerate(found):
        ends = row_ends[predicate]
        row = next((row for row, end in enumerate(ends) if end < first), len(ends))
        ends[row : row + 1] = [last]
        verb = vocabulary.predicates[predicate]
        title = f"{names[subject]}: {verb} → {names[target]}, {axis.stretch(first, last)}"
        place = axis.place(first, last)
        bars[predicate].append(
            Bar(*place, names[subject], title, colours[subject], by_person, row, number)
        )
    lanes = []
    for predicate, colour in enumerate(as_hex(predicate_colours(vocabulary))):
        name = vocabulary.predicates[predicate]
        remark = "not determined" * (name in graphs.undetermined_predicates)
        if bars[predicate] or remark:
            rows = len(row_ends[predicate]) or 1
            lanes.append(Lane(name, colour, bars[predicate], rows, remark=remark))
    return lanes


def _instrument_lanes(graphs: SceneGraphs, axis: Axis) -> list[Lane]:
    vocabulary, colours = graphs.vocabulary, as_hex(object_colours(graphs.vocabulary))
    seen = np.flatnonzero(graphs.present.any(0) & vocabulary.is_instrument)
    lanes = []
    for instrument in seen[graphs.present[:, seen].argmax(0).argsort(kind="stable")]:
        places = (axis.place(*run) for run in stretches(graphs.present[:, instrument], axis.times))
        path = "".join(f"M{left} 0h{width}v1h-{width}z" for left, width in places)
        name = vocabulary.long_name(vocabulary.objects[instrument])
        lanes.append(Lane(name, colours[instrument], path=path))
    return lanes


def lanes_html(
    graphs: SceneGraphs,
    interactions: Sequence[Interval],
    step_by_person: NDArray[np.bool_] | None = None,
    pins: Sequence[tuple[int, str, str]] = (),
) -> str:
    """For a page that has `timeline.css`. A pin is a record, a CSS class and a title."""
    axis = Axis(graphs)
    steps = step_bars(graphs, axis, step_by_person)
    return render(
        "timeline.html",
        axis=axis,
        steps=steps,
        legend={bar.label: bar.colour for bar in steps},
        groups={
            "Interactions": _interaction_lanes(graphs, axis, interactions),
            "In view": _instrument_lanes(graphs, axis),
        },
        pins=[(axis.place(record, record)[0], kind, title) for record, kind, title in pins],
    )


def timeline_html(graphs: SceneGraphs) -> str:
    """With its own styles, as for a notebook."""
    lanes = len(graphs) and lanes_html(graphs, intervals(tracks_of(graphs), axis_times(graphs)))
    return render("notebook.html", graphs=graphs, lanes=lanes)
