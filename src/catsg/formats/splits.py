"""The user's own splits, folds and identities, which hold for a data set in any layout."""

from dataclasses import replace
from pathlib import Path

from catsg.errors import CatsgError, about
from catsg.formats.surgery import Dataset, Split
from catsg.formats.video_table import (
    VIDEO_TABLE,
    facts_of,
    listed_as,
    read_video_table,
    split_named,
)
from catsg.json_files import read_json
from catsg.terminal import say

SPLITS_FILE = "splits.json"


def _read_splits(path: Path, names: list[str], whole: bool) -> dict[str, list[Split]]:
    if not path.exists():
        return {}
    lists = read_json(path, dict[str, list[str]], "lists of names under train, val and test")
    splits: dict[str, list[Split]] = {}
    with about(path):
        for split, members in lists.items():
            for member in members:
                if name := listed_as(member, names):
                    splits.setdefault(name, []).append(split_named(split))
                elif whole:
                    raise CatsgError(f"it lists {member!r}, which the folder does not hold")
    return splits


def has_splits(folder: Path) -> bool:
    return (folder / SPLITS_FILE).exists() or (folder / VIDEO_TABLE).exists()


def with_splits(dataset: Dataset, home: Path, whole: bool) -> Dataset:
    """`splits.json` and `videos.csv` overrule the layout. A surgery comes once for each split.

    `whole` says that the data set is all that `home` holds, so that other names are mistakes.
    """
    names = [surgery.name for surgery in dataset.surgeries]
    splits = _read_splits(home / SPLITS_FILE, names, whole)
    table = read_video_table(home / VIDEO_TABLE, dataset.vocabulary)
    unlisted = [name for name in names if not listed_as(name, table)]
    if whole and unlisted and (strays := [name for name in table if not listed_as(name, names)]):
        say(f"{home / VIDEO_TABLE}: no row for {unlisted[0]!r}, and no surgery for {strays[0]!r}.")
    surgeries = {}
    for surgery in dataset.surgeries:
        facts = facts_of(surgery.name, table)
        given = [*splits.get(surgery.name, ()), *filter(None, [facts.split])]
        for split in sorted(given) or [surgery.split]:
            surgeries[surgery.name, surgery.path, split] = replace(
                surgery,
                split=split,
                fold=surgery.fold if facts.fold is None else facts.fold,
                identity=facts.identity or surgery.identity,
            )
    return replace(dataset, surgeries=list(surgeries.values()))
