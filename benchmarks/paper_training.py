"""The paper's segmenter at its published size, for a few steps on real CaDIS frames.

It shows that the network trains, saves, reloads and analyzes a video; not how good it gets.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

import catsg
from benchmarks.data import DATA
from benchmarks.footage import footage
from catsg.formats.dataset import open_dataset, training_split
from catsg.inference.model_folder import Model
from catsg.models.paper_segmenter import PaperSegmenter
from catsg.training.devices import has_bfloat16
from catsg.training.paper_segmenter import restore, sample_chunks
from catsg.training.segmenter import SegmenterRecipe, train_segmenter


@torch.inference_mode()
def held_out_loss(network, chunks):
    torch.manual_seed(0)
    with torch.autocast("cpu", torch.bfloat16, has_bfloat16("cpu")):
        losses = [network.eval().loss(*(torch.tensor(a)[None] for a in chunk)) for chunk in chunks]
    return float(torch.stack(losses).mean())


def main(folder, steps):
    dataset = open_dataset(DATA / "cadis")
    train, validation = training_split(dataset, None, 0)
    train_segmenter(train, [], dataset.vocabulary, folder, SegmenterRecipe("paper", steps))
    model = Model(folder)
    recipe, trained = model.parts["segmenter"].recipe, restore(model)
    weights = sum(parameter.numel() for parameter in trained.parameters())
    print(f"{weights / 1e6:.1f} M weights; {steps} steps drawn from {recipe['chunks']} chunks")
    print("training loss, by tenths of the run:", recipe["losses"])

    torch.manual_seed(0)
    untrained = PaperSegmenter(trained.config)
    chunks = sample_chunks(validation[0], 2, trained.config.size, np.random.default_rng(0))
    before, after = (held_out_loss(network, chunks) for network in (untrained, trained))
    print(f"loss on 2 chunks of {validation[0].name}: {before:.1f} before, {after:.1f} reloaded")

    graphs = catsg.analyze(footage(1, (960, 540)), folder / "results", model=model)
    found = [model.vocabulary.objects[n] for n in np.flatnonzero(graphs.present.any(0))]
    print(f"analyzed 1 s: {len(graphs)} records, {len(graphs.relations)} relations among {found}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().steps)
