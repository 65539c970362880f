"""What a report flags, and whom it names as the source of each result."""

from collections import Counter
from typing import NamedTuple

from catsg.formats import edits
from catsg.formats.authorship import HUMAN
from catsg.formats.result import Result
from catsg.graph.scene_graphs import EDITED, UNDETERMINED, Aspect
from catsg.review.timeline import Axis, stretches


class Unusual(NamedTuple):
    found: dict[str, list[list[int]]]
    """For each unusual step that occurs, the first and last record of each stretch."""
    not_found: list[str]
    """Unusual steps that were looked for."""
    share_without_step: float
    blind_steps: list[str]
    blind_instruments: list[str]


def unusual_steps(result: Result, axis: Axis) -> Unusual | None:
    """None if the vocabulary calls no step unusual."""
    graphs, model, vocabulary = result.graphs, result.summary.model, result.graphs.vocabulary
    if not vocabulary.roles.unusual_steps:
        return None
    found = {
        name: stretches(graphs.steps == vocabulary.id("step", name), axis.times)
        for name in vocabulary.roles.unusual_steps
    }
    share = float((graphs.steps == UNDETERMINED).mean())
    blind = () if graphs.provenance.get("steps") == HUMAN else model.unseen_steps
    return Unusual(
        found={name: spans for name, spans in found.items() if spans},
        not_found=[name for name in found if not found[name] and name not in blind and share < 1],
        share_without_step=share,
        blind_steps=list(model.unseen_steps),
        blind_instruments=[vocabulary.long_name(name) for name in model.unseen_objects],
    )


def sources_of(result: Result) -> dict[str, str]:
    """By kind of result, a phrase such as "Model trained on real labels, with 2 edits"."""
    count = Counter(type(edit) for edit in result.edits.done)
    rows: list[tuple[str, Aspect, int]] = [
        ("Masks", "nodes", count[edits.Rename] + count[edits.Outline]),
        ("Interactions", "relations", count[edits.Interactions] + count[edits.Clear]),
        ("Steps", "steps", count[edits.Step] + count[edits.Clear]),
        ("Technique", "technique", count[edits.Technique] + count[edits.Clear]),
    ]
    sources, approval = {}, result.edits.approval
    for heading, aspect, edited in rows:
        source = result.graphs.provenance.get(aspect)
        phrase = (source or "not determined by the model").capitalize()
        if edited and source not in (HUMAN, EDITED):
            phrase += f", with {edited} edit{'s' * (edited > 1)} by a person"
        if aspect == "relations" and source != HUMAN and approval and approval.predicates:
            phrase += f"; approved: {', '.join(approval.predicates)}"
        sources[heading] = phrase
    return sources
