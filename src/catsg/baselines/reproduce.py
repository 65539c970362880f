"""Run one of the paper's tables, and save it as Markdown and JSON."""

import re
import shutil
import statistics
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import msgspec

from catsg.baselines.outside import outside_row
from catsg.baselines.reproduction import MissingInput, Options, Request, Row, Table
from catsg.errors import CatsgError, needs_extra
from catsg.files import write_whole
from catsg.formats.dataset import open_dataset
from catsg.terminal import say

TABLES = ("table1", "table2", "table3", "table4", "table5")


class RowResult(msgspec.Struct, frozen=True, kw_only=True):
    key: str
    name: str
    columns: dict[str, str]
    protocol: str
    departures: list[str]
    runs: list[dict[str, float]]
    """By seed, from 0."""
    mean: dict[str, float]
    std: dict[str, float]
    paper: dict[str, float] | None
    missing: str | None


class Reproduction(msgspec.Struct, frozen=True, kw_only=True):
    title: str
    data: str
    simulated: bool
    headings: dict[str, str]
    rows: list[RowResult]
    notes: list[str]

    def markdown(self) -> str:
        described = list(dict.fromkeys(name for row in self.rows for name in row.columns))
        header = ["", *described, *self.headings.values()]
        cells = [header, ["---"] * len(header)] + [
            [
                row.name,
                *(row.columns.get(name, "") for name in described),
                *(_cell(row, figure) for figure in self.headings),
            ]
            for row in self.rows
        ]
        data = "simulated data" if self.simulated else self.data
        lines = [f"## {self.title}, on {_escaped(data)}", ""]
        lines += ["| " + " | ".join(map(_escaped, line)) + " |" for line in cells]
        remarks: dict[str, list[str]] = {}
        for row in self.rows:
            parts = [f"Not run: {row.missing}"] if row.missing else [f"Protocol: {row.protocol}"]
            parts += [f"Mean ± deviation of {len(row.runs)} seeds"] * (len(row.runs) > 1)
            parts += [f"Departs from the paper: {departure}" for departure in row.departures]
            remark = " ".join(f"{part.rstrip('.')}." for part in parts)
            remarks.setdefault(remark, []).append(row.key)
        notes = [f"{', '.join(keys)}. {remark}" for remark, keys in remarks.items()] + self.notes
        return "\n".join([*lines, "", *(f"- {_escaped(note)}" for note in notes), ""])


def _escaped(text: str) -> str:
    return re.sub(r"([|<\[\\])", r"\\\1", " ".join(text.split()))


def _cell(row: RowResult, figure: str) -> str:
    def shown(value: float) -> str:
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"

    text = shown(row.mean[figure]) if figure in row.mean else "not run" if row.missing else "-"
    if figure in row.std:
        text += f" ± {shown(row.std[figure])}"
    return text + (
        f" (paper {shown(row.paper[figure])})" if row.paper and figure in row.paper else ""
    )


def _run(request: Request, row: Row, seeds: int, chosen: bool) -> RowResult | None:
    """A row that was not chosen is shown as far as earlier runs took it."""
    runs, missing = [], None
    for seed in range(seeds if row.seeded else 1):
        key = (row.key, row.protocol, row.settings, seed)
        if request.recalled(*key) is None:
            if not chosen:
                break
            say(f"{row.key}, seed {seed}" if row.seeded else row.key)
        try:
            with needs_extra("baselines"):
                figures = request.remembered(lambda seed=seed: dict(row.run(seed)), *key)  # type: ignore[misc]
        except MissingInput as error:
            missing = str(error)
            break
        runs.append({name: value for name, value in figures.items() if value is not None})
    if not runs and not chosen:
        return None
    values = {name: [run[name] for run in runs if name in run] for run in runs for name in run}
    return RowResult(
        key=row.key,
        name=row.name,
        columns=dict(row.columns),
        protocol=row.protocol,
        departures=list(row.departures),
        runs=runs,
        mean={name: statistics.mean(found) for name, found in values.items()},
        std={name: statistics.stdev(found) for name, found in values.items() if len(found) > 1},
        paper=dict(row.paper) if request.is_release and row.paper else None,
        missing=missing,
    )


def reproduce(
    name: str,
    data: Path | None,
    output: Path,
    options: Options,
    *,
    seeds: int | None = None,
    rows: Sequence[str] = (),
    outside: Sequence[Path] = (),
    source_fps: float | None = None,
    frame_size: str | None = None,
) -> Reproduction:
    """Write `output/name.md` and `.json`. Runs that finished earlier are not repeated."""
    if name not in TABLES:
        raise CatsgError(f"unknown table {name!r}; choose one of {', '.join(TABLES)}")
    if data is None and not options.quick:
        raise CatsgError("give DATA, or --quick to run on simulated data")
    with needs_extra("baselines"):
        module = import_module(f"catsg.baselines.{name}")
    folder = output / name
    if data is None:
        from catsg.simulator.dataset import simulate

        data = folder / "simulated"
        if not data.is_dir():
            draft = folder / "simulating"
            shutil.rmtree(draft, ignore_errors=True)
            simulate(draft, **{"seed": 0, "split": True} | module.QUICK)
            draft.rename(data)
    request = Request(open_dataset(data, source_fps, frame_size), folder, options)
    table: Table = module.table(request)
    keys = [row.key for row in table.rows]
    wanted = [key.strip() for listed in rows for key in listed.split(",")] or keys
    if unknown := set(wanted) - set(keys):
        raise CatsgError(f"{name} has no row {min(unknown)!r}; its rows are {', '.join(keys)}")
    further = [outside_row(request, table, path) for path in outside]
    seeds = seeds or (1 if options.quick else 3)
    results = [_run(request, row, seeds, row.key in wanted) for row in table.rows]
    results += [_run(request, row, 1, True) for row in further]
    notes = list(table.notes)
    if options.quick:
        notes.append("--quick: tiny sizes, which show that the rows run and not how good they are.")
    sources = {s for g in request.graphs(request.dataset.surgeries) for s in g.provenance.values()}
    result = Reproduction(
        title=table.title,
        data=request.dataset.name,
        simulated="simulator" in sources,
        headings=dict(table.figures),
        rows=[row for row in results if row],
        notes=notes,
    )
    write_whole(output / f"{name}.json", msgspec.json.format(msgspec.json.encode(result)) + b"\n")
    write_whole(output / f"{name}.md", result.markdown())
    return result
