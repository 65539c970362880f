"""The pupil's diameter and the eye's centration over time, as lines above the steps."""

import math
from typing import NamedTuple

import numpy as np

from catsg.graph.scene_graphs import SceneGraphs
from catsg.measures.surgery import Series
from catsg.review.timeline import Axis, Bar, step_bars


class Chart(NamedTuple):
    title: str
    path: str
    """In a box of 100 by 100. It breaks where nothing was measured."""
    levels: list[tuple[float, float]]
    """Distance from the top and value of each grid line."""
    steps: list[Bar]


def _chart(title: str, lefts: list[float], values: list[float | None], steps: list[Bar]) -> Chart:
    highest = max(value or 0 for value in values)
    spacing = 2 ** math.ceil(math.log2(max(highest, 1) / 5))
    top = (highest // spacing + 1) * spacing
    path = "".join(
        f"{'M' if before is None else 'L'}{left:.2f} {100 - value / top * 100:.1f}h0"
        for left, before, value in zip(lefts, [None, *values], values, strict=False)
        if value is not None
    )
    levels = np.arange(0, top + spacing / 2, spacing).tolist()
    return Chart(title, path, [(100 - level / top * 100, level) for level in levels], steps)


def eye_charts(graphs: SceneGraphs, axis: Axis, series: Series | None) -> list[Chart]:
    if series is None:
        return []
    lefts, steps = axis.percent(np.array(series.time_s)), step_bars(graphs, axis, None)
    lines = {
        "Pupil diameter, mm": series.pupil_mm,
        "Distance of the eye from the picture's centre, mm": series.off_centre_mm,
    }
    return [
        _chart(title, lefts, values, steps)
        for title, values in lines.items()
        if any(value is not None for value in values)
    ]
