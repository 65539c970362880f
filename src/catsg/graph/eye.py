"""Positions measured against the eye, which takes the microscope's zoom and pan out of them."""

import numpy as np

from catsg.graph.scene_graphs import Floats, SceneGraphs

USUAL_ASPECT_RATIO = 16 / 9
"""CATARACTS's, assumed for graphs that do not say."""


def limbus_circles(graphs: SceneGraphs) -> Floats:
    """(T, 3) x, y and radius: fitted to the masks or, without those, from centroids and areas."""
    if graphs.limbus is not None:
        return graphs.limbus
    parts = graphs.vocabulary.ids("object", graphs.vocabulary.roles.limbus)
    if not parts or graphs.pos is None or graphs.size is None or graphs.units != "fraction":
        return np.full((len(graphs), 3), np.nan, np.float32)
    area = graphs.size[:, parts].sum(1)
    area = np.where(area > 0, area, np.nan)
    centre = (graphs.pos[:, parts] * graphs.size[:, parts, None]).sum(1) / area[:, None]
    radius = np.sqrt(area * (graphs.aspect_ratio or USUAL_ASPECT_RATIO) / np.pi)
    return np.column_stack([centre, radius]).astype(np.float32)


def against_eye(points: Floats, graphs: SceneGraphs, circles: Floats | None = None) -> Floats:
    """(T, N, 2) picture fractions as limbus radii from the eye's centre; NaN without a limbus."""
    circles = limbus_circles(graphs) if circles is None else circles
    stretch = np.array([graphs.aspect_ratio or USUAL_ASPECT_RATIO, 1], np.float32)
    return np.asarray((points - circles[:, None, :2]) * stretch / circles[:, None, 2:])
