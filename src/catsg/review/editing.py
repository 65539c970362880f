"""From what a page asks for to an edit that can be saved, or to the reason why it cannot."""

from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from catsg.errors import CatsgError
from catsg.formats import edits
from catsg.formats.authorship import named_interactions, step_spans
from catsg.formats.edits import Frame, Signed, Text
from catsg.formats.result import Result
from catsg.graph.outlines import Ring
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.graph.vocabulary import CLOSE_TO
from catsg.review.redrawing import redraw

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Draw(Signed, frozen=True):
    frame: Frame
    object: str
    mode: Literal["replace", "add", "remove"]
    points: Annotated[list[tuple[Share, Share]], msgspec.Meta(max_length=5000)] = []


class Confirm(Signed, frozen=True):
    """Every outline of this frame is right, or is no longer said to be."""

    frame: Frame
    confirmed: bool = True


class Approval(Signed, frozen=True, tag="approve"):
    """What the reviewer has checked."""

    comment: Text = ""
    steps: bool = False
    predicates: tuple[str, ...] = ()
    technique: bool = False
    outlines: bool = False


Request = (
    edits.Clear | edits.Step | edits.Interactions | edits.Technique | edits.Rename | edits.Note
    | edits.Submit | edits.SendBack | Draw | Confirm | Approval
)  # fmt: skip


def _record(graphs: SceneGraphs, frame: int) -> int:
    found = np.flatnonzero(graphs.frames == frame)
    if not len(found):
        raise CatsgError(f"frame {frame} is not one of the analyzed frames")
    return int(found[0])


def _records(graphs: SceneGraphs, first: int, last: int) -> slice:
    if last < first:
        raise CatsgError(f"it would end (frame {last}) before it starts (frame {first})")
    return slice(_record(graphs, first), _record(graphs, last) + 1)


def _check_interactions(result: Result, edit: edits.Interactions) -> None:
    graphs, corrections, vocabulary = result.graphs, result.corrections, result.graphs.vocabulary
    if not edit.add and not edit.remove:
        raise CatsgError("there is no interaction to change")
    for interaction in edit.remove:
        track = corrections.tracks.get(corrections.triplet(interaction))
        records = _records(graphs, interaction.first, interaction.last)
        if track is None or not track.mark[records].all():
            raise CatsgError("that interaction is no longer there")
    for interaction in edit.add:
        _records(graphs, interaction.first, interaction.last)
        subject, predicate, target = corrections.triplet(interaction)
        one, other = (vocabulary.long_name(vocabulary.objects[end]) for end in (subject, target))
        if predicate == CLOSE_TO:
            raise CatsgError("Close to follows from the outlines; redraw those instead")
        if subject == target:
            raise CatsgError(f"{one} cannot act on itself")
        if not vocabulary.pair_allowed[subject, target]:
            raise CatsgError(f"{one} cannot act on {other}")


def _check_technique(graphs: SceneGraphs, name: str) -> None:
    vocabulary = graphs.vocabulary
    vocabulary.id("technique", name)
    step = vocabulary.role("step", vocabulary.roles.technique_step)
    if step is None:
        raise CatsgError("this vocabulary names no step that has a technique")
    if step not in graphs.steps:
        raise CatsgError(f"a technique belongs to {vocabulary.steps[step]}; mark that step first")


def _rename(graphs: SceneGraphs, edit: edits.Rename) -> edits.Rename:
    vocabulary, records = graphs.vocabulary, _records(graphs, edit.first, edit.last)
    old, *new = ids = vocabulary.ids("object", (edit.instrument, edit.to))
    label = vocabulary.long_name(vocabulary.objects[old])
    if not vocabulary.is_instrument[ids].all():
        raise CatsgError("only an instrument can be renamed, and only to another instrument")
    if new == [old]:
        raise CatsgError(f"it is called {label} already")
    places = np.full((len(graphs), 2), np.nan) if graphs.pos is None else graphs.pos[:, old]
    track = tuple(
        (frame, round(x, 4), round(y, 4))
        for frame, (x, y) in zip(
            graphs.frames[records].tolist(), places[records].tolist(), strict=True
        )
        if not np.isnan(x)
    )
    if not track:
        raise CatsgError(f"{label} has no outline in those frames")
    return replace(edit, track=track)


def _outline(result: Result, request: Draw | Confirm) -> edits.Outline:
    graphs, vocabulary = result.graphs, result.graphs.vocabulary
    record = _record(graphs, request.frame)
    outlines = result.outlines_of(record, record + 1)
    rings: list[Ring] = outlines.rings(0)
    if isinstance(request, Draw):
        owner = vocabulary.id("object", request.object)
        rings = redraw(outlines, vocabulary, owner, np.array(request.points), request.mode)
    elif not rings:
        raise CatsgError("this frame has no outlines to confirm")
    polygons = tuple(
        edits.Polygon(vocabulary.objects[owner], tuple(map(tuple, points.tolist())))
        for owner, points in rings
    )
    confirmed = isinstance(request, Confirm) and request.confirmed
    return edits.Outline(request.frame, outlines.shape, polygons, confirmed, by=request.by)


def _approve(result: Result, request: Approval) -> edits.Approve:
    graphs, vocabulary = result.graphs, result.graphs.vocabulary
    approved = sorted(set(vocabulary.ids("predicate", request.predicates)) - {CLOSE_TO})
    technique = result.summary.technique.name if request.technique else None
    if not (request.steps or approved or request.technique or request.outlines):
        raise CatsgError("tick what you have checked; only that becomes a label")
    if request.steps and (graphs.steps == UNDETERMINED).all():
        raise CatsgError("there are no steps to approve")
    if request.technique and not (technique and request.steps):
        raise CatsgError("a technique must be set, and be approved together with the steps")
    if technique:
        _check_technique(graphs, technique)
    if request.outlines and not any(e.confirmed for e in result.corrections.redrawn.values()):
        raise CatsgError("no frame's outlines have been confirmed")
    predicates = tuple(vocabulary.predicates[predicate] for predicate in approved)
    interactions = named_interactions(graphs, result.corrections)
    return edits.Approve(
        comment=request.comment,
        steps=step_spans(graphs) if request.steps else None,
        predicates=predicates,
        interactions=tuple(one for one in interactions if one.predicate in predicates),
        technique=technique,
        outlines=request.outlines,
        by=request.by,
    )


def edit_for(result: Result, request: Request) -> edits.Edit:
    graphs = result.graphs
    match request:
        case Draw() | Confirm():
            return _outline(result, request)
        case Approval():
            return _approve(result, request)
        case edits.Rename():
            return _rename(graphs, request)
        case edits.Step(span=span):
            _records(graphs, span.first, span.last)
            graphs.vocabulary.ids("step", (span.step,))
        case edits.Interactions():
            _check_interactions(result, request)
        case edits.Technique(name=str(name)):
            _check_technique(graphs, name)
            techniques = graphs.vocabulary.techniques
            return replace(request, name=techniques[graphs.vocabulary.id("technique", name)])
        case edits.Note():
            _record(graphs, request.frame)
            return replace(request, text=request.text.strip())
        case edits.SendBack() if not request.comment.strip():
            raise CatsgError("say in a comment what needs to change")
    return request
