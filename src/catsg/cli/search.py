from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from catsg.cli._options import AsJson, SourceFps
from catsg.cli._printing import print_table

PRINTED_ROWS = 100


def command(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Results, or DATA.")],
    instrument: Annotated[str | None, Option(help="Alone: whenever it is in view.")] = None,
    predicate: Annotated[str | None, Option(help="What it does, such as Holding.")] = None,
    target: Annotated[str | None, Option(help="What it acts on.")] = None,
    step: Annotated[str | None, Option(help="Only during this step.")] = None,
    shortest: Annotated[float, Option(min=0, metavar="S", help="Least length in seconds.")] = 0,
    surgeon: Annotated[str | None, Option(help="Only what this surgeon did.")] = None,
    cases: Annotated[Path | None, Option(metavar="CSV", help="Instead of DIR/cases.csv.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first so many.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="CSV", help="Save the table.")
    ] = None,
    clips: Annotated[
        Path | None, Option(metavar="DIR", help="Cut each moment into a clip.")
    ] = None,
    margin: Annotated[float, Option(min=0, metavar="S", help="Seconds around a clip.")] = 2.0,
    source_fps: SourceFps = None,
    as_json: AsJson = False,
) -> None:
    """Find moments across surgeries by instrument, predicate, target and step."""
    from catsg.formats.tables import write_csv
    from catsg.pipeline.search import Query, search
    from catsg.terminal import say

    table = search(
        folders,
        Query(instrument, predicate, target, step, shortest),
        surgeon=surgeon,
        cases=cases,
        limit=limit,
        clips=clips,
        margin_s=margin,
        source_fps=source_fps,
    )
    if output is not None:
        write_csv(table, output)
    if as_json:
        return echo(table.write_json().encode())
    shown = table.head(limit or PRINTED_ROWS)
    print_table(shown[[c.name for c in shown if c.null_count() < len(shown)]].to_dicts())
    more = "; -o saves them all" * (len(shown) < len(table) and output is None)
    say(f"Moments: {len(table):,}{more}. Surgeries: {table['surgery'].n_unique():,}.")
