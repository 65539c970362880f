from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from catsg.cli._options import AsJson, SourceFps
from catsg.cli._printing import print_json, print_table


def command(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Data sets, checked together.")],
    limit: Annotated[
        int, Option(min=0, help="Findings printed per file and kind; 0 for all.")
    ] = 10,
    strict: Annotated[bool, Option("--strict", help="End with status 1 on any finding.")] = False,
    source_fps: SourceFps = None,
    as_json: AsJson = False,
) -> None:
    """List what is wrong or doubtful in a data set, by file and frame."""
    from msgspec.structs import asdict

    from catsg.formats.dataset import open_dataset
    from catsg.pipeline.checking import ERRORS, check

    findings = check(open_dataset(data, source_fps, results="corrected"))
    kinds = Counter(finding.kind for finding in findings)
    if as_json:
        print_json({"counts": kinds, "findings": findings})
    else:
        seen, shown = Counter[tuple[str, str]](), []
        for finding in findings:
            seen[finding.file, finding.kind] += 1
            shown += [finding] * (not limit or seen[finding.file, finding.kind] <= limit)
        print_table(map(asdict, shown))
        print_table({"kind": kind, "findings": found} for kind, found in kinds.items())
        hidden = f"; --limit 0 prints the other {len(findings) - len(shown):,}"
        echo(f"{len(findings):,} findings{hidden * (len(shown) < len(findings))}.")
    if any(strict or kind in ERRORS for kind in kinds):
        raise Exit(1)
