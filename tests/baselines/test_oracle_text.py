import numpy as np
import pytest

from catsg import CATSG, SceneGraphs, Vocabulary
from catsg.baselines.oracle_text import (
    Memory,
    graphs_of,
    parse_answer,
    repeats_itself,
    triplets_of,
    write_answer,
)

CLOSE, HOLD, CUT, INSERT, RETRACT = (0, 0, 4), (11, 1, 6), (12, 5, 6), (13, 6, 6), (13, 7, 6)


def test_an_answer_names_subject_object_and_predicate():
    text = "<SG> Pupil,Iris,Close to; Bonn Forceps,Cornea,Holding </SG>"
    assert write_answer([CLOSE, HOLD], CATSG) == text


@pytest.mark.parametrize(
    ("text", "triplets", "dropped", "closed"),
    [
        ("<SG> bonn forceps, Cornea, holding; </SG> more", [HOLD], 0, True),
        ("<SG> Iris,Pupil,Close to; Pupil,Iris,Close to </SG>", [CLOSE], 0, True),
        ("<SG> Spoon,Iris,Holding; Pupil,Iris; Iris,Iris,Close to </SG>", [], 3, True),
        ("<SG> Pupil,Iris,Close to; Bonn Forceps,Cor", [CLOSE], 1, False),
        ("<SG> </SG>", [], 0, True),
        ("Pupil,Iris,Close to", [], 0, False),
    ],
)
def test_malformed_and_unknown_items_are_dropped(text, triplets, dropped, closed):
    answer = parse_answer(text, CATSG)
    assert (answer.triplets, answer.dropped, answer.closed) == (triplets, dropped, closed)


def test_a_loop_is_seen_once_the_repeated_item_is_complete():
    text = "<SG> Pupil,Iris,Close to; Iris,Cornea,Close to; Pupil,Iris,Close to"
    assert not repeats_itself(text)
    assert repeats_itself(text + ";")


def test_names_may_hold_the_separators():
    vocabulary = Vocabulary(("Forceps, toothed",), ("Lens; cortex",), ("grasp",), ("Idle",))
    assert parse_answer(write_answer([(1, 1, 0)], vocabulary), vocabulary).triplets == [(1, 1, 0)]


def test_answers_become_graphs_of_the_entities_that_they_name():
    graphs = graphs_of([[], [CLOSE, HOLD]], SceneGraphs.blank(CATSG, [1, 7], None))
    assert np.argwhere(graphs.present).tolist() == [[1, 0], [1, 4], [1, 6], [1, 11]]
    assert triplets_of(graphs) == [[], [CLOSE, HOLD]]


@pytest.fixture
def memory():
    records = [[CLOSE, HOLD], [HOLD, CUT], [HOLD], [], [INSERT], [RETRACT], [HOLD, RETRACT]]
    return Memory(CATSG, records)


def test_memory_has_five_recent_events_and_what_held_before(memory):
    assert memory.before(7) == (
        "Long: Bonn Forceps,Cornea,Holding; Primary Knife,Cornea,Cutting. "
        "Short: Bonn Forceps,Cornea,not Holding; Ph. Handpiece,Cornea,Inserting; "
        "Ph. Handpiece,Cornea,not Inserting; Ph. Handpiece,Cornea,Retracting; "
        "Bonn Forceps,Cornea,Holding."
    )


def test_memory_does_not_give_away_the_frame_itself(memory):
    assert memory.before(1) == "Long: . Short: Bonn Forceps,Cornea,Holding."


def test_training_withholds_half_of_the_memories_and_half_of_the_entries(memory):
    rng = np.random.default_rng(0)
    given = [text for _ in range(1000) if (text := memory.before(7, rng))]
    assert 440 < len(given) < 560
    assert np.mean([text.count("Cornea") for text in given]) == pytest.approx(3.5, abs=0.25)
