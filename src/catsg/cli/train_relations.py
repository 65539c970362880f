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
    preset: Annotated[str, Option(help="fast, catsgg, or catsgg+ (also called paper).")] = "fast",
    start: options.Start = None,
    steps: options.TrainingSteps = None,
    chunks: Annotated[
        int | None,
        Option(min=0, help="Chunks of 8 frames per video, or 0 for all. The paper's presets: 18."),
    ] = None,
    cache: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keeps the segmenter's outputs; MODEL.cache if not given."),
    ] = None,
    seed: options.Seed = 0,
    source_fps: options.SourceFps = None,
    frame_size: options.FrameSize = None,
    device: options.Device = "auto",
    as_json: options.AsJson = False,
) -> None:
    """Train the relation head, with the segmenter frozen."""
    from catsg.formats.dataset import open_dataset, training_split
    from catsg.inference.model_folder import Model
    from catsg.terminal import say

    with needs_extra("train"):
        from catsg.training.loop import Hardware
        from catsg.training.relations import RelationRecipe, train_relations

    dataset = open_dataset(data, source_fps, frame_size)
    split = training_split(
        dataset, open_dataset(val, source_fps, frame_size) if val else None, seed
    )
    recipe = RelationRecipe(preset, steps, seed, chunks, cache)
    model = train_relations(
        *split,
        dataset.vocabulary,
        output,
        recipe,
        Hardware(device),
        Model(start) if start else None,
    )
    part = model.parts["relations"]
    say(f"Saved the relations part, a {part.source}, in {output}")
    if part.unseen:
        say(f"It had no example of: {', '.join(part.unseen)}")
    if as_json:
        return print_json(part.scores)
    print_table(({"figure": n, "%": v} for n, v in part.scores.items()), "Validation")
