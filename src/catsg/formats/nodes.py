"""Nodes from labels that give only boxes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from catsg.formats.units import in_pixels
from catsg.graph.scene_graphs import SceneGraphs


def with_boxes(
    graphs: SceneGraphs, record: NDArray[Any], node: NDArray[Any], xywh: NDArray[Any]
) -> SceneGraphs:
    """Boxes of one class merge. A node without a position is placed at its box's centre."""
    if not len(record):
        return graphs
    shape = graphs.present.shape
    box = np.full((*shape, 4), np.nan, np.float32) if graphs.box is None else graphs.box.copy()
    np.fmin.at(box[..., :2], (record, node), xywh[:, :2])
    np.fmax.at(box[..., 2:], (record, node), xywh[:, :2] + xywh[:, 2:])
    centre = (box[..., :2] + box[..., 2:]) / 2
    return graphs.replace(
        present=graphs.present | ~np.isnan(box[..., 0]),
        box=box,
        pos=centre if graphs.pos is None else np.where(np.isnan(graphs.pos), centre, graphs.pos),
        units="pixel" if in_pixels(box) else "fraction",
    )
