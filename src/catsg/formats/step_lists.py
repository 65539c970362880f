"""Steps as Cholec80 and its models write them: `<video>.txt` with a frame and a step per line."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from catsg.errors import CatsgError, about
from catsg.formats.label_tables import label_ids, read_label_cells
from catsg.formats.surgery import files_in
from catsg.formats.tables import LINE, integers, read_text
from catsg.formats.vocabulary import VOCABULARY, read_vocabulary
from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.vocabulary import Vocabulary, plain

MOST_STEPS = 1000
_OTHER_LABELS = (".json", ".csv", ".tsv", ".png")


def step_lists(path: Path) -> list[Path]:
    """The file, or the files of a folder that holds no labels of another kind."""
    if path.is_file():
        return [path] if path.suffix.lower() == ".txt" else []
    others = [file for file in files_in(path, _OTHER_LABELS) if file.name != VOCABULARY]
    nested = path.is_dir() and any(child.is_dir() for child in path.iterdir())
    return [] if others or nested else files_in(path, (".txt",))


def _table(path: Path) -> pl.DataFrame:
    lines = pl.Series(read_text(path).splitlines(), dtype=pl.String).str.strip_chars()
    cells = lines.str.extract_groups(r"^(?<frame>[^\s,;]+)[\s,;]*(?<step>.*)$").struct.unnest()
    table = cells.with_row_index(LINE, 1).drop_nulls()
    if len(table) and not table["frame"][0].isdecimal():
        table = table[1:]
    if not len(table) or (table["step"] == "").any():
        raise CatsgError(f"{path}: each line needs a frame number and a step")
    return table


def _steps_in(path: Path) -> list[str]:
    table = _table(path) if path.suffix.lower() == ".txt" else read_label_cells(path)
    return table["step"].drop_nulls().unique().to_list() if "step" in table.columns else []


def vocabulary_for(truths: Sequence[Path], predictions: Sequence[Path]) -> Vocabulary:
    """The one beside the truth; CAT-SG's if these are its names; or else the labels themselves."""
    if (truths[0].parent / VOCABULARY).exists():
        return read_vocabulary(truths[0].parent / VOCABULARY)
    true, said = (
        {plain(step): step for path in paths for step in _steps_in(path)}
        for paths in (truths, predictions)
    )
    if all(CATSG.find("step", step) is not None for step in true):
        return CATSG
    if len(true) > MOST_STEPS:
        raise CatsgError(f"{truths[0]}: more than the limit of {MOST_STEPS} different steps")
    # A number that the truth lacks is a wrong answer; a name that it lacks may be misspelt.
    numbered = {step for step in said.values() if step.isdecimal()}
    if numbered - set(true.values()) and not all(map(str.isdecimal, true)):
        raise CatsgError(
            f"{truths[0]} has names of steps, and the predictions have numbers. "
            f"List the steps in the numbers' order in {truths[0].parent / VOCABULARY}"
        )
    steps = set(true.values()) | numbered
    return Vocabulary((), (), (), tuple(sorted(steps, key=lambda step: step.zfill(9))))


def read_step_list(path: Path, vocabulary: Vocabulary) -> SceneGraphs:
    table = _table(path)
    with about(path):
        frames, first = np.unique(integers(table, "frame"), return_index=True)
        if len(frames) < len(table):
            raise CatsgError("a frame number stands twice")
        steps = label_ids(table, "step", vocabulary, "step")[first]
    return SceneGraphs.blank(vocabulary, frames, None).replace(steps=steps)
