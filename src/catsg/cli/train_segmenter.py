from pathlib import Path
from typing import Annotated

from typer import Option

from catsg.cli import _options as options
from catsg.cli._printing import print_json, print_table
from catsg.errors import needs_extra


def command(
    data: options.Data,
    output: options.ModelOutput,
    val: options.Validation = None,
    preset: Annotated[str, Option(help="fast, fast-tiny, paper or paper-tiny.")] = "fast",
    start: options.Start = None,
    steps: options.TrainingSteps = None,
    rate: Annotated[float | None, Option(min=0, help="The highest learning rate.")] = None,
    views: Annotated[
        int | None,
        Option(min=1, help="fast: reuse this many views, caching their features (230 kB each)."),
    ] = None,
    backbone: Annotated[
        Path | None,
        Option(metavar="FILE", help="paper: VideoSwin weights, torchvision's or VALOR's."),
    ] = None,
    chunks: Annotated[int, Option(min=1, help="paper: chunks of 8 frames per video.")] = 18,
    seed: options.Seed = 0,
    source_fps: options.SourceFps = None,
    device: options.Device = "auto",
    devices: options.Devices = 1,
    nodes: options.Nodes = 1,
    precision: options.Precision = "auto",
    loaders: Annotated[int, Option(min=0, help="Processes that prepare pictures for a GPU.")] = 0,
    as_json: options.AsJson = False,
) -> None:
    """Train the segmenter on pictures with masks. The same command resumes an interrupted run."""
    from catsg.formats.dataset import open_dataset, training_split
    from catsg.inference.model_folder import Model
    from catsg.terminal import say

    with needs_extra("train"):
        from catsg.training.loop import Hardware
        from catsg.training.segmenter import SegmenterRecipe, train_segmenter

    dataset = open_dataset(data, source_fps)
    split = training_split(dataset, open_dataset(val, source_fps) if val else None, seed)
    recipe = SegmenterRecipe(preset, steps, seed, rate, views, backbone, chunks)
    hardware = Hardware(device, devices, nodes, precision, loaders)
    model = train_segmenter(
        *split, dataset.vocabulary, output, recipe, hardware, Model(start) if start else None
    )
    scores = model.parts["segmenter"].scores
    say(f"Saved the segmenter in {output}")
    if as_json:
        print_json(scores)
    elif scores:
        print_table(({"figure": n, "%": v} for n, v in scores.items()), "Validation")
    else:
        say("There is no validation surgery to score on")
