import numpy as np
import pytest

from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import SceneGraphs, relation_rows
from catsg.inference.model_folder import Model
from catsg.inference.pair_proposals import propose
from catsg.inference.relation_head import standing
from catsg.metrics.relations import score_relations
from catsg.simulator.noise import as_segmented
from catsg.simulator.surgery import simulate_graphs

MOTION = {"Inserting", "Retracting", "Pushing", "Pulling"}
WAY_IN = np.linspace(1.4, 0.3, 11)


@pytest.fixture(scope="module")
def head():
    return Model().load("relations")


def scene(distances, angle=1.0, name="Ph. Handpiece", pan=0.0, step_s=0.2):
    """An eye in a square picture, and a radial instrument with its tip at these limbus radii."""
    count, tool, eye = len(distances), CATSG.id("object", name), [0, 4, 6]
    graphs = SceneGraphs.blank(CATSG, np.arange(count) + 1, np.arange(count) * step_s)
    centre = 0.5 + pan * np.arange(count)[:, None] * [np.cos(angle), np.sin(angle)]
    outwards, radii = 0.3 * np.array([np.cos(angle), np.sin(angle)]), np.array(distances)[:, None]
    pos, tip = np.full((2, count, 29, 2), np.nan, np.float32)
    pos[:, eye] = centre[:, None]
    tip[:, tool], pos[:, tool] = centre + outwards * radii, centre + outwards * (radii + 2) / 2
    graphs.present[:, [*eye, tool]] = True
    touching = [
        (r, part)
        for r in range(count)
        for part, within in zip(eye, (0.7, 1, 9), strict=True)
        if distances[r] < within
    ]
    records, parts = np.array(touching).T
    limbus = np.column_stack([centre, np.full(count, 0.3)]).astype(np.float32)
    return graphs.replace(
        pos=pos,
        tip=tip,
        size=np.where(graphs.present, np.float32(0.02), np.nan),
        limbus=limbus,
        pupil=limbus * np.float32([1, 1, 0.7]),
        relations=relation_rows(records, parts, 0, tool),
        aspect_ratio=1.0,
    )


def said(head, graphs):
    return [CATSG.predicates[index] for index in head(graphs, None)["predicate"]]


@pytest.mark.parametrize("name", ["Ph. Handpiece", "Rycroft Cannula", "Vitrectomy Handpiece"])
@pytest.mark.parametrize("angle", [0, 1.9, 4.4])
def test_the_way_in_is_inserting_and_the_way_out_retracting(head, angle, name):
    for way, right in ((WAY_IN, "Inserting"), (WAY_IN[::-1], "Retracting")):
        found = said(head, scene(way, angle, name))
        assert found.count(right) > len(way) / 2 and set(found) & MOTION == {right}


@pytest.mark.parametrize("name", CATSG.instruments)
def test_a_still_instrument_never_moves(head, name):
    leaping = np.random.default_rng(0).choice([0.3, 0.9], 50)
    for graphs in (
        scene([0.3] * 20, name=name),
        scene([1.0] * 20, name=name),
        scene([0.5] * 20, name=name, pan=0.02),
        scene(leaping, name=name),
    ):
        assert not set(said(head, graphs)) & MOTION


def test_a_knife_that_crosses_the_limbus_cuts_and_ink_does_nothing(head):
    slowly = np.linspace(1.3, 0.5, 14)
    assert "Cutting" in said(head, scene(slowly, name="Primary Knife"))
    assert "Cutting" not in said(head, scene(slowly, name="I/A Handpiece"))
    assert "Cutting" not in said(head, scene([0.7] * 20, name="Primary Knife"))
    assert not said(head, scene(slowly, name="Marker"))


def test_motion_is_read_across_dropped_frames_and_without_a_limbus(head):
    whole = scene(WAY_IN)
    no_eye = whole.replace(limbus=whole.limbus * np.nan, pupil=None)
    for graphs in (whole[::2], whole[np.array([0, 1, 2, 5, 6, 7, 9, 10])], no_eye):
        assert said(head, graphs).count("Inserting") >= 3


def test_stills_far_apart_or_without_times_show_no_motion(head):
    assert not set(said(head, scene(WAY_IN, step_s=30))) & MOTION
    assert not said(head, scene(WAY_IN).replace(times=None))
    assert not said(head, scene(WAY_IN)[:0])


def test_an_answer_rests_only_on_the_stated_history(head):
    graphs = as_segmented(simulate_graphs(9, 80), np.random.default_rng(1))
    graphs = graphs.replace(times=np.floor(graphs.times * 29.19) / 29.19)
    whole, columns = head(graphs, None), ["subject", "predicate", "object"]
    assert len(whole) > 100
    for record, time_s in enumerate(graphs.times):
        first = np.searchsorted(graphs.times, time_s - head.history_s)
        alone = head(graphs[first : record + 1], None)
        alone = alone[alone["record"] == record - first]
        assert alone[columns].tolist() == whole[whole["record"] == record][columns].tolist()


def test_a_pair_has_one_motion_at_a_time(head):
    rows = head(as_segmented(simulate_graphs(9, 300), np.random.default_rng(1)), None)
    pairs = rows[["record", "subject", "object"]]
    shared = np.flatnonzero(pairs[1:] == pairs[:-1])
    both = {tuple(CATSG.predicates[p] for p in rows["predicate"][n : n + 2]) for n in shared}
    assert ("Cutting", "Inserting") in both and not any(set(two) <= MOTION for two in both)


def test_the_default_head_reads_an_unseen_simulated_surgery(head):
    truth = simulate_graphs(900_001, 300)
    predicted = truth.with_semantic(head(truth, None))
    assert score_relations([truth], [predicted])["semantic_macro_f1"] > 70
    assert len(predicted.events_table()) < 1.4 * len(truth.events_table())


def test_a_relation_is_harder_to_start_than_to_keep():
    scores = np.float32([0.3, 0.6, 0.3, 0.6, 0.3, 0.3, 0.3, 0.3, 0.6, 0.1, 0.3])[:, None]
    on = standing(scores, np.arange(11) - 1, np.ones(11), 0.5, 0)
    assert on[:, 0].tolist() == [0, 1, 1, 1, 1, 1, 1, 0, 1, 0, 0]


def test_catsgg_plus_pools_eight_frames_in_which_the_class_is_present():
    graphs, queries = scene([0.5] * 11), np.zeros((11, 29, 1), np.float32)
    queries[1, 13], queries[5, 13], graphs.present[5, 13] = 3, 9, False
    subject = {}
    for kind in ("last", "pooled"):
        pairs = propose(graphs, kind, queries[graphs.present])
        assert pairs.names[pairs.record == 0].tolist() == [[13, 0], [13, 4], [13, 6]]
        subject[kind] = pairs.inputs(slice(None, None, 3))["queries"][:, 0, 0].tolist()
    assert subject["last"] == [0, 3, 0, 0, 0, 0, 0, 0, 0, 0]
    assert subject["pooled"] == [0, 3, 3, 3, 3, 3, 3, 3, 0, 0]
