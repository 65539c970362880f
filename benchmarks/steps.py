"""The default step model's recipe on CATARACTS's tool labels, over the folds of videos.csv.

Each fold is scored by a model trained on the other three, on the labels as they are and with a
segmenter's simulated mistakes.
"""

import argparse
import dataclasses
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.data import DATA
from catsg import recognize
from catsg.cli._printing import print_named
from catsg.formats.dataset import Dataset, open_dataset
from catsg.inference.model_folder import Model
from catsg.metrics.steps import score_steps
from catsg.training.degradation import degrade

FIGURES = ("video_accuracy", "accuracy", "macro_f1", "video_f1", "edit")


def add_folds_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--folds", type=Path, help="keep the folds' models here, or reuse them")


def fold_model(cataracts: Dataset, fold: int, folder: Path | None) -> Model:
    """The default recipe without the surgeries of `fold`."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(folder or scratch, f"fold{fold}")
        if not (output / "manifest.json").exists():
            from catsg.training.fast_steps import StepsRecipe
            from catsg.training.workflow import train_workflow_part

            others = [surgery for surgery in cataracts.surgeries if surgery.fold != fold]
            rest = dataclasses.replace(cataracts, surgeries=others)
            train_workflow_part("steps", rest, output, StepsRecipe(), hold_out=False)
        model = Model(output)
        model.load("steps")
    scored = {surgery.identity for surgery in cataracts.surgeries if surgery.fold == fold}
    if scored & set(model.parts["steps"].trained_on):
        raise SystemExit(f"{output} was trained on surgeries of its own fold")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folds_option(parser)
    folder = parser.parse_args().folds
    cataracts = open_dataset(DATA / "cataracts")
    folds = {surgery.fold for surgery in cataracts.surgeries}
    models = {fold: fold_model(cataracts, fold, folder) for fold in folds}
    truths = [surgery.graphs() for surgery in cataracts.surgeries]
    blind = cataracts.vocabulary.ids("object", Model().parts["segmenter"].unseen)
    rng = np.random.default_rng(1000)
    inputs = {"labels": truths, "degraded": [degrade(graphs, rng, blind) for graphs in truths]}
    rows, recalls = {}, {name: {} for name in cataracts.vocabulary.steps}
    for kind, shown in inputs.items():
        for form, online in (("online", True), ("ahead", False)):
            answers = [
                recognize(graphs, model=models[surgery.fold], online=online)
                for graphs, surgery in zip(shown, cataracts.surgeries, strict=True)
            ]
            scores = score_steps(truths, answers)
            low, high = scores.intervals["video_accuracy"]
            rows[f"{kind}, {form}"] = {name: scores[name] for name in FIGURES}
            rows[f"{kind}, {form}"]["95 % interval"] = f"{low:.1f} to {high:.1f}"
            for name, row in scores.per_class.items():
                recalls[name][f"{kind}, {form}"] = row.get("recall")
    print_named(rows, "input", "Steps against the recovered labels")
    print_named(recalls, "step", "Recall")


if __name__ == "__main__":
    main()
