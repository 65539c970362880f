from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catsg.cli._options import AsJson, SourceFps
from catsg.cli._printing import print_json, print_named, print_table


def command(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Data sets, counted together.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Save plots here.")
    ] = None,
    source_fps: SourceFps = None,
    as_json: AsJson = False,
) -> None:
    """Count videos, frames, relations, objects and steps."""
    from msgspec.structs import asdict

    from catsg.formats.dataset import open_dataset
    from catsg.pipeline.statistics import plot_statistics, statistics

    found = statistics(open_dataset(data, source_fps, results="corrected"))
    if output is not None:
        plot_statistics(found, output)
    if as_json:
        return print_json(found)
    parts = {name: asdict(counts) for name, counts in ({"all": found} | found.by_split).items()}
    sizes = [key for key, value in parts["all"].items() if not isinstance(value, dict | str)]
    print_named({key: {name: p[key] for name, p in parts.items()} for key in sizes}, found.name)
    units = {"relations": "entries", "objects": "frames", "steps": "frames", "techniques": "videos"}
    for kind, unit in units.items():
        names = parts["all"][kind] if any(parts["all"][kind].values()) else ()
        rows = {key: {name: part[kind][key] for name, part in parts.items()} for key in names}
        print_named(rows, f"{kind} ({unit})")
    print_table(
        {"step": name}
        | {key: value for key, value in asdict(counts).items() if key != "relations"}
        | {key: value for key, value in counts.relations.items() if found.relations[key]}
        for name, counts in found.by_step.items()
    )
