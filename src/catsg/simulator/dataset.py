"""Simulated surgeries as a `DATA` folder."""

from pathlib import Path

import msgspec

from catsg.errors import CatsgError
from catsg.files import write_whole
from catsg.graph.scene_graphs import RATE_HZ
from catsg.simulator.surgery import SIZE, film, simulate_graphs
from catsg.simulator.world import World
from catsg.terminal import progress

MOST_SURGERIES = 1000
LONGEST_S = 3600
SIDES = range(32, 2162, 2)


def simulate(
    output: Path,
    surgeries: int = 3,
    seed: int = 0,
    duration_s: float | None = None,
    graphs_only: bool = False,
    size: tuple[int, int] = SIZE,
    fps: float = RATE_HZ,
    split: bool = False,
) -> list[str]:
    """Write the surgeries and give their names. Data sets of different seeds share none.

    `size` is height and width. `split` sets a fifth aside to validate and a fifth to test.
    """
    fewest = 3 if split else 1
    if not fewest <= surgeries <= MOST_SURGERIES:
        raise CatsgError(f"the number of surgeries must be {fewest} to {MOST_SURGERIES}")
    if duration_s is not None and not 1 <= duration_s <= LONGEST_S:
        raise CatsgError(f"the duration must be 1 to {LONGEST_S} s")
    if any(side not in SIDES for side in size):
        raise CatsgError(f"the picture's sides must be even numbers from {SIDES[0]} to {SIDES[-1]}")
    if not RATE_HZ <= fps <= 60:
        raise CatsgError(f"the video's rate must be {RATE_HZ:g} to 60 frames a second")
    output = Path(output)
    if output.exists() and any(output.iterdir()):
        raise CatsgError(f"{output}: the folder is not empty")

    names = []
    with progress("Simulating", surgeries) as show:
        for own_seed in range(seed * MOST_SURGERIES, seed * MOST_SURGERIES + surgeries):
            if graphs_only:
                graphs = simulate_graphs(own_seed, duration_s)
            else:
                world = World(own_seed, duration_s)
                video, masks = (
                    output / "videos" / f"{world.name}.mp4",
                    output / "masks" / world.name,
                )
                graphs = film(world, video, masks, size, fps)
            graphs.save(output / f"{graphs.name}.json")
            names.append(graphs.name)
            show(len(names))
    if split:
        held = max(1, surgeries // 5)
        parts = {
            "train": names[: -2 * held],
            "val": names[-2 * held : -held],
            "test": names[-held:],
        }
        write_whole(output / "splits.json", msgspec.json.format(msgspec.json.encode(parts)))
    return names
