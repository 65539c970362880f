from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catsg.cli._options import AsJson, SourceFps
from catsg.cli._printing import print_json, print_table


def command(
    surgery: Annotated[Path, Argument(metavar="SURGERY", help="A result folder or graph file.")],
    against: Annotated[Path, Argument(metavar="OTHERS", help="Another, or a folder of many.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="PATH", help="The page, or a folder for it.")
    ] = Path("comparison.html"),
    cases: Annotated[
        Path | None, Option(metavar="CSV", help="Instead of OTHERS/cases.csv.")
    ] = None,
    surgeon: Annotated[str | None, Option(help="Compare only with what this surgeon did.")] = None,
    source_fps: SourceFps = None,
    as_json: AsJson = False,
) -> None:
    """Compare a surgery with another, step by step, or with many, as percentiles and a trend."""
    from catsg.pipeline.comparison import compare, open_pair
    from catsg.pipeline.comparison_page import write_comparison
    from catsg.terminal import say

    subject, others = open_pair(surgery, against, cases, source_fps)
    comparison = compare(subject, others, surgeon)
    page = write_comparison(output, comparison, subject, others)
    if as_json:
        print_json(comparison)
    else:
        print_table(
            {"step": row.step or "Whole surgery", "seconds": duration.value}
            | {"other" if len(others) == 1 else "others' median": duration.median}
            | ({} if len(others) == 1 else {"percentile": duration.percentile})
            for row in comparison.rows
            for duration in [row.measures["duration_s"]]
        )
    say("\n".join([*comparison.notes, str(page)]))
