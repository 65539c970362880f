"""Writing a result folder so that it appears whole or not at all."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from catsg.errors import CatsgError
from catsg.formats.outlines import OUTLINES, write_outlines
from catsg.formats.release import GRAPHS, write_graphs
from catsg.formats.summary import (
    SUMMARY,
    ModelUsed,
    Recording,
    Settings,
    Summary,
    Technique,
    write_summary,
)
from catsg.formats.tables import write_csv
from catsg.formats.vocabulary import VOCABULARY
from catsg.graph.events import NOT_DETERMINED
from catsg.graph.outlines import Outlines
from catsg.graph.scene_graphs import SceneGraphs
from catsg.inference.model_folder import Model
from catsg.measures.surgery import measure
from catsg.review.report import write_report

MASKS, OVERLAY = "masks", "overlay.mp4"


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Give a hidden folder whose files become `folder`'s if the block succeeds.

    Other files there, such as a person's edits, stay. `summary.json` is what marks a result as
    finished, so it is the first to go and the last to come.
    """
    prefix = f".draft-{hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:12]}-"
    if folder.is_file():
        raise CatsgError(f"{folder}: a file is in the way of the result folder")
    for abandoned in folder.parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    draft = folder.with_name(prefix + secrets.token_hex(4))
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise CatsgError(f"{folder.parent}: cannot write there ({error.strerror})") from error
    try:
        yield draft
        if not folder.exists():
            draft.rename(folder)
            return
        was_result = (folder / OUTLINES).exists()
        if not was_result and any((folder / path.name).exists() for path in draft.iterdir()):
            raise CatsgError(
                f"{folder}: it holds files that are not an analysis; choose another -o"
            )
        (folder / SUMMARY).unlink(missing_ok=True)
        if was_result:
            shutil.rmtree(folder / MASKS, ignore_errors=True)
            for name in (OVERLAY, VOCABULARY):
                (folder / name).unlink(missing_ok=True)
        for path in sorted(draft.iterdir(), key=lambda p: (p.name != OUTLINES, p.name == SUMMARY)):
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def relative_paths(paths: Sequence[Path], folder: Path) -> tuple[str, ...]:
    """As `summary.json` names a recording. On another Windows drive only the name is left."""

    def relative(path: Path) -> str:
        with suppress(ValueError):
            return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
        return path.name

    # JSON cannot hold the bytes of a name that is not Unicode.
    return tuple(relative(path).encode(errors="replace").decode() for path in paths)


def summarise(
    graphs: SceneGraphs, video: Recording, model: Model, settings: Settings, technique: Technique
) -> Summary:
    steps = model.parts.get("steps")
    return Summary(
        name=graphs.name,
        video=video,
        model=ModelUsed(
            name=model.name,
            digest=model.digest,
            unseen_objects=model.parts["segmenter"].unseen,
            unseen_steps=steps.unseen if steps else model.vocabulary.steps,
            trained_on={role: part.trained_on for role, part in model.parts.items()},
        ),
        settings=settings,
        provenance=graphs.provenance,
        undetermined_predicates=graphs.undetermined_predicates,
        records=len(graphs),
        share_without_eye=round(float(1 - graphs.assessed.mean()), 4),
        technique=technique,
        measures=msgspec.to_builtins(measure(graphs, settings.limbus_mm)),
    )


def write_result(
    draft: Path, folder: Path, graphs: SceneGraphs, outlines: Outlines, summary: Summary
) -> None:
    """Fill the draft that `drafting(folder)` gave."""
    write_graphs(graphs, draft / GRAPHS)
    write_csv(graphs.steps_table().fill_null(NOT_DETERMINED), draft / "steps.csv")
    write_csv(graphs.events_table(), draft / "events.csv")
    write_outlines(draft, outlines)
    write_report(folder, graphs, outlines, summary, into=draft)
    write_summary(draft, summary)
