from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catsg.cli._analysis import AllPredicates, LimbusMm
from catsg.cli._options import ModelFolder


def command(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE", help="A camera's number, a stream URL, - for a pipe, or a file."
        ),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Also write a result folder.")
    ] = None,
    model: ModelFolder = None,
    patience_s: Annotated[
        float,
        Option("--patience", min=0, metavar="SECONDS", help="How long a source may stay away."),
    ] = 30,
    all_predicates: AllPredicates = False,
    limbus_mm: LimbusMm = 11.7,
) -> None:
    """Print one JSON line for each sample of a live feed. Ctrl-C ends it."""
    from catsg.pipeline.live import live, print_until_stopped

    print_until_stopped(
        live(
            source,
            output,
            model=model,
            all_predicates=all_predicates,
            limbus_mm=limbus_mm,
            patience_s=patience_s,
        )
    )
