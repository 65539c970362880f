"""30-frame windows to PyG: batches from `Windows` against a plain loop over each window."""

import bisect
import json
import statistics
import time

import numpy as np
import torch
from torch_geometric.data import Batch, Data

from catsg.formats.release import records
from catsg.simulator.surgery import simulate_graphs
from catsg.training.dynamic_graph import Windows


def plain_window(frames, times, last, vocabulary, window, stride_s):
    """The obvious way, from records as `json.load` gives them."""
    objects = {name: number for number, name in enumerate(vocabulary.objects)}
    kinds = [*vocabulary.predicates, "temporal"]
    one_hot = {kind: [float(kind == other) for other in kinds] for kind in kinds}
    x, ends, attributes, newer = [], [], [], {}
    for offset in range(window):
        moment = times[last] - offset * stride_s
        place = min(bisect.bisect_right(times, moment + 0.09) - 1, last)
        if place < 0 or moment - times[place] > 2.000001:
            newer = {}
            continue
        record, here, edges = frames[place], {}, set()
        for name, pos, size in zip(record["entities"], record["pos"], record["size"], strict=True):
            here[name] = len(x)
            features = [0.0] * len(objects)
            features[objects[name]] = 1.0
            x.append([*features, offset / window, *pos, size, 1.0])
            if name in newer:
                ends += [(here[name], newer[name]), (newer[name], here[name])]
                attributes += [one_hot["temporal"]] * 2
        for one, other in record["geometric_relations"]:
            edges |= {(one, "Close to", other), (other, "Close to", one)}
        for subject, predicate, target in edges.union(record["semantic_relations"]):
            if subject in here and target in here:
                ends.append((here[subject], here[target]))
                attributes.append(one_hot[predicate])
        newer = here
    return Data(
        x=torch.tensor(x).reshape(-1, len(objects) + 5),
        edge_index=torch.tensor(ends, dtype=torch.long).reshape(-1, 2).T,
        edge_attr=torch.tensor(attributes).reshape(-1, len(kinds)),
    )


def main(batch_size=64, rounds=5):
    graphs = simulate_graphs(0)
    frames, times = [record for _, record in records(graphs)], graphs.times.tolist()
    order = np.random.default_rng(0).permutation(len(graphs))
    batches = np.array_split(order, len(order) // batch_size)

    def loop():
        for chosen in batches:
            Batch.from_data_list(
                [plain_window(frames, times, n, graphs.vocabulary, 30, 3.0) for n in chosen]
            )

    def ours():
        windows = Windows([graphs], 30, 3.0)
        for chosen in batches:
            windows.batch(chosen)

    seconds = {loop: [], ours: []}
    for _ in range(rounds):
        for way, taken in seconds.items():
            start = time.process_time()
            way()
            taken.append(time.process_time() - start)
    slow, fast = (statistics.median(taken) for taken in seconds.values())
    figures = {
        "windows": len(graphs),
        "loop_per_s": len(graphs) / slow,
        "ours_per_s": len(graphs) / fast,
        "times_faster": slow / fast,
    }
    print(json.dumps({name: round(value, 1) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
