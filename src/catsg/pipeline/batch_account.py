"""What `analyze` says and leaves about a batch: a line per surgery, a table and an exit status."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from rich.table import Column, Table

from catsg.errors import CatsgError
from catsg.formats.tables import write_csv
from catsg.graph.events import NOT_DETERMINED
from catsg.pipeline.account import describe_result
from catsg.pipeline.batch import Outcome
from catsg.terminal import console, say
from catsg.video.damage import clock

TABLE = "surgeries.csv"
FAILED, DAMAGED = 1, 3


def tell_outcome(outcome: Outcome, number: int, total: int) -> None:
    if total > 1:
        say(f"[{number}/{total}] {outcome.job.folder.name}: {_status(outcome)}")


def conclude(outcomes: Sequence[Outcome], output: Path, as_json: bool) -> int:
    """Returns the exit status."""
    rows = [_row(outcome) for outcome in outcomes]
    if as_json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(rows)) + b"\n")
    if len(outcomes) > 1:
        _show_table(rows)
        write_csv(pl.DataFrame(rows, infer_schema_length=None), output / TABLE)
        counts = Counter(outcome.status for outcome in outcomes)
        say(
            f"{', '.join(f'{n} {status}' for status, n in counts.items())}. Table: {output / TABLE}"
        )
    elif summary := outcomes[0].summary:
        if outcomes[0].status == "skipped":
            say("Skipped: it is already analyzed with this model and these settings.")
        say(describe_result(outcomes[0].job.folder, summary))
    else:
        raise CatsgError(outcomes[0].error)
    if any(outcome.error for outcome in outcomes):
        return FAILED
    return DAMAGED if any(outcome.damage for outcome in outcomes) else 0


def _status(outcome: Outcome) -> str:
    return outcome.status + ", damaged" * bool(outcome.damage)


def _row(outcome: Outcome) -> dict[str, Any]:
    summary = outcome.summary
    note = outcome.error or " ".join(outcome.damage)
    return {
        "surgery": outcome.job.folder.name,
        "status": _status(outcome),
        "duration_s": summary and summary.video.duration_s and round(summary.video.duration_s, 3),
        "share_without_eye": summary and summary.share_without_eye,
        "technique": summary and summary.technique.name,
        "input": _printable(" + ".join(map(str, outcome.job.paths))),
        "note": _printable(note) or None,
    }


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _show_table(rows: list[dict[str, Any]]) -> None:
    figures = Column("Length", justify="right"), Column("No eye", justify="right")
    table = Table(Column("Surgery", overflow="fold"), "Status", *figures, "Technique", box=None)
    for row in rows:
        length = "" if row["duration_s"] is None else clock(row["duration_s"])
        found = row["share_without_eye"] is not None
        rest = (
            (f"{row['share_without_eye']:.0%}", row["technique"] or NOT_DETERMINED) if found else ()
        )
        table.add_row(row["surgery"], row["status"], length, *rest)
    console.print(table)
    for row in rows:
        if row["note"]:
            say(f"{row['surgery']}: {row['note']}")
