from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from catsg.cli._options import (
    AsJson,
    Device,
    FrameSize,
    ModelFolder,
    Output,
    SourceFps,
    TrainingSteps,
)


def command(
    table: Annotated[str, Argument(metavar="TABLE", help="table1 to table5.")],
    data: Annotated[Path | None, Argument(metavar="[DATA]", help="The data set.")] = None,
    output: Output = Path("reproduction"),
    quick: Annotated[
        bool, Option("--quick", help="Tiny sizes; without DATA, on simulated data.")
    ] = False,
    seeds: Annotated[int | None, Option(min=1, help="Runs per row: 3, or 1 with --quick.")] = None,
    rows: Annotated[list[str] | None, Option(metavar="KEY,...", help="Run only these.")] = None,
    outside: Annotated[
        list[Path] | None,
        Option("--pred", metavar="DIR", help="Another program's predictions, as a further row."),
    ] = None,
    steps: TrainingSteps = None,
    sample: Annotated[
        int | None, Option(min=1, help="Test frames to score in table3, and by language models.")
    ] = None,
    model: ModelFolder = None,
    predicted: Annotated[
        Path | None, Option(metavar="DIR", help="table4: predicted graphs to read steps from.")
    ] = None,
    language_model: Annotated[
        str | None, Option(metavar="NAME", help="Instead of the paper's language model.")
    ] = None,
    image_model: Annotated[
        str | None, Option(metavar="NAME", help="Instead of ORacle's image-text model.")
    ] = None,
    backbone: Annotated[
        Path | None, Option(metavar="FILE", help="VideoSwin weights for the paper's segmenter.")
    ] = None,
    device: Device = "auto",
    source_fps: SourceFps = None,
    frame_size: FrameSize = None,
    as_json: AsJson = False,
) -> None:
    """Run one of the paper's tables. A stopped run goes on where it was."""
    import msgspec

    from catsg.baselines.reproduce import reproduce
    from catsg.baselines.reproduction import Options

    options = Options(
        quick=quick,
        steps=steps,
        sample=sample,
        model=model,
        predicted=predicted,
        language_model=language_model,
        image_model=image_model,
        backbone=backbone,
        device=device,
    )
    result = reproduce(
        table,
        data,
        output,
        options,
        seeds=seeds,
        rows=rows or (),
        outside=outside or (),
        source_fps=source_fps,
        frame_size=frame_size,
    )
    echo(msgspec.json.encode(result) if as_json else result.markdown().encode())
