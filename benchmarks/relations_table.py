"""Table 3 on unseen simulated surgeries: CatSGG, CatSGG+ and the fast head on one segmenter.

All three learn from every record of the same surgeries, with the same number of steps and pairs,
the same balancing, and thresholds chosen in the same way on the same validation surgeries.
"""

import argparse
import dataclasses
import tempfile
from pathlib import Path

import numpy as np

from catsg.cli._printing import print_table
from catsg.formats.dataset import open_dataset
from catsg.inference.model_folder import Model
from catsg.simulator.dataset import simulate
from catsg.training.relation_examples import SegmenterOutputs
from catsg.training.relation_fitting import FAST, PRESETS, fit_relations, score_head

ROWS = {"CatSGG": "catsgg", "CatSGG+": "catsgg+", "fast": "fast"}
WORK = Path(tempfile.gettempdir(), "catsg-relations-table")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--surgeries", type=int, default=10, help="3:1:1 to train, tune and test")
    parser.add_argument("--duration", type=float, default=80)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    data = WORK / f"{arguments.surgeries}x{arguments.duration:g}s"
    if not (data / "splits.json").exists():
        simulate(data, arguments.surgeries, 901, arguments.duration, size=(288, 512), split=True)
    dataset, outputs = open_dataset(data), SegmenterOutputs(Model(arguments.model), WORK / "cache")
    train, val, test = (
        [outputs.example(surgery) for surgery in dataset.split(name)]
        for name in ("train", "val", "test")
    )
    rows = []
    for name, preset in ROWS.items():
        own = PRESETS[preset]
        method = dataclasses.replace(
            FAST, input=own.input, rate=own.rate, steps=arguments.steps, pairs_per_step=128
        )
        scores = [
            score_head(fit_relations(train, val, method, queries=False, seed=seed).head, test)
            for seed in range(arguments.seeds)
        ]
        row = {c: np.mean([s.per_class[c]["f1"] for s in scores]) for c in scores[0].per_class}
        for figure in ("micro_f1", "macro_f1"):
            values = [s[figure] for s in scores]
            row[figure] = f"{np.mean(values):.2f} ± {np.std(values, ddof=len(values) > 1):.2f}"
        rows.append({"method": name} | row)
    print_table(
        rows,
        f"SIMULATED. F1, strict protocol, mean of {arguments.seeds} seeds; {len(train)} surgeries "
        f"to train, {len(val)} to tune and {len(test)} to test, of {arguments.duration:g} s each",
    )


if __name__ == "__main__":
    main()
