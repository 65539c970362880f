"""CSV as people really save it, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from catsg.errors import CatsgError, about
from catsg.files import replacing
from catsg.graph.vocabulary import plain
from catsg.json_files import read_limited

LARGEST_CSV_MB = 500
MOST_COLUMNS = 1000
LINE = "#line"
"""The column of line numbers that `read_csv` adds on request, and that messages then cite."""
_HEADER_WITHIN = 50
_FORMULA = r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]"


def _as_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.replace(f"^('*(?:{_FORMULA}))", "'$1")


def csv_bytes(frame: pl.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = frame.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    frame = frame.with_columns(_as_text(column) for column in texts)
    frame.columns = _as_text(pl.Series(frame.columns, dtype=pl.String)).to_list()
    text = frame.write_csv()
    # Without the mark, Excel reads anything beyond ASCII in the machine's own code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    with replacing(Path(path)) as draft:
        draft.write_bytes(csv_bytes(frame))


def _header(lines: list[str], known: Mapping[str, str]) -> tuple[int, str, list[str]]:
    """Place, separator and column names of the line that has the most known names."""
    candidates = []
    for place, line in enumerate(lines):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            names = [known.get(plain(cell), cell.strip()) for cell in cells]
            merit = len(set(names) & set(known.values())), sum(map(bool, names)) > 1, -place
            candidates.append(((*merit, len(names)), place, separator, names))
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def read_text(path: Path) -> str:
    content = read_limited(path, LARGEST_CSV_MB)
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8").read()
    except UnicodeDecodeError as error:
        raise CatsgError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from error


def read_csv(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    numbered: bool = False,
) -> pl.DataFrame:
    """All columns as trimmed text, with null for an empty cell and without empty rows.

    Columns in `required` and `optional` get that spelling, however the file has them; `aliases`
    maps other names to those. The header is the line that has the most of them.
    """
    lines = read_text(Path(path)).split("\n", _HEADER_WITHIN)
    known = {plain(other): name for other, name in (aliases or {}).items()}
    known |= {plain(name): name for name in (*required, *optional)}
    with about(path):
        place, separator, names = _header(lines[:_HEADER_WITHIN], known)
        if len(names) > MOST_COLUMNS:
            raise CatsgError(f"more than the limit of {MOST_COLUMNS} columns")
        for name in required:
            if name not in names:
                raise CatsgError(f"no column {name!r}; the header has {', '.join(names)[:200]}")
        for name in filter(None, names):
            if names.count(name) > 1:
                raise CatsgError(f"two columns are both {name!r}")
        rows = _rows("\n".join(lines[place + 1 :]), separator, names, place + 2)
    return rows if numbered else rows.drop(LINE)


def _rows(body: str, separator: str, names: list[str], first_line: int) -> pl.DataFrame:
    # One column more than the header has shows a row that an unquoted comma has made too long.
    columns = [name or f"#{place}" for place, name in enumerate([*names, ""])]
    if '"' in body:
        body = re.sub(rf'("(?:[^"]|"")*+")|(?<={re.escape(separator)}) +(?=")', r"\1", body)
    try:
        rows = pl.read_csv(
            f"{separator.join(map(str, range(len(columns))))}\n{body}".encode(),
            separator=separator,
            infer_schema=False,
            new_columns=columns,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError as error:
        raise CatsgError(f"not a CSV table ({str(error).splitlines()[0][:200]})") from error
    if any(mark in body for mark in " \t'\"\xa0"):
        cell = pl.all().str.strip_chars().str.replace(f"^'('*(?:{_FORMULA}))", "$1")
        rows = rows.select(cell.replace("", None))
    rows = rows.with_row_index(LINE, first_line)
    rows = rows.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
    too_long = rows.filter(pl.col(columns[-1]).is_not_null())
    if len(too_long):
        raise CatsgError(
            f"line {too_long[LINE][0]} has more cells than the header. "
            f"A value that holds {separator!r} needs quotes around it"
        )
    return rows.select(*filter(None, names), LINE)


def place_of(table: pl.DataFrame, row: int) -> str:
    place = f"line {table[LINE][row]}" if LINE in table.columns else f"row {row + 1}"
    frame = table["frame"][row] if "frame" in table.columns else None
    return f"{place} (frame {frame})" if str(frame).isdecimal() else place


def _refuse(table: pl.DataFrame, column: str, bad: pl.Series, cause: str) -> None:
    if bad.any():
        row = bad.fill_null(False).arg_true()[0]
        value = (table[column][row] or "")[:60]
        raise CatsgError(f"{place_of(table, row)}: {column} {value!r} {cause}")


def _decimal(table: pl.DataFrame, column: str, cells: pl.Series, whole: bool = False) -> pl.Series:
    """One column has one decimal mark, which any of its unambiguous values gives away."""
    cells = cells.str.replace_all(r"(\d)[\s'\u2019](\d{3})", "$1$2").str.replace("\u2212", "-")
    grouped = cells.str.contains(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
    clear = cells.filter(~grouped)
    point = clear.str.contains(r"^[^.]*\.\d*([eE][+-]?\d+)?$|,\d{3},").any()
    comma = clear.str.contains(r"^[^,]*,\d*([eE][+-]?\d+)?$|\.\d{3}\.").any()
    if point and comma:
        _refuse(table, column, cells.str.contains(","), "has a decimal comma, and others a point")
    if whole and not point and not comma:
        cells = cells.zip_with(~grouped.fill_null(False), cells.str.replace("[.,]", ""))
    elif comma:
        cells = cells.str.replace_all(".", "", literal=True).str.replace(",", ".")
    elif point:
        cells = cells.str.replace_all(r",(\d{3})", "$1")
    else:
        doubt = "may have a decimal comma or a thousands separator; write it with a decimal point"
        _refuse(table, column, grouped & cells.str.contains(","), doubt)
    return cells.cast(pl.Float64, strict=False)


def _checked(table: pl.DataFrame, column: str, values: pl.Series, what: str) -> NDArray[np.float64]:
    unread = table[column].is_not_null() & ~values.is_finite().fill_null(False)
    _refuse(table, column, unread, f"is not {what}")
    return values.to_numpy(writable=True)


def numbers(table: pl.DataFrame, column: str) -> NDArray[np.float64]:
    """A column of numbers with a decimal point or comma. An empty cell is NaN."""
    values = table[column].cast(pl.Float64, strict=False)
    if values.null_count() > table[column].null_count():
        values = _decimal(table, column, table[column])
    return _checked(table, column, values, "a number")


def integers(table: pl.DataFrame, column: str) -> NDArray[np.int64]:
    """A column of whole numbers without an empty cell."""
    values = table[column].cast(pl.Int64, strict=False)
    if values.null_count():
        values = _decimal(table, column, table[column], whole=True)
        bad = ((values % 1 != 0) | (values.abs() > 2**53)).fill_null(True)
        _refuse(table, column, bad, "is not a whole number")
    return values.cast(pl.Int64).to_numpy(writable=True)


def seconds(table: pl.DataFrame, column: str) -> NDArray[np.float64]:
    """A column of seconds, `mm:ss` or `h:mm:ss`, each with any decimals. An empty cell is NaN."""
    if table.is_empty():
        return np.empty(0)
    cells = table[column].str.replace(r"\s*(s|sec)$", "")
    clock = cells.str.extract_groups(r"^(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)$").struct.unnest()
    hours, minutes, rest = (part.str.replace(",", ".").cast(pl.Float64) for part in clock)
    values = (hours.fill_null(0) * 60 + minutes) * 60 + rest
    timed = values > 0
    if timed.sum() > 2 and ((rest == 0) & hours.is_not_null()).filter(timed).all():
        doubt = "may be mm:ss that a spreadsheet took for hours, as every time ends in :00"
        _refuse(table, column, hours > 0, f"{doubt}; write the times in seconds")
    others = _decimal(table, column, cells.set(values.is_not_null(), None))
    return _checked(table, column, values.fill_null(others), "a time in seconds or as mm:ss")


def rates(table: pl.DataFrame, column: str) -> NDArray[np.float64]:
    """A column of frame rates, as numbers or as ratios such as 30000/1001."""
    parts = table[column].str.extract_groups(r"(?s)^(.*?)(?:/\s*(\d[\d.,]*))?$").struct.unnest()
    above, below = (
        numbers(table.with_columns(part.str.strip_chars().alias(column)), column) for part in parts
    )
    _refuse(table, column, pl.Series((above <= 0) | (below <= 0)), "is not a frame rate")
    return above / np.nan_to_num(below, nan=1)
