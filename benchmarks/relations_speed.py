"""The share of an analysis that goes to relations, and how long the demo and the simulator take."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks.footage import footage
from catsg.inference.analyzer import Analyzer
from catsg.inference.model_folder import Model
from catsg.pipeline.analysis import analyze
from catsg.simulator.surgery import simulate_graphs


def seconds(function, *arguments, **options) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def share_of_analysis(video: Path, output: Path) -> None:
    """Timed inside one run, since two runs differ by more than the whole cost."""
    spent, relate, model = [], Analyzer._relate, Model()

    def timed(*arguments):
        start = time.perf_counter()
        graphs = relate(*arguments)
        spent.append(time.perf_counter() - start)
        return graphs

    loading = seconds(model.load, "relations")
    with patch.object(Analyzer, "_relate", timed):
        whole = loading + seconds(analyze, video, output, model=model)
    cost = loading + sum(spent)
    print(f"Relations, loading included: {cost:.3f} of {whole:.1f} s, or {cost / whole:.2%}")


def per_record() -> None:
    head, graphs = Model().load("relations"), simulate_graphs(0)
    for name, size, new in (("in blocks of 200", 221, 200), ("alone with its history", 22, 1)):
        blocks = [graphs[first : first + size] for first in range(0, len(graphs) - size, 30)]
        total = sum(seconds(head, block, None) for block in blocks)
        print(f"One record {name}: {1000 * total / len(blocks) / new:.3f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of 1080p footage")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        share_of_analysis(footage(arguments.seconds), Path(scratch))
        per_record()
        for words in ("demo", "simulate --graphs-only --surgeries 50"):
            command = [
                sys.executable,
                "-m",
                "catsg",
                *words.split(),
                "-o",
                Path(scratch, words[:4]),
            ]
            taken = seconds(subprocess.run, command, check=True, capture_output=True)
            print(f"catsg {words}: {taken:.1f} s")


if __name__ == "__main__":
    main()
