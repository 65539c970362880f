"""A simulated surgery's pictures through the analyzer, forwards and backwards."""

import argparse

import numpy as np

from benchmarks.relations_real import HEIGHT, WIDTH, analyzed
from catsg.graph.cataract import CATSG
from catsg.inference.model_folder import Model
from catsg.simulator.drawing import Microscope
from catsg.simulator.surgery import simulate_graphs
from catsg.simulator.world import World

PREDICATES = ("Inserting", "Retracting")


def standing(graphs, predicate: str):
    """(records, subjects)"""
    rows, table = graphs.semantic, np.zeros_like(graphs.present)
    rows = rows[rows["predicate"] == CATSG.id("predicate", predicate)]
    table[rows["record"], rows["subject"]] = True
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--seed", type=int, default=900_000)
    parser.add_argument("--duration", type=float, default=100)
    arguments = parser.parse_args()
    model, truth = Model(arguments.model), simulate_graphs(arguments.seed, arguments.duration)
    view = Microscope(World(arguments.seed, arguments.duration), truth.times, (HEIGHT, WIDTH))
    moments = range(len(truth))
    forwards, backwards = (
        analyzed(model, map(view.picture, way)) for way in (moments, moments[::-1])
    )
    # A record names the move that led to it. Backwards, that move ends one picture earlier.
    played = {"forwards": forwards[1:], "backwards": backwards[:0:-1]}
    for true in PREDICATES:
        where = standing(truth[1:], true)
        for way, graphs in played.items():
            said = ", ".join(f"{p} {standing(graphs, p)[where].mean():.1%}" for p in PREDICATES)
            print(f"Simulated: {where.sum()} records of true {true}, played {way}: {said}")


if __name__ == "__main__":
    main()
