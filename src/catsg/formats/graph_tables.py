"""A surgery's graphs as three tables that join on `frame`. What is absent is null."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from catsg.graph.scene_graphs import Floats, SceneGraphs

_NODE_COLUMNS = {
    "pos": ("x", "y"),
    "size": ("size",),
    "box": ("x1", "y1", "x2", "y2"),
    "tip": ("tip_x", "tip_y"),
    "score": ("score",),
}


def _named(ids: NDArray[Any], names: tuple[str, ...]) -> pl.Series:
    # UNDETERMINED is -1, and so picks the None.
    return pl.Series([*names, None], dtype=pl.String).gather(ids.astype(np.int64))


def _numbers(names: tuple[str, ...], values: Floats | None, count: int) -> dict[str, pl.Series]:
    values = np.full((count, len(names)), np.nan, np.float32) if values is None else values
    columns = values.reshape(count, len(names)).T
    return {name: pl.Series(c, nan_to_null=True) for name, c in zip(names, columns, strict=True)}


def records_table(graphs: SceneGraphs) -> pl.DataFrame:
    times = np.full(len(graphs), np.nan) if graphs.times is None else graphs.times
    return pl.DataFrame(
        {
            "frame": graphs.frames,
            "time_s": pl.Series(times, nan_to_null=True),
            "step": _named(graphs.steps, graphs.vocabulary.steps),
            **_numbers(("step_score",), graphs.step_score, len(graphs)),
            "technique": _named(graphs.techniques, graphs.vocabulary.techniques),
            "assessed": graphs.assessed,
        }
    )


def nodes_table(graphs: SceneGraphs) -> pl.DataFrame:
    record, node = np.nonzero(graphs.present)
    columns = {
        "frame": pl.Series(graphs.frames[record]),
        "object": _named(node, graphs.vocabulary.objects),
    }
    for array, names in _NODE_COLUMNS.items():
        values = getattr(graphs, array)
        columns |= _numbers(names, None if values is None else values[record, node], len(node))
    return pl.DataFrame(columns)


def relations_table(graphs: SceneGraphs) -> pl.DataFrame:
    rows, vocabulary = graphs.relations, graphs.vocabulary
    return pl.DataFrame(
        {
            "frame": graphs.frames[rows["record"]],
            "subject": _named(rows["subject"], vocabulary.objects),
            "predicate": _named(rows["predicate"], vocabulary.predicates),
            "object": _named(rows["object"], vocabulary.objects),
            **_numbers(("score",), rows["score"].copy(), len(rows)),
        }
    )
