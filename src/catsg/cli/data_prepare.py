from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catsg.cli._options import AsJson, ModelFolder, Output, SourceFps


def command(
    videos: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Videos, or folders of videos or of stills.")
    ],
    output: Output,
    labels: Annotated[
        list[Path] | None,
        Option("--labels", metavar="DATA", help="Graph files or label tables. May be repeated."),
    ] = None,
    cadis: Annotated[
        Path | None,
        Option("--cadis", metavar="DATA", help="Human masks, which take precedence."),
    ] = None,
    model: ModelFolder = None,
    source_fps: SourceFps = None,
    as_json: AsJson = False,
) -> None:
    """Build DATA from videos and their labels, with pseudo-masks from a segmenter."""
    import msgspec

    from catsg.pipeline.preparation import prepare

    entries = prepare(videos, output, labels or (), cadis, model, source_fps)
    if as_json:
        print(msgspec.json.encode(entries).decode())
