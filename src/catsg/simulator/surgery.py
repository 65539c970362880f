"""One simulated surgery, as graphs alone or as a video with its masks."""

from pathlib import Path

import numpy as np

from catsg.formats.masks import write_mask
from catsg.graph.cataract import CATSG
from catsg.graph.grounding import graphs_from_scenes, ground
from catsg.graph.scene_graphs import RATE_HZ, SceneGraphs
from catsg.graph.timebase import release_keys
from catsg.simulator.drawing import Microscope
from catsg.simulator.geometry import computed_nodes
from catsg.simulator.world import World
from catsg.video.writing import VideoWriter

SIZE = (360, 640)
"""Height and width."""


def simulate_graphs(seed: int, duration_s: float | None = None) -> SceneGraphs:
    """A surgery's labelled graphs at 5 records a second, without drawing it."""
    world = World(seed, duration_s)
    return world.label(computed_nodes(world))


def film(
    world: World,
    video: Path,
    masks: Path | None = None,
    size: tuple[int, int] = SIZE,
    fps: float = RATE_HZ,
) -> SceneGraphs:
    """Write the video and each record's mask, and give the graphs that are read off those masks."""
    times = np.arange(max(1, round(world.duration_s * fps))) / fps
    keys = release_keys(len(times), fps)
    microscope = Microscope(world, times, size)
    with VideoWriter(video, size, fps, preset="superfast") as writer:
        for moment in range(len(times)):
            writer.write(microscope.picture(moment))
    scenes = []
    for key in keys:
        mask = microscope.mask(key - 1)
        scenes.append(ground(mask, CATSG))
        if masks:
            write_mask(mask, masks / f"{key}.png", CATSG)
    return world.label(graphs_from_scenes(scenes, CATSG, keys, times[keys - 1], size[1] / size[0]))
