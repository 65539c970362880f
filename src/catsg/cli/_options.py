"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="Folder to write into.")]
ModelFolder = Annotated[
    Path | None, Option("--model", metavar="MODEL", help="A model folder, instead of the default.")
]
Online = Annotated[bool, Option("--online", help="Never look ahead in time.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
SourceFps = Annotated[
    float | None,
    Option("--source-fps", min=0.001, help="Rate of the frame numbers, where there are no times."),
]
FrameSize = Annotated[
    str | None,
    Option("--frame-size", metavar="WxH", help="Turn positions in pixels into fractions."),
]
Seed = Annotated[int, Option("--seed", min=0, help="Seed of everything random.")]

Data = Annotated[list[Path], Argument(metavar="DATA...", help="Data sets to learn from.")]
ModelOutput = Annotated[
    Path, Option("--output", "-o", metavar="MODEL", help="Model folder that gets the part.")
]
Validation = Annotated[
    Path | None,
    Option("--val", metavar="DATA", help="Validation data, instead of DATA's own split."),
]
Start = Annotated[
    Path | None,
    Option(
        "--from",
        metavar="MODEL",
        help="Model to fine-tune and take other parts from, or 'default'.",
    ),
]
TrainingSteps = Annotated[
    int | None, Option("--steps", min=1, help="Optimiser steps, instead of the preset's.")
]
Device = Annotated[str, Option("--device", help="auto, cpu or cuda.")]
Devices = Annotated[int, Option("--devices", min=1, help="GPUs or CPU processes on each node.")]
Nodes = Annotated[int, Option("--nodes", min=1, help="Machines that train together.")]
Precision = Annotated[str, Option("--precision", help="auto, 32-true, bf16-mixed or 16-mixed.")]
