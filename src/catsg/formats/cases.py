"""`cases.csv`: each recording's surgeon and date, and the steps that they did themselves."""

import datetime
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl

from catsg.errors import CatsgError, about
from catsg.formats.tables import place_of, read_csv
from catsg.graph.vocabulary import Vocabulary, plain

CASES = "cases.csv"
_ALIASES = {
    **dict.fromkeys(("video", "name", "file", "case", "surgery"), "recording"),
    **dict.fromkeys(("operator", "trainee"), "surgeon"),
    **dict.fromkeys(("own steps", "steps done", "steps performed", "step"), "steps"),
}
_CLEAR_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")


class Case(NamedTuple):
    surgeon: str | None = None
    date: datetime.date | None = None
    steps: frozenset[str] | None = None
    """None if the surgeon did the whole surgery."""

    def did(self, step: str | None) -> bool:
        """None stands for the whole surgery."""
        return self.steps is None or step in self.steps

    def is_by(self, surgeon: str) -> bool:
        return self.surgeon is not None and plain(self.surgeon) == plain(surgeon)


def _parsed(cell: str, forms: tuple[str, ...]) -> datetime.date | None:
    words = " ".join(re.findall(r"\w+", re.sub(r"[T ]\d\d?:\d\d.*", "", cell)))
    for form in forms:
        with suppress(ValueError):
            return datetime.datetime.strptime(words, form).date()
    return None


def _dates(table: pl.DataFrame) -> list[datetime.date | None]:
    """Day and month stand in one order throughout, which any date beyond the 12th gives away."""
    cells = table["date"].to_list()
    # Points between the numbers mean that the day comes first, wherever they are used.
    readings = [
        [
            cell and _parsed(cell, _CLEAR_DATES + (_DAY_FIRST if "." in cell else forms))
            for cell in cells
        ]
        for forms in (_DAY_FIRST, _MONTH_FIRST)
    ]
    best, other = sorted(readings, key=lambda dates: dates.count(None))
    for row, cell in enumerate(cells):
        doubtful = best.count(None) == other.count(None) and best[row] != other[row]
        if cell and (best[row] is None or doubtful):
            cause = "may have the day or the month first" if doubtful else "is not a date"
            raise CatsgError(f"{place_of(table, row)}: {cell!r} {cause}; write it as 2025-01-31")
    return best


def _steps(cell: str | None, vocabulary: Vocabulary) -> frozenset[str] | None:
    if cell is None or plain(cell) == "all":
        return None
    names = [] if plain(cell) == "none" else [n for n in re.split(r"[;,|+\n]", cell) if n.strip()]
    return frozenset(vocabulary.steps[step] for step in vocabulary.ids("step", names))


def read_cases(path: Path, vocabulary: Vocabulary, names: list[str]) -> dict[str, Case]:
    """By name. A recording may stand as in `names`, in another case, or as its video's file."""
    table = read_csv(path, ["recording"], Case._fields, _ALIASES, numbered=True)
    for column in table.columns:
        if "step" in plain(column) and "steps" not in table.columns:
            raise CatsgError(f"{path}: if {column!r} has the surgeon's own steps, call it 'steps'")
    table = table.with_columns(**{n: None for n in Case._fields if n not in table.columns})
    known = {plain(name): name for name in names} | {name: name for name in names}
    cases = {}
    with about(path):
        for row, (cells, day) in enumerate(zip(table.to_dicts(), _dates(table), strict=True)):
            with about(place_of(table, row)):
                given = cells["recording"] or ""
                stem = re.sub(r"^.*[/\\]|\.\w{2,4}$", "", given)
                spellings = (given, stem, plain(given), plain(stem))
                name = next((known[s] for s in spellings if s in known), given)
                if not name or name in cases:
                    raise CatsgError("the recording's name is missing or repeated")
                cases[name] = Case(cells["surgeon"], day, _steps(cells["steps"], vocabulary))
    return cases
