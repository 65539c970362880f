"""The `fast` technique model on CATARACTS's 21 technique labels, against the majority class.

Each surgery is scored by a model fitted to the other 20. With --folds, the model is also given
what an analysis would give it: degraded nodes, and steps from a step model that lacks the surgery.
"""

import argparse

import numpy as np
from scipy.stats import binomtest

from benchmarks.data import DATA
from benchmarks.steps import add_folds_option, fold_model
from catsg import recognize
from catsg.cli._printing import print_named
from catsg.formats.dataset import open_dataset
from catsg.graph.scene_graphs import UNDETERMINED
from catsg.training.degradation import degrade
from catsg.training.fast_technique import fit_fast_technique, technique_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folds_option(parser)
    folder = parser.parse_args().folds
    cataracts = open_dataset(DATA / "cataracts")
    surgeries = [s for s in cataracts.surgeries if technique_of(s.graphs()) != UNDETERMINED]
    graphs = [surgery.graphs() for surgery in surgeries]
    truth = np.array([technique_of(own) for own in graphs])
    models = [fit_fast_technique(graphs[:n] + graphs[n + 1 :]) for n in range(len(graphs))]
    inputs = {"tool labels, true steps": graphs}
    if folder:
        rng = np.random.default_rng(1000)
        steps = {fold: fold_model(cataracts, fold, folder) for fold in {s.fold for s in surgeries}}
        inputs["degraded, predicted steps"] = [
            recognize(degrade(s.graphs(), rng), model=steps[s.fold]) for s in surgeries
        ]
    majority = np.bincount(truth).max()
    right = {"majority class": majority}
    for name, shown in inputs.items():
        answers = [model(own) for model, own in zip(models, shown, strict=True)]
        right[name] = sum(
            a is not None and a.argmax() == t for a, t in zip(answers, truth, strict=True)
        )
    rows = {
        name: {
            "right": f"{count} of {len(truth)}",
            "accuracy": 100 * count / len(truth),
            "p": binomtest(count, len(truth), majority / len(truth), "greater").pvalue,
        }
        for name, count in right.items()
    }
    print_named(rows, "input", "p: the chance of so many or more at the majority's rate")


if __name__ == "__main__":
    main()
