"""Steps on CaDIS's stills, each surgery by a step model that has not seen it.

Video24 goes through the segmenter, which has not seen it either. For comparison, the step model
also reads the true masks: Video24's, and those of the segmenter's training surgeries.
"""

import argparse
from functools import cache

import polars as pl

from benchmarks.data import DATA
from benchmarks.steps import add_folds_option, fold_model
from catsg import analyze, recognize
from catsg.cli._printing import print_named
from catsg.formats.dataset import open_dataset
from catsg.formats.units import with_times
from catsg.inference.model_folder import Model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default", help="whose segmenter to use")
    add_folds_option(parser)
    arguments = parser.parse_args()
    model, cataracts = Model(arguments.model), open_dataset(DATA / "cataracts")
    if "train24" in model.parts["segmenter"].trained_on:
        raise SystemExit("this segmenter was trained on Video24")
    labelled = {surgery.identity: surgery for surgery in cataracts.surgeries}
    stills = {
        s.identity: s for s in open_dataset(DATA / "cadis").surgeries if s.identity in labelled
    }
    steps_model = cache(lambda fold: fold_model(cataracts, fold, arguments.folds))

    def fps(identity):
        timeline = labelled[identity].graphs()
        return (timeline.frames[-1] - 1) / timeline.times[-1]

    def from_masks(identity):
        return with_times(stills[identity].graphs().replace(times=None), fps(identity))

    def score(surgeries):
        row = {"stills": sum(map(len, surgeries.values())), "online": 0.0, "ahead": 0.0}
        for identity, graphs in surgeries.items():
            truth = pl.read_csv(DATA / f"cataracts/steps/{identity}.csv")["Steps"].to_numpy()
            held_out = steps_model(labelled[identity].fold)
            for form in ("online", "ahead"):
                found = recognize(graphs, model=held_out, online=form == "online")
                row[form] += 100 * (found.steps == truth[graphs.frames - 1]).sum() / row["stills"]
        return row

    seen = analyze(DATA / "cadis/Video24/Images", model=model, source_fps=fps("train24"))
    rows = {
        "Video24, from pixels": score({"train24": seen}),
        "Video24, from true masks": score({"train24": from_masks("train24")}),
        "the others, from true masks": score({i: from_masks(i) for i in stills if i != "train24"}),
    }
    print_named(rows, "input", "Accuracy against the recovered labels")


if __name__ == "__main__":
    main()
