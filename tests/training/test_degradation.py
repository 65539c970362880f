import numpy as np

from catsg import CATSG, SceneGraphs
from catsg.graph.scene_graphs import relation_rows
from catsg.training.degradation import degrade, with_gaps
from catsg.training.splicing import Splicer

KNIFE, NEEDLE = CATSG.ids("object", ["Primary Knife", "Suture Needle"])
INCISION, SUTURING = CATSG.ids("step", ["Incision", "Suturing"])


def timeline(records_each=100):
    steps = np.repeat(np.int16([0, INCISION, 0, SUTURING, 0]), records_each)
    graphs = SceneGraphs.blank(CATSG, np.arange(len(steps)) + 1, np.arange(len(steps)) / 5)
    graphs.present[:, [0, KNIFE, NEEDLE]] = np.column_stack(
        [steps >= 0, steps == INCISION, steps == SUTURING]
    )
    cutting = relation_rows(np.flatnonzero(steps == INCISION), KNIFE, 5, 0)
    return graphs.replace(steps=steps, relations=cutting)


def test_a_degraded_timeline_has_each_kind_of_mistake_and_is_still_mostly_right():
    clean, rng = timeline(), np.random.default_rng(0)
    variants = [degrade(clean, rng, blind=[NEEDLE]) for _ in range(50)]
    seen = np.mean([variant.present for variant in variants], 0)
    others = np.delete(seen, [0, KNIFE], 1).sum(1)
    assert 0.7 < seen[100:200, KNIFE].mean() < 0.95
    assert seen[98:100, KNIFE].mean() > 0.5 > seen[:50, KNIFE].mean()
    assert others[100:200].mean() > others[:50].mean() > 0
    assert not seen[:, NEEDLE].any() and seen[:, 0].all()
    for variant in variants:
        assert variant.present[variant.relations["record"], KNIFE].all()
        assert (np.isnan(variant.score) == ~variant.present).all()
    assert (clean.present == timeline().present).all()


def test_gaps_reach_minutes_and_leave_the_labels_on_their_records():
    clean, rng = timeline(600), np.random.default_rng(0)
    variants = [with_gaps(clean, rng) for _ in range(40)]
    assert max(np.diff(variant.times).max(initial=0) for variant in variants) > 120
    assert all((variant.steps == clean.steps[variant.frames - 1]).all() for variant in variants)


def test_a_spliced_surgery_keeps_its_order_and_borrows_whole_steps():
    splicer, rng = Splicer([timeline(10), timeline(30)]), np.random.default_rng(0)
    variants = [splicer.variant(0, rng) for _ in range(30)]
    assert {(variant.steps == INCISION).sum() for variant in variants} == {10, 30}
    for variant in variants:
        order = variant.steps[np.diff(variant.steps, prepend=-1) != 0]
        assert order.tolist() == [0, INCISION, 0, SUTURING, 0]
        assert (variant.relations["record"] == np.flatnonzero(variant.present[:, KNIFE])).all()
        assert (np.diff(variant.times) > 0).all()
