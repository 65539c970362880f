"""Figures on standard output, as tables or as JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

import typer


def print_json(value: Any) -> None:
    import msgspec

    typer.echo(msgspec.json.encode(value))


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    text = "-" if value is None else str(value)
    return "".join(letter if letter.isprintable() else " " for letter in text)


def print_table(rows: Iterable[Mapping[str, Any]], title: str = "") -> None:
    """Numbers go right and text goes left. Nothing is cut to fit the terminal."""
    rows = list(rows)
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        cells = [_shown(name), *map(_shown, values)]
        align = str.ljust if any(isinstance(value, str) for value in values) else str.rjust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in (cells[0], "-" * width, *cells[1:])])
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    if rows:
        typer.echo("\n".join([*[title] * bool(title), *lines, ""]))


def print_named(rows: Mapping[str, Mapping[str, Any]], kind: str, title: str = "") -> None:
    print_table(({kind: name, **row} for name, row in rows.items()), title)
