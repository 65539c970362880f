from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    results: Annotated[Path, Argument(metavar="DIR", help="A result, or a folder of them.")],
    port: Annotated[
        int | None, Option("--port", min=0, max=65535, help="On 127.0.0.1; 0 takes a free one.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the app in the browser.")] = True,
    export: Annotated[
        Path | None,
        Option("--export", metavar="DATA", help="Instead, write what is approved as a data set."),
    ] = None,
    footage: Annotated[
        bool, Option("--footage", help="With --export: also link or copy the original videos.")
    ] = False,
) -> None:
    """Inspect, correct and approve results in a local web app."""
    if export:
        from catsg.review.export import export_approved

        export_approved(results, export, footage)
    else:
        from catsg.review.server import serve

        serve(results, port, browser)
