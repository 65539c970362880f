"""`fast`, without looking ahead, against the tuned 30-frame GATv2 on CATARACTS's tool labels.

Scores come from 4 folds and 3 seeds, and are shared with `catsg reproduce table4 -o DIR`: the
first run takes about 15 minutes, and a later one with the same folder less. Times are processor
time on one thread, measured anew in every run, with both models in PyTorch.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.data import DATA
from catsg.baselines.fast_rows import FastFits
from catsg.baselines.gatv2 import STEPS, GATv2
from catsg.baselines.gatv2_tuning import tuned
from catsg.baselines.held_out import training_graphs
from catsg.baselines.reproduction import Options, Request
from catsg.baselines.table4 import Table4, figures_of
from catsg.formats.dataset import open_dataset
from catsg.training.loop import Hardware

SEEDS = range(3)
LENGTHS = (50, 100, 200, 400, 800, None)
"""Optimiser steps of `fast`, tried in turn until it scores as GATv2 does; None is the preset's."""


def over_seeds(run, way=""):
    runs = [figures_of(run(seed), way) for seed in SEEDS]
    return {name: np.array([figures[name] for figures in runs]) for name in runs[0]}


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def shortest_fast(request, target):
    for steps in LENGTHS:
        fits = FastFits(request, steps)
        score = over_seeds(fits.held_out, "online")["video_accuracy"].mean()
        print(f"fast after {steps or 'all'} steps: {score:.2f} per-video accuracy")
        if score >= target:
            return fits, True
    return fits, False


def seconds(request, fits):
    """To fit GATv2, to fit `fast`, and for each to predict the held-out surgeries; summed."""
    cpu, vocabulary, total = Hardware("cpu"), request.dataset.vocabulary, np.zeros(4)
    # The first optimiser of a process imports much of PyTorch.
    GATv2(STEPS.but(steps=1), vocabulary).fit(request.graphs(request.splits[0].val), cpu)
    for split in request.splits:
        gatv2 = GATv2(tuned(request, split, STEPS), vocabulary)
        total[0] += timed(gatv2.fit, training_graphs(request, split), cpu)[1]
        fast, fit_s = timed(fits.fit, split, 0)
        total[1] += fit_s
        for graphs in request.graphs(split.test):
            total[2:] += timed(gatv2, graphs)[1], timed(fast, graphs, True)[1]
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("reproduction"))
    output = parser.parse_args().output
    torch.set_num_threads(1)
    request = Request(open_dataset(DATA / "cataracts"), output / "table4", Options(device="cpu"))
    table = Table4(request)
    peer, ours = over_seeds(table.gatv2), over_seeds(table.fast.held_out, "online")
    for name in ("video_accuracy", "video_f1", "accuracy", "macro_f1"):
        theirs, own = peer[name], ours[name]
        print(
            f"{name}: GATv2 {theirs.mean():.2f} ± {theirs.std(ddof=1):.2f}, "
            f"fast {own.mean():.2f} ± {own.std(ddof=1):.2f}, {own.mean() - theirs.mean():+.2f}"
        )
    fits, reached = shortest_fast(request, peer["video_accuracy"].mean())
    total = seconds(request, fits)
    slow, quick = 1000 * total[2:] / len(request.dataset.surgeries)
    print(f"predict a surgery: GATv2 {slow:.0f} ms, fast {quick:.1f} ms, {slow / quick:.1f} times")
    slow, quick = total[:2] / len(request.splits)
    outcome = f"{quick:.2f} s, {slow / quick:.1f} times" if reached else "does not reach it"
    print(f"train to GATv2's score, its tuning apart: GATv2 {slow:.1f} s, fast {outcome}")


if __name__ == "__main__":
    main()
