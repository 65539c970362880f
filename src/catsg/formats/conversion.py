"""A data set written out: as a DATA folder, as tables, as COCO or as GraphML."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

import msgspec
import polars as pl

from catsg.errors import CatsgError
from catsg.files import replacing, write_whole
from catsg.formats.coco_writing import write_coco
from catsg.formats.data_folder import check_name
from catsg.formats.graph_tables import nodes_table, records_table, relations_table
from catsg.formats.graphml import write_graphml
from catsg.formats.masks import write_mask
from catsg.formats.release import write_graphs
from catsg.formats.splits import SPLITS_FILE
from catsg.formats.surgery import SPLITS, Dataset, Surgery, identity_of
from catsg.formats.tables import write_csv
from catsg.formats.units import FrameSize, parse_frame_size
from catsg.formats.video_table import VIDEO_TABLE
from catsg.formats.vocabulary import write_vocabulary
from catsg.graph.scene_graphs import Aspect
from catsg.terminal import progress

Format = Literal["json", "parquet", "csv", "coco", "graphml"]


def _link(source: Path, target: Path) -> None:
    """A hard link takes no space. Another drive, or some file systems, need a copy."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source.resolve(), target)
    except OSError:
        with replacing(target) as draft:
            shutil.copyfile(source, draft)


def write_footage(surgery: Surgery, folder: Path) -> None:
    videos = folder / "videos"
    for part, path in enumerate(surgery.videos, 1):
        name = f"{surgery.name}/{part:03}" if surgery.more_videos else surgery.name
        _link(path, videos / f"{name}{path.suffix}")
    for frame, path in surgery.stills.items():
        _link(path, videos / surgery.name / f"{frame}{path.suffix}")


def write_listing(surgeries: Sequence[Surgery], folder: Path) -> None:
    """The splits, folds and identities, as far as there are any."""
    splits = {split: sorted({s.name for s in surgeries if s.split == split}) for split in SPLITS}
    if any(splits.values()):
        write_whole(folder / SPLITS_FILE, msgspec.json.format(msgspec.json.encode(splits)) + b"\n")
    if any(s.fold is not None or s.identity != identity_of(s.name) for s in surgeries):
        rows = [{"video": s.name, "fold": s.fold, "identity": s.identity} for s in surgeries]
        write_csv(
            pl.DataFrame(rows, infer_schema_length=None).unique("video", maintain_order=True),
            folder / VIDEO_TABLE,
        )


def _write_tables(surgeries: Sequence[Surgery], folder: Path, to: Format) -> None:
    makers = {"records": records_table, "nodes": nodes_table, "relations": relations_table}
    tables = {
        name: pl.concat(
            make(s.graphs()).insert_column(0, pl.lit(s.name).alias("video")) for s in surgeries
        )
        for name, make in makers.items()
    }
    rows = [
        {"video": s.name, "split": s.split, "fold": s.fold, "units": s.graphs().units}
        | {f"{aspect}_source": s.graphs().provenance.get(aspect) for aspect in get_args(Aspect)}
        | {"undetermined_predicates": "|".join(s.graphs().undetermined_predicates) or None}
        for s in surgeries
    ]
    tables["surgeries"] = pl.DataFrame(rows, dict.fromkeys(rows[0], pl.String) | {"fold": pl.Int64})
    for name, table in tables.items():
        if to == "csv":
            write_csv(table, folder / f"{name}.csv")
        else:
            table.write_parquet(folder / f"{name}.parquet")


@contextmanager
def _new_files(output: Path) -> Iterator[Path]:
    """Give a hidden folder whose content moves into `output` if none of it is there already."""
    draft = output / f".draft-{secrets.token_hex(6)}"
    output.mkdir(parents=True, exist_ok=True)
    draft.mkdir()
    try:
        yield draft
        names = sorted(path.name for path in draft.iterdir())
        for name in names:
            if (output / name).exists():
                raise CatsgError(
                    f"{output / name}: it exists already; remove it or choose another -o"
                )
        for name in names:
            (draft / name).rename(output / name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def convert(
    dataset: Dataset,
    output: Path,
    to: Format = "json",
    frame_size: FrameSize = None,
    with_footage: bool = False,
) -> None:
    """`json` makes a DATA folder with the masks. No file that exists is replaced."""
    by_name: dict[str, Surgery] = {}
    for surgery in dataset.surgeries:
        check_name(surgery.name, surgery.path)
        first = by_name.setdefault(surgery.name.casefold(), surgery)
        if first.path != surgery.path or first.name != surgery.name:
            raise CatsgError(
                f"{first.path} and {surgery.path} would both be written as {surgery.name}"
            )
    surgeries, size = (
        list(by_name.values()),
        None if frame_size is None else parse_frame_size(frame_size),
    )
    with _new_files(output) as draft, progress(f"Writing {to}", len(surgeries)) as done:
        for count, surgery in enumerate(surgeries, 1):
            graphs = surgery.graphs()
            if to == "json":
                write_graphs(graphs, draft / f"{surgery.name}.json")
                for frame, mask in surgery.masks.items():
                    write_mask(
                        mask, draft / "masks" / surgery.name / f"{frame}.png", graphs.vocabulary
                    )
            elif to == "coco":
                write_coco(surgery, draft / f"{surgery.name}.json", size)
            elif to == "graphml":
                write_graphml(graphs, draft / f"{surgery.name}.graphml")
            if with_footage:
                write_footage(surgery, draft)
            done(count)
        if to in ("csv", "parquet"):
            _write_tables(surgeries, draft, to)
        elif to != "graphml":
            write_vocabulary(dataset.vocabulary, draft)
        if to == "json":
            write_listing(dataset.surgeries, draft)
