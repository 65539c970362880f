from pathlib import Path
from typing import Annotated

from typer import Argument

from catsg.cli import _options as options
from catsg.cli._printing import print_json


def command(
    graphs: Annotated[
        list[Path], Argument(metavar="GRAPHS...", help="Graph files, results or data sets.")
    ],
    output: options.Output,
    model: options.ModelFolder = None,
    online: options.Online = False,
    source_fps: options.SourceFps = None,
    frame_size: options.FrameSize = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the steps and the technique in graphs that already exist."""
    from catsg.inference.model_folder import Model
    from catsg.pipeline.recognition import recognize_files
    from catsg.terminal import say

    results = []
    for folder, found, technique in recognize_files(
        graphs, output, Model(model), online, source_fps, frame_size
    ):
        results.append(
            {"name": found.name, "folder": str(folder), "technique": technique._asdict()}
        )
        say(f"{folder}: {len(found)} records; technique {technique}")
    if as_json:
        print_json(results)
