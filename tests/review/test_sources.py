"""Each result names who made it: the model, a person's edit, or an approval."""

import numpy as np
import pytest

from catsg import load
from catsg.measures.surgery import measure
from catsg.pipeline.search import Query, search

HUMAN, EDITED = "human labels", "edited by a person"
REAL, SIMULATED = "model trained on real labels", "model trained on simulation"


def mark(case, predicate, first, last):
    names = {"subject": "Primary Knife", "predicate": predicate, "object": "Cornea"}
    return case.edit("interactions", add=[names | case.span(first, last)])


def found(case, **query):
    return search([case.folder], Query(**query))["source"].to_list()


def interaction_sources(case):
    """The same in Python, in a saved file and in a search."""
    load(case.folder).save(saved := case.video.with_name("saved.json"))
    sources = load(case.folder).events_table()["source"].to_list()
    assert load(saved).events_table()["source"].to_list() == sources == found(case, target="Cornea")
    return sources


def test_each_interaction_has_its_own_source(case):
    mark(case, "Cutting", 25, 27)
    assert interaction_sources(case) == [SIMULATED, EDITED, SIMULATED]
    state = case.edit("approve", predicates=["Cutting"])
    assert interaction_sources(case) == [HUMAN, HUMAN, SIMULATED]
    assert state["sources"]["Interactions"].endswith("approved: Cutting")
    case.edit("approve", predicates=["Cutting", "Inserting"])
    assert interaction_sources(case) == [HUMAN] * 3
    assert found(case, predicate="Close to", instrument="Primary Knife")[0] == REAL
    mark(case, "Cutting", 28, 29)
    assert interaction_sources(case) == [HUMAN, EDITED, HUMAN]
    case.edit("send back", comment="look again")
    assert interaction_sources(case) == [EDITED] * 3


def test_each_step_and_instrument_has_its_own_source(case):
    case.edit("step", span={"step": "Idle", **case.span(38, 42)})
    case.edit("rename", instrument="Primary Knife", to="Bonn Forceps", **case.span(20, 29))
    assert found(case, step="Idle") == [REAL, EDITED]
    assert found(case, instrument="Primary Knife") == [REAL]
    assert found(case, instrument="Bonn Forceps") == [EDITED]
    case.edit("approve", steps=True)
    assert found(case, step="Idle") == [HUMAN, HUMAN]
    case.edit("step", span={"step": "Idle", **case.span(43, 44)})
    assert found(case, step="Idle") == [HUMAN, EDITED]
    assert load(case.folder).provenance["steps"] == EDITED
    assert case.result().confirmed().graphs.provenance["steps"] == HUMAN


def test_what_is_marked_from_nothing_is_neither_the_models_nor_a_label(case, cli, tmp_path):
    case.edit("clear")
    mark(case, "Cutting", 12, 14)
    case.edit("step", span={"step": "Nucleus Breaking", **case.span(40, 59)})
    state = case.edit("technique", name="Stop and Chop")
    edited = dict.fromkeys(("relations", "steps", "technique"), EDITED)
    assert load(case.folder).provenance == {"nodes": REAL} | edited
    assert state["sources"]["Steps"] == "Edited by a person"
    assert cli("data", "convert", case.folder, "-o", tmp_path / "data").status == 0
    outcome = cli("train", "technique", tmp_path / "data", "-o", tmp_path / "model")
    assert outcome.status == 1 and "label" in outcome.err


def test_idle_painted_over_footage_without_an_eye_is_not_idle_time(case):
    graphs = case.result().model_graphs
    graphs.assessed[:5] = graphs.assessed[55:] = False
    graphs.replace(steps=np.where(graphs.assessed, graphs.steps, -1)).save(
        case.folder / "graphs.json"
    )
    case.edit("step", span={"step": "Idle", **case.span(0, 9)})
    case.edit("step", span={"step": "Nucleus Breaking", **case.span(55, 59)})
    measures = measure(case.result().graphs)
    assert (measures.idle_s, measures.not_assessed_s) == pytest.approx((3, 1), abs=0.1)
