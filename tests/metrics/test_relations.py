from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catsg import CATSG, SceneGraphs
from catsg.graph.scene_graphs import relation_rows
from catsg.metrics.relations import score_relations

entity = st.integers(5, 9)
record = st.tuples(
    st.sets(entity), st.lists(st.tuples(entity, st.integers(0, 3), entity), max_size=6)
)


def surgery(records):
    graphs = SceneGraphs.blank(CATSG, np.arange(len(records)) + 1, None)
    for n, (entities, _) in enumerate(records):
        graphs.present[n, list(entities)] = True
    rows = [(n, *triplet) for n, (_, triplets) in enumerate(records) for triplet in triplets]
    return graphs.replace(relations=relation_rows(*np.array(rows, int).reshape(-1, 4).T))


def labels(triplets, pair, protocol):
    found = [CATSG.predicates[p] for s, p, o in triplets if p and (s, o) == pair]
    found += ["Close to" for s, p, o in triplets if not p and {s, o} == set(pair)]
    return set(found if protocol == "strict" else found[:1]) or {"none"}


@pytest.mark.parametrize("protocol", ["strict", "oracle"])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(frames=st.lists(st.tuples(record, record), min_size=1, max_size=4))
def test_scores_equal_a_loop_over_every_pair(protocol, frames):
    hits, total = Counter(), Counter()
    for (seen, true), (found, said) in frames:
        ends = true + said if protocol == "strict" else true
        entities = {end for s, _, o in ends if s != o for end in (s, o)}
        for pair in permutations(entities | seen | found if protocol == "strict" else entities, 2):
            a, b = labels(true, pair, protocol), labels(said, pair, protocol)
            hits.update(a & b)
            total.update([*a, *b])
    scores = score_relations(*([surgery(side)] for side in zip(*frames, strict=True)), protocol)
    f1 = {name: 200 * hits[name] / total[name] for name in total}
    assert {name: row["f1"] for name, row in scores.per_class.items()} == pytest.approx(f1)
    if total:
        assert scores["macro_f1"] == pytest.approx(np.mean(list(f1.values())))
        assert scores["micro_f1"] == pytest.approx(200 * hits.total() / total.total())


def test_an_invented_entity_costs_only_under_strict():
    truth = surgery([({0, 9}, [(9, 4, 0)])])
    prediction = surgery([({0, 9, 12}, [(9, 4, 0), (12, 5, 0)])])
    assert score_relations([truth], [prediction], "oracle")["micro_f1"] == 100
    assert score_relations([truth], [prediction])["micro_f1"] == pytest.approx(100 * 5 / 6)


def test_a_predicate_that_the_truth_did_not_look_for_is_not_scored():
    truth = surgery([({0, 9}, [])]).replace(undetermined_predicates=("Pulling",))
    scores = score_relations([truth], [surgery([({0, 9}, [(9, 4, 0)])])])
    assert scores["macro_f1"] == 100
    assert "Pulling" in scores.notes[0]
