"""What a file leaves unsaid: the times of its frame numbers and the units of its positions."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import RATE_HZ, Floats, SceneGraphs

FrameSize = str | tuple[int, int] | None


def release_times(frames: NDArray[np.int64]) -> NDArray[np.float64] | None:
    """Record k is at k/5 s if the keys run as the release's do: from 1, and 5 or 6 apart."""
    gaps = np.diff(frames)
    if len(gaps) < 2 or frames[0] != 1 or gaps.max() > 6 or gaps[:-1].min() < 5:
        return None
    times = np.arange(len(frames)) / RATE_HZ
    if gaps[-1] < 5:
        times[-1] = times[-2] + gaps[-1] / gaps[:-1].mean() / RATE_HZ
    return times


def with_times(graphs: SceneGraphs, source_fps: float | None) -> SceneGraphs:
    """Times for records that have none. Frame 1 is at 0 s, unless there is a frame 0."""
    if graphs.times is not None or source_fps is None:
        return graphs
    if not 0 < source_fps < np.inf:
        raise CatsgError(f"--source-fps {source_fps} is not a frame rate")
    return graphs.replace(times=(graphs.frames - graphs.frames.min(initial=1)) / source_fps)


def parse_frame_size(frame_size: str | tuple[int, int]) -> tuple[int, int]:
    """Width and height."""
    if not isinstance(frame_size, str):
        return frame_size
    match = re.fullmatch(r"\s*([1-9]\d{0,4})\s*[xX\u00d7]\s*([1-9]\d{0,4})\s*", frame_size)
    if not match:
        raise CatsgError(f"--frame-size {frame_size!r} is not a width and a height like 1920x1080")
    return int(match[1]), int(match[2])


def in_pixels(values: Floats | None) -> bool:
    return values is not None and bool((values > 1.5).any())


def with_fractions(graphs: SceneGraphs, frame_size: FrameSize) -> SceneGraphs:
    """Divide whichever arrays are in pixels by the picture's size."""
    if frame_size is None:
        return graphs
    width, height = parse_frame_size(frame_size)
    if graphs.units == "fraction":
        return graphs
    corner = (width, height)
    scales = {"pos": corner, "tip": corner, "box": corner * 2, "size": width * height}
    changes: dict[str, Any] = {}
    for name, scale in scales.items():
        values = getattr(graphs, name)
        if in_pixels(values):
            changes[name] = values / np.array(scale, np.float32)
            outside = np.argwhere(changes[name] > 1.01)
            if len(outside):
                raise CatsgError(
                    f"frame {graphs.frames[outside[0, 0]]}: {name} {values[tuple(outside[0])]:g} "
                    f"does not fit into --frame-size {width}x{height}"
                )
    return graphs.replace(**changes, units="fraction", aspect_ratio=width / height)
