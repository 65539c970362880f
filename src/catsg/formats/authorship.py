"""Which parts of corrected graphs are a model's, a person's edits, or approved labels."""

from collections.abc import Iterator

import numpy as np

from catsg.formats.corrections import Corrections
from catsg.formats.edits import Approve, Clear, Edits, Interaction, StepSpan
from catsg.graph.events import runs
from catsg.graph.scene_graphs import (
    EDITED,
    UNDETERMINED,
    Aspect,
    Attribution,
    SceneGraphs,
    Source,
)
from catsg.graph.tracks import axis_times, intervals

HUMAN: Source = "human labels"


def step_spans(graphs: SceneGraphs) -> tuple[StepSpan, ...]:
    """As an approval lists them."""
    names, frames = graphs.vocabulary.steps, graphs.frames.tolist()
    return tuple(
        StepSpan(names[graphs.steps[first]], frames[first], frames[last])
        for first, last in zip(*runs(graphs.steps, axis_times(graphs)), strict=True)
        if graphs.steps[first] != UNDETERMINED
    )


def named_interactions(graphs: SceneGraphs, corrections: Corrections) -> dict[Interaction, bool]:
    """As an approval lists them, each with whether a person has marked or approved it."""
    objects, predicates = graphs.vocabulary.objects, graphs.vocabulary.predicates
    return {
        Interaction(
            objects[subject], predicates[predicate], objects[target], *graphs.frames[span].tolist()
        ): by_person
        for (subject, predicate, target), *span, by_person in intervals(
            corrections.tracks, axis_times(graphs)
        )
    }


def _added_nodes(graphs: SceneGraphs, model: SceneGraphs) -> Iterator[Attribution]:
    added, frames = graphs.present & ~model.present, graphs.frames.tolist()
    for node in np.flatnonzero(added.any(0)):
        names = (graphs.vocabulary.objects[node],)
        for first, last in zip(*runs(added[:, node], axis_times(graphs)), strict=True):
            if added[first, node]:
                yield Attribution("nodes", names, frames[first], frames[last], EDITED)


def with_authorship(model: SceneGraphs, corrections: Corrections, log: Edits) -> SceneGraphs:
    """The corrected graphs.

    An aspect is labels if all of it is as it was approved, and edited if nothing of the model's
    is left in it. Short of labels, each part that a person made gets an attribution.
    """
    graphs, approval = corrections.graphs(), log.approval or Approve()
    steps, interactions = step_spans(graphs), named_interactions(graphs, corrections)
    approved = {*(approval.steps or ()), *approval.interactions}
    parts = list(_added_nodes(graphs, model))
    for span in steps:
        if corrections.step_by_person[corrections.records(span.first, span.last)].any():
            source = HUMAN if span in approved else EDITED
            parts.append(Attribution("steps", (str(span.step),), span.first, span.last, source))
    for one in filter(interactions.get, interactions):
        names = one.subject, one.predicate, one.object
        source = HUMAN if one in approved else EDITED
        parts.append(Attribution("relations", names, one.first, one.last, source))

    cleared = any(isinstance(edit, Clear) for edit in log.done)
    determined = graphs.steps != UNDETERMINED
    as_approved: dict[Aspect, object] = {
        "steps": steps == approval.steps,
        "relations": approval.predicates and set(interactions) == set(approval.interactions),
        "technique": approval.technique and approval.technique == corrections.technique,
    }
    only_edits: dict[Aspect, object] = {
        "steps": (cleared or steps) and corrections.step_by_person[determined].all(),
        "relations": (cleared or interactions) and all(interactions.values()),
        "technique": cleared or corrections.technique_by_person,
    }
    provenance = graphs.provenance | {
        aspect: HUMAN if as_approved[aspect] else EDITED
        for aspect in as_approved
        if as_approved[aspect] or only_edits[aspect]
    }
    undetermined = graphs.undetermined_predicates
    if provenance.get("relations") == HUMAN:
        undetermined = graphs.vocabulary.predicates[1:]
    return graphs.replace(
        provenance=provenance,
        attributions=tuple(part for part in parts if provenance.get(part.aspect) != HUMAN),
        undetermined_predicates=tuple(
            name for name in undetermined if name not in approval.predicates
        ),
    )
