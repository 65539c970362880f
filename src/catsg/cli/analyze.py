from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from catsg.cli._analysis import AllPredicates, LimbusMm
from catsg.cli._options import AsJson, ModelFolder, Online, Output, SourceFps


def command(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Videos, or folders of videos or of stills.")
    ],
    output: Output,
    model: ModelFolder = None,
    masks: Annotated[bool, Option("--masks", help="Also write each mask as a PNG.")] = False,
    overlay: Annotated[bool, Option("--overlay", help="Also write overlay.mp4.")] = False,
    online: Online = False,
    source_fps: SourceFps = None,
    join: Annotated[
        bool, Option("--join", help="The files given, or those in each folder, are one surgery.")
    ] = False,
    workers: Annotated[
        int, Option("--workers", min=1, metavar="N", help="Surgeries analyzed at once.")
    ] = 1,
    scheduler: Annotated[
        str | None, Option("--scheduler", metavar="ADDRESS", help="Analyze on a Dask cluster.")
    ] = None,
    all_predicates: AllPredicates = False,
    limbus_mm: LimbusMm = 11.7,
    as_json: AsJson = False,
) -> None:
    """Turn recordings into scene graphs, a step timeline and a report.

    The exit status is 1 if a recording failed, and otherwise 3 if one was damaged.
    """
    from catsg.formats.summary import Settings
    from catsg.pipeline.batch import analyze_many
    from catsg.pipeline.batch_account import conclude, tell_outcome

    settings = Settings(
        masks=masks,
        overlay=overlay,
        online=online,
        source_fps=source_fps,
        all_predicates=all_predicates,
        limbus_mm=limbus_mm,
    )
    outcomes = analyze_many(
        inputs,
        output,
        model,
        settings,
        join=join,
        workers=workers,
        scheduler=scheduler,
        on_outcome=tell_outcome,
    )
    raise Exit(conclude(outcomes, output, as_json))
