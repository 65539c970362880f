"""`train steps` and `train technique`, which take the same options."""

from collections.abc import Callable
from typing import Annotated, Literal

from typer import Option

from catsg.cli import _options as options
from catsg.cli._printing import print_json, print_table
from catsg.errors import CatsgError, needs_extra


def training_command(task: Literal["steps", "technique"], summary: str) -> Callable[..., None]:
    def command(
        data: options.Data,
        output: options.ModelOutput,
        val: options.Validation = None,
        hold_out: Annotated[
            bool, Option(help="Validate on a fifth of the surgeries, if DATA has no split.")
        ] = True,
        preset: Annotated[Literal["fast", "paper"], Option(help="paper is GATv2.")] = "fast",
        start: options.Start = None,
        steps: options.TrainingSteps = None,
        relations: Annotated[bool, Option(help="fast: read relations, if DATA has them.")] = True,
        positions: Annotated[bool, Option(help="fast: read positions, if DATA has them.")] = True,
        degrade: Annotated[
            bool, Option(help="fast steps: also learn to read a segmenter's mistakes.")
        ] = True,
        seed: options.Seed = 0,
        source_fps: options.SourceFps = None,
        frame_size: options.FrameSize = None,
        device: options.Device = "auto",
        devices: options.Devices = 1,
        nodes: options.Nodes = 1,
        precision: options.Precision = "auto",
        as_json: options.AsJson = False,
    ) -> None:
        from catsg.formats.dataset import open_dataset
        from catsg.inference.model_folder import Model
        from catsg.terminal import say

        trainer = None
        if preset == "paper":
            if not (relations and positions):
                raise CatsgError("--no-relations and --no-positions go with the preset 'fast'")
            with needs_extra("baselines"):
                from catsg.baselines.gatv2_part import train_gatv2_steps, train_gatv2_technique
            trainer = train_gatv2_steps if task == "steps" else train_gatv2_technique
        with needs_extra("train"):
            from catsg.training.fast_steps import StepsRecipe
            from catsg.training.loop import Hardware
            from catsg.training.workflow import train_workflow_part

            part = train_workflow_part(
                task,
                open_dataset(data, source_fps, frame_size),
                output,
                StepsRecipe(steps, seed, relations, positions, StepsRecipe.degraded * degrade),
                validation=open_dataset(val, source_fps, frame_size) if val else None,
                hold_out=hold_out,
                trainer=trainer,
                hardware=Hardware(device, devices, nodes, precision),
                start=Model(start) if start else None,
            ).parts[task]
        say(f"Saved the {task} part in {output}")
        if part.unseen:
            say(f"It cannot be relied on to find: {', '.join(part.unseen)}")
        if part.units == "pixel":
            say("It learnt from pixels, so it cannot serve in analyze; --frame-size WxH mends that")
        if as_json:
            print_json(part.scores)
        elif part.scores:
            print_table(({"figure": n, "%": v} for n, v in part.scores.items()), "Validation")

    command.__doc__ = summary
    return command
