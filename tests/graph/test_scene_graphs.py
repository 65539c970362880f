import numpy as np
import pytest

from catsg import CATSG, CatsgError, SceneGraphs, Vocabulary
from catsg.graph.scene_graphs import relation_rows
from catsg.graph.timebase import UNOBSERVED, on_grid, release_keys


@pytest.fixture
def graphs():
    blank = SceneGraphs.blank(CATSG, [1, 6, 11, 16, 251], [0, 0.2, 0.4, 0.6, 10])
    blank.steps[:] = [0, 3, 3, -1, 3]
    return blank.replace(relations=relation_rows([4, 1, 0, 3], 12, 5, 6, [0.1, 0.8, 0.6, 0.3]))


def test_chosen_records_keep_their_own_relations(graphs):
    chosen = graphs[np.array([3, 2, 1, 1])]
    assert chosen.frames.tolist() == [16, 11, 6, 6]
    assert chosen.relations["record"].tolist() == [0, 2, 3]
    assert chosen.relations["score"] == pytest.approx([0.3, 0.8, 0.8])


def test_pieces_join_to_the_whole(graphs):
    joined = SceneGraphs.concatenate([graphs[:2], graphs[2], graphs[3:]])
    assert joined.relations.tolist() == graphs.relations.tolist()
    assert joined.steps.tolist() == graphs.steps.tolist()


def test_segments_do_not_reach_across_a_gap(graphs):
    assert graphs.steps_table().rows() == [
        ("Idle", 0, 0.2),
        ("Incision", 0.2, 0.6),
        (None, 0.6, 0.8),
        ("Incision", 10, 10.2),
    ]
    events = graphs.events_table().select("start_s", "end_s", "score")
    assert events.rows() == [(0, 0.4, 0.7), (0.6, 0.8, 0.3), (10, 10.2, 0.1)]


def test_records_without_times_have_no_intervals(graphs):
    assert graphs.replace(times=None).steps_table().is_empty()


def test_a_record_is_held_for_a_bounded_time():
    grid = on_grid(np.array([0, 0.5, 5]), rate_hz=1, hold_s=2)
    assert grid.record.tolist() == [0, 1, 1, UNOBSERVED, UNOBSERVED, 2]
    assert grid.tick.tolist() == [0, 1, 5]


def test_online_no_record_is_answered_by_a_tick_that_saw_a_later_one():
    assert on_grid(np.arange(5) / 2, rate_hz=1, online=True).tick.tolist() == [0, 0, 1, 1, 2]


def test_release_keys_are_five_or_six_apart():
    assert release_keys(42, 29.19).tolist() == [1, 6, 12, 18, 24, 30, 36, 41]


def test_names_are_read_in_any_spelling_and_an_unknown_one_gets_the_nearest():
    assert CATSG.id("object", " phacoemulsification  HANDPIECE") == 13
    assert CATSG.id("step", "Hydrodissetion") == 6
    with pytest.raises(CatsgError, match="nearest known is 'Micromanipulator'"):
        CATSG.id("object", "Micromanipulater")


def test_another_vocabulary_is_refused_with_the_difference():
    ours = Vocabulary(("hook",), ("liver",), ("cut",), ("one",))
    with pytest.raises(CatsgError, match=r"only the data has \['clipper'\]"):
        ours.require_same(Vocabulary(("hook", "clipper"), ("liver",), ("cut",), ("one",)))
