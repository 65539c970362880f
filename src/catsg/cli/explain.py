from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catsg.cli import _options as options
from catsg.cli._printing import print_json, print_table


def command(
    graphs: Annotated[Path, Argument(metavar="GRAPHS", help="A graph file or a result folder.")],
    frame: Annotated[int, Option(min=0, help="Source frame number, as in graphs.json.")],
    model: options.ModelFolder = None,
    online: options.Online = False,
    span: Annotated[
        float, Option(min=0, help="Remove things within so many seconds of the frame.")
    ] = 90,
    top: Annotated[int, Option(min=1, help="Rows of the table.")] = 10,
    source_fps: options.SourceFps = None,
    frame_size: options.FrameSize = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the nodes and relations whose removal changes a frame's step most."""
    import msgspec

    from catsg.formats.loading import load
    from catsg.inference.explanation import explain
    from catsg.inference.model_folder import Model
    from catsg.inference.workflow import require_steps

    surgery, loaded = load(graphs, source_fps, frame_size), Model(model)
    require_steps(surgery, loaded)
    found = explain(surgery, loaded.load("steps"), frame, online, span)
    if as_json:
        return print_json(found)
    answer = {name: getattr(found, name) for name in ("frame", "time_s", "step", "probability")}
    print_table([answer])
    print_table(map(msgspec.structs.asdict, found.influences[:top]))
