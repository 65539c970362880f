"""`edits.json`: what people did to one result, in order, apart from the model's own output.

An edit states what is true in frames `first` to `last`, both included, and names what it means.
It therefore keeps its meaning when the video is analyzed again.
"""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from catsg.files import write_whole
from catsg.json_files import read_versioned

FORMAT_VERSION = 1
EDITS = "edits.json"

Status = Literal[
    "not reviewed", "in progress", "ready for review", "sent back", "approved",
    "changed since approval",
]  # fmt: skip
Text = Annotated[str, msgspec.Meta(max_length=5000)]
Frame = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]
Pixel = Annotated[int, msgspec.Meta(ge=0, lt=2**14)]


class StepSpan(msgspec.Struct, frozen=True):
    step: str | None
    first: Frame
    last: Frame


class Interaction(msgspec.Struct, frozen=True):
    subject: str
    predicate: str
    object: str
    first: Frame
    last: Frame


class Polygon(msgspec.Struct, frozen=True):
    object: str
    points: Annotated[tuple[tuple[Pixel, Pixel], ...], msgspec.Meta(min_length=1)]


class Signed(msgspec.Struct, frozen=True, kw_only=True, tag_field="action", tag=str.lower):
    by: Text = ""
    at: datetime | None = None


class Clear(Signed, frozen=True):
    """Start from nothing: no steps, interactions or technique."""


class Step(Signed, frozen=True):
    span: StepSpan


class Interactions(Signed, frozen=True):
    """Marking adds one and deleting removes one; moving and splitting do both."""

    remove: tuple[Interaction, ...] = ()
    add: tuple[Interaction, ...] = ()


class Technique(Signed, frozen=True):
    name: str | None


class Rename(Signed, frozen=True):
    """The mask called `instrument` is `to`, or is nothing at all."""

    instrument: str
    to: str | None
    first: Frame
    last: Frame
    track: tuple[tuple[Frame, float, float], ...] = ()
    """Frame and centroid of that mask, which find it whatever another model calls it."""


class Outline(Signed, frozen=True):
    """Every outline of one frame. With `confirmed`, a person has found them all right."""

    frame: Frame
    grid: tuple[Pixel, Pixel]
    """Height and width."""
    polygons: tuple[Polygon, ...]
    confirmed: bool = False


class Note(Signed, frozen=True):
    """Replaces any note on that frame; an empty one removes it."""

    frame: Frame
    text: Text


class Submit(Signed, frozen=True):
    comment: Text = ""


class SendBack(Signed, frozen=True, tag="send back"):
    comment: Text


class Approve(Signed, frozen=True):
    """Holds a full copy of what it approves, so that no later model can change that."""

    comment: Text = ""
    steps: tuple[StepSpan, ...] | None = None
    predicates: tuple[str, ...] = ()
    """Those of which `interactions` lists every occurrence."""
    interactions: tuple[Interaction, ...] = ()
    technique: str | None = None
    outlines: bool = False
    """Of the frames confirmed before it."""


Correction = Clear | Step | Interactions | Technique | Rename | Outline
Edit = Correction | Note | Submit | SendBack | Approve


class Edits(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    fingerprint: str = ""
    """Of the video."""
    revision: int = 0
    """Rises with every change, an undo included."""
    done: tuple[Edit, ...] = ()
    undone: tuple[Edit, ...] = ()

    @property
    def approval(self) -> Approve | None:
        """The latest one, unless the surgery was sent back after it."""
        verdicts = [edit for edit in self.done if isinstance(edit, Approve | SendBack)]
        return verdicts[-1] if verdicts and isinstance(verdicts[-1], Approve) else None

    @property
    def status(self) -> Status:
        match [edit for edit in self.done if not isinstance(edit, Note)]:
            case []:
                return "not reviewed"
            case [*_, Approve()]:
                return "approved"
            case [*_, SendBack()]:
                return "sent back"
            case [*_, Submit()]:
                return "ready for review"
        return "changed since approval" if self.approval else "in progress"

    @property
    def notes(self) -> list[Note]:
        latest = {edit.frame: edit for edit in self.done if isinstance(edit, Note)}
        return [note for _, note in sorted(latest.items()) if note.text]


def read_edits(folder: Path) -> Edits:
    path = folder / EDITS
    return read_versioned(path, Edits, FORMAT_VERSION) if path.exists() else Edits()


def write_edits(folder: Path, edits: Edits) -> None:
    write_whole(folder / EDITS, msgspec.json.encode(edits) + b"\n")
