"""Tip path lengths read off a simulated surgery's true masks, against the simulator's own paths."""

import argparse

import numpy as np

from catsg import CATSG
from catsg.graph.eye import against_eye
from catsg.graph.grounding import graphs_from_scenes, ground
from catsg.measures.motion import FIELD
from catsg.measures.surgery import LIMBUS_MM, measure
from catsg.simulator.drawing import Microscope
from catsg.simulator.world import World

SIZE = 288, 512


def from_masks(microscope, times):
    scenes = [ground(microscope.mask(moment), CATSG) for moment in range(len(times))]
    return graphs_from_scenes(scenes, CATSG, np.arange(len(times)) + 1, times, SIZE[1] / SIZE[0])


def true_path_mm(world):
    """At 200 places a second, within the field that the measure covers."""
    tracks = world.tracks(np.arange(0, world.record_times[-1], 0.005))
    radii = sum(abs(np.diff(t.tip))[abs(t.tip[1:]) < FIELD].sum() for t in tracks)
    return radii * LIMBUS_MM / 2


def unsteady(microscope, times):
    """Zoom between 0.7 and 1.1 of the usual, and pan by up to 0.18 picture heights."""
    microscope.scale *= 0.9 + 0.2 * np.sin(times / 5)
    microscope.centre += SIZE[0] * (0.18 * np.sin(times / 1.3) + 0.05j * np.cos(times / 0.7))
    return microscope


def still_instrument(world, times):
    microscope = unsteady(Microscope(world, times, SIZE), times)
    track, count = max(microscope.tracks, key=lambda t: len(t.moments)), len(times)
    deepest = abs(track.tip).argmin()
    tip, axis = np.full(count, track.tip[deepest]), np.full(count, track.axis[deepest])
    microscope.tracks = [track._replace(moments=np.arange(count), tip=tip, axis=axis)]
    return microscope


def with_noise(graphs, mm, seed):
    """Tips tremble by `mm` along each axis, and one in fifty leaps by some 3 mm."""
    random = np.random.default_rng(seed)
    leaps = random.random((*graphs.tip.shape[:2], 1)) < 0.02
    radii = random.normal(size=graphs.tip.shape) * np.where(leaps, 3, mm) / (LIMBUS_MM / 2)
    shift = radii * graphs.limbus[:, None, 2:] / [graphs.aspect_ratio, 1]
    return graphs.replace(
        tip=(graphs.tip + shift).astype(np.float32),
        provenance={"nodes": "model trained on real labels"},
    )


def summed_mm(graphs):
    """What adding up the distances between records gives."""
    places = against_eye(graphs.tip, graphs) @ [1, 1j]
    return np.nansum(abs(np.diff(places, axis=0))[abs(places[1:]) < FIELD]) * LIMBUS_MM / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--duration", type=float, default=300)
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        world = World(seed, arguments.duration)
        times, truth = world.record_times, true_path_mm(world)
        plain = from_masks(Microscope(world, times, SIZE), times)
        moved = from_masks(unsteady(Microscope(world, times, SIZE), times), times)
        still = from_masks(still_instrument(world, times[:300]), times[:300])
        noisy, trembling = with_noise(plain, 0.2, seed), with_noise(still, 0.2, seed)
        path = [measure(g).whole.path_mm for g in (plain, moved, still, noisy, trembling)]
        print(
            f"seed {seed}, {truth:.0f} mm: error {path[0] / truth - 1:+.1%}; under zoom and pan "
            f"{path[1] / path[0] - 1:+.1%}; still {path[2]:.1f} mm a minute\n"
            f"  as a model's, with noise: error {path[3] / truth - 1:+.1%} (plain sum "
            f"{summed_mm(noisy) / truth - 1:+.1%}); "
            f"still {path[4]:.1f} ({summed_mm(trembling):.0f})"
        )


if __name__ == "__main__":
    main()
