"""Loading 50 simulated surgeries of the release's size, against `json.load` on the same files."""

import argparse
import json
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

import msgspec
import numpy as np

from catsg.formats.dataset import open_dataset
from catsg.formats.release import records
from catsg.graph.timebase import release_keys
from catsg.simulator.surgery import simulate_graphs

RECORDS = 164_162 // 50
RELATIONS_PER_RECORD = 11.03
KEYS = (
    "entities",
    "pos",
    "size",
    "bounding_box",
    "geometric_relations",
    "semantic_relations",
    "step",
    "technique",
)


def release_like(seed, odd_boxes):
    """The release's keys, with doubles in full. Relations are dropped at random down to its number,
    which also stands in for its flicker: a list that records repeat is quicker to read."""
    random = np.random.default_rng(seed)
    graphs = simulate_graphs(seed, RECORDS / 5)[:RECORDS]
    kept = random.permutation(len(graphs.relations))[: round(RELATIONS_PER_RECORD * len(graphs))]
    graphs = graphs.replace(
        frames=release_keys(6 * RECORDS, 29.19)[: len(graphs)],
        relations=graphs.relations[np.sort(kept)],
    )
    content = {}
    for frame, whole in records(graphs):
        content[frame] = {key: whole[key] for key in KEYS}
        for key in ("pos", "size", "bounding_box"):
            content[frame][key] = (np.array(whole[key]) * (1 - 1e-9 * random.random())).tolist()
        if odd_boxes:
            content[frame]["bounding_box"] = [box[::-1] for box in content[frame]["bounding_box"]]
    return msgspec.json.format(msgspec.json.encode(content), indent=0)


def with_json(folder):
    for path in sorted(folder.iterdir()):
        with path.open(encoding="utf-8") as file:
            json.load(file)


def with_catsg(folder):
    return [surgery.graphs() for surgery in open_dataset(folder).surgeries]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surgeries", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--odd-boxes", action="store_true", help="boxes that are only kept")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed in range(options.surgeries):
            (folder / f"surgery{seed}.json").write_bytes(release_like(seed, options.odd_boxes))
        seconds = {with_json: [], with_catsg: []}
        for _ in range(options.rounds):
            for way, taken in seconds.items():
                start = time.process_time()
                way(folder)
                taken.append(time.process_time() - start)
        tracemalloc.start()
        loaded = with_catsg(folder)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    theirs, ours = (statistics.median(taken) for taken in seconds.values())
    figures = {
        "records": sum(map(len, loaded)),
        "relations": sum(len(graphs.relations) for graphs in loaded),
        "json_load_s": theirs,
        "catsg_s": ours,
        "ratio": ours / theirs,
        "held_mb": held / 1e6,
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
