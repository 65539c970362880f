from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from catsg.cli._options import FrameSize, Output, SourceFps


def command(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Data sets, files or results.")],
    output: Output,
    to: Annotated[
        Literal["json", "parquet", "csv", "coco", "graphml"],
        Option("--to", help="json is the release's, in a DATA folder."),
    ] = "json",
    class_map: Annotated[
        str | None,
        Option(
            "--class-map", metavar="FILE", help="For COCO: their names to ours, or 'cataract-1k'."
        ),
    ] = None,
    footage: Annotated[
        bool, Option("--footage", help="Also link or copy the videos and stills.")
    ] = False,
    confirmed: Annotated[
        bool, Option("--confirmed", help="Of results, take only what a person approved.")
    ] = False,
    source_fps: SourceFps = None,
    frame_size: FrameSize = None,
) -> None:
    """Write a data set as release JSON, Parquet or CSV tables, COCO or GraphML."""
    from catsg.formats.conversion import convert
    from catsg.formats.dataset import open_dataset
    from catsg.terminal import say

    dataset = open_dataset(
        data, source_fps, frame_size, "confirmed" if confirmed else "corrected", class_map
    )
    convert(dataset, output, to, frame_size, footage)
    say(f"Wrote {dataset.name} to {output}")
