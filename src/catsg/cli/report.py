from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    results: Annotated[Path, Argument(metavar="DIR", help="A result, or a folder of them.")],
    share: Annotated[
        bool, Option("--share", help="Make a folder to hand on: pseudonym, silent cropped video.")
    ] = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="With --share: where; by default ./shared."),
    ] = None,
    name: Annotated[
        str | None, Option("--name", help="With --share: the pseudonym, instead of a random one.")
    ] = None,
    crop: Annotated[
        str | None,
        Option(
            "--crop",
            metavar="X1,Y1,X2,Y2",
            help="With --share: the part to keep, as fractions, instead of the part with the eye.",
        ),
    ] = None,
    notes: Annotated[bool, Option(help="With --share: keep the text of the notes.")] = True,
    copy: Annotated[
        bool, Option("--copy", help="Add a copy of the video that browsers play and seek quickly.")
    ] = False,
    limbus_mm: Annotated[
        float | None, Option("--limbus-mm", help="White-to-white diameter of this eye.")
    ] = None,
) -> None:
    """Write report.html anew, with the corrections, and print its path."""
    from catsg.review.reporting import write_reports
    from catsg.review.sharing import Sharing

    for path in write_reports(results, share, Sharing(output, name, crop, notes), limbus_mm, copy):
        print(path)
