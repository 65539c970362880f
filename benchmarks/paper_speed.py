"""Model time per frame: the default model against the paper's segmenter (Swin-T, bfloat16).

Both get the same footage at 288x512 and the same number of threads, and take turns. The paper's
network has random weights, which do not change its time.
"""

import argparse
import os
import statistics
import time

import numpy as np
import torch

from benchmarks.footage import footage
from catsg.inference.analyzer import Analyzer
from catsg.inference.fast_segmenter import FastSegmenter
from catsg.inference.model_folder import Model
from catsg.models.paper_segmenter import PaperSegmenter, PaperSegmenterConfig
from catsg.training.paper_segmenter import ChunkSegmenter
from catsg.video.reading import open_recording


def milliseconds(run, items):
    start = time.perf_counter()
    for item in items:
        run(item)
    return 1000 * (time.perf_counter() - start) / len(items)


def main(threads, rounds):
    torch.set_num_threads(threads)
    model = Model()
    fast = FastSegmenter(model, threads)
    network = PaperSegmenter(PaperSegmenterConfig(len(model.vocabulary.objects)))
    paper = ChunkSegmenter(network, model.vocabulary, device="cpu")
    samples = list(open_recording([footage(6, (960, 540))]).samples())
    pictures = [sample.rgb(fast.size)[None] for sample in samples]
    chunk = np.stack([sample.rgb(paper.size) for sample in samples[: paper.clip_frames]])

    def whole_graph():
        analyzer = Analyzer(model)
        analyzer.segmenter = analyzer._following = fast
        prepared = [analyzer.prepare(sample) for sample in samples]
        segmenting = milliseconds(analyzer.add, prepared)
        return segmenting + milliseconds(Analyzer.take, [analyzer]) / len(samples)

    precision = "bfloat16" if paper.bfloat16 else "float32 (this CPU has no bfloat16)"
    runs = {
        f"paper segmenter, {precision}": lambda: milliseconds(paper, [chunk]),
        "default segmenter, each frame alone": lambda: milliseconds(fast, pictures),
        "default segmenter, following the video": lambda: milliseconds(fast.follow(), pictures),
        "default model, with nodes and relations": whole_graph,
    }
    _, *timed = ([run() for run in runs.values()] for _ in range(1 + rounds))
    medians = [statistics.median(times) for times in zip(*timed, strict=True)]
    print(f"{threads} threads, median of {rounds}; default at {fast.size}, paper at {paper.size}")
    for name, median in zip(runs, medians, strict=True):
        print(f"{name:45} {median:8.1f} ms a frame {medians[0] / median:7.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=min(4, os.cpu_count()))
    parser.add_argument("--rounds", type=int, default=5)
    main(**vars(parser.parse_args()))
