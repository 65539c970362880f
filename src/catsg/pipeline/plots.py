"""Pictures of scores and of a data set's counts. Needs the `plots` extra."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from catsg.files import replacing
from catsg.graph.colours import step_colours
from catsg.graph.scene_graphs import SceneGraphs
from catsg.metrics.scores import Scores, ratio

# Names are the users', and a dollar sign in one is not mathematics.
_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_BLUE = "#0072b2"
_COLUMNS = 1500
_VIDEOS_PER_PAGE = 40


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


@rc_context(_STYLE)
def plot_bars(values: Mapping[str, float], label: str, path: Path, log: bool = False) -> None:
    figure = Figure((7, 1 + 0.24 * len(values)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        list(values), list(values.values()), color=_BLUE, log=log and any(values.values())
    )
    axes.bar_label(bars, [f"{value:,.0f}" for value in values.values()], padding=3)
    axes.set(xlabel=label, ylim=(len(values) - 0.4, -0.6))
    _save(figure, path)


@rc_context(_STYLE)
def _plot_confusion(scores: Scores, path: Path) -> None:
    counts, names = np.array(scores.confusion), np.array([*scores.labels, "no answer"])
    rows, columns = counts.any(1), counts.any(0) | np.append(counts.any(1), False)
    shares = 100 * ratio(counts, counts.sum(1, keepdims=True))[rows][:, columns]
    figure = Figure(np.add(2.6, 0.33 * np.array(shares.shape[::-1])), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    for row, column in np.argwhere(shares >= 0.5).tolist():
        share = shares[row, column]
        ink = "white" if share > 55 else "black"
        axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=ink, size=7)
    axes.set_xticks(range(columns.sum()), names[columns], rotation=60, ha="right")
    axes.set_yticks(range(rows.sum()), names[:-1][rows])
    axes.set(xlabel="predicted", ylabel="true", title="% of each true class")
    _save(figure, path)


@rc_context(_STYLE)
def _plot_timelines(videos: Sequence[tuple[SceneGraphs, SceneGraphs]], path: Path) -> None:
    vocabulary = videos[0][0].vocabulary
    palette = np.vstack([step_colours(vocabulary), [255, 255, 255]]) / 255
    strips = np.full((len(videos), 3, _COLUMNS), -1)
    for strip, (truth, prediction) in zip(strips, videos, strict=True):
        shown = np.arange(_COLUMNS) * len(truth) // _COLUMNS
        strip[:2] = truth.steps[shown], prediction.steps[shown]
    figure = Figure((12, 1.6 + 0.36 * len(videos)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(palette[strips.reshape(-1, _COLUMNS)], aspect="auto", interpolation="nearest")
    axes.set_yticks(np.arange(len(videos)) * 3 + 0.5, [truth.name for truth, _ in videos])
    axes.set(xticks=[], title="Truth above prediction, each video from start to end")
    steps = np.unique(strips[strips >= 0])
    legend = [Patch(color=palette[step], label=vocabulary.steps[step]) for step in steps]
    figure.legend(handles=legend, loc="outside lower center", ncols=7, frameon=False)
    _save(figure, path)


def plot_scores(
    scores: Scores, timelines: Sequence[tuple[SceneGraphs, SceneGraphs]], folder: Path
) -> None:
    if scores.confusion:
        _plot_confusion(scores, folder / "confusion.png")
    else:
        plot_bars(
            {name: row["f1"] for name, row in scores.per_class.items()}, "F1", folder / "f1.png"
        )
    for page, first in enumerate(range(0, len(timelines), _VIDEOS_PER_PAGE), 1):
        _plot_timelines(
            timelines[first : first + _VIDEOS_PER_PAGE], folder / f"timelines-{page}.png"
        )
