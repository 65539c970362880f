"""The step model that ships, on a textbook surgery that is written out here."""

import numpy as np
import pytest

from catsg import CATSG, CatsgError, SceneGraphs
from catsg.graph.scene_graphs import UNDETERMINED, relation_rows
from catsg.inference.explanation import explain
from catsg.inference.model_folder import Model
from catsg.inference.step_history import History, feature_names
from catsg.inference.step_order import StepOrder, count_transitions
from catsg.inference.step_signals import Signals
from catsg.inference.workflow import recognize_workflow

TEXTBOOK = (
    ("Incision", 12, ["Primary Knife"]),
    ("Viscodilatation", 5, ["Visc. Cannula"]),
    ("Capsulorhexis", 30, ["Cap. Cystotome"]),
    ("Hydrodissection", 12, ["Hydro. Cannula"]),
    ("Phacoemulsification", 90, ["Ph. Handpiece", "Micromanipulator"]),
    ("Irrigation/Aspiration", 60, ["I/A Handpiece"]),
    ("Viscodilatation", 6, ["Visc. Cannula"]),
    ("Implantation", 12, ["Lens Injector"]),
    ("Positioning", 10, ["Micromanipulator"]),
    ("OVD Aspiration", 35, ["I/A Handpiece"]),
    ("Wound Hydratation", 20, ["Rycroft Cannula"]),
)


@pytest.fixture(scope="module")
def steps():
    return Model().load("steps")


@pytest.fixture
def surgery():
    count = 5 * sum(seconds + 8 for _, seconds, _ in TEXTBOOK)
    graphs, at = SceneGraphs.blank(CATSG, np.arange(count) + 1, np.arange(count) / 5), 0
    graphs.steps[:] = 0
    for step, seconds, instruments in TEXTBOOK:
        records, at = slice(at + 40, at + 40 + 5 * seconds), at + 40 + 5 * seconds
        graphs.steps[records] = CATSG.id("step", step)
        graphs.present[records, CATSG.ids("object", instruments)] = True
    return graphs.replace(name="textbook", score=np.where(graphs.present, np.float32(0.9), np.nan))


@pytest.fixture
def ragged(surgery):
    """With flicker, dropped records, a long gap and a stretch without an eye."""
    rng = np.random.default_rng(0)
    surgery.present[:] ^= rng.random(surgery.present.shape) < 0.01
    surgery.assessed[300:340] = False
    return surgery[(rng.random(len(surgery)) < 0.8) & (abs(surgery.times - 150) > 40)]


@pytest.mark.parametrize("online", [True, False])
@pytest.mark.parametrize("every", [1, 5, 20])
def test_a_textbook_surgery_is_read_at_any_rate(steps, surgery, online, every):
    shown = surgery[::every]
    found = steps(shown, online).argmax(1)
    # Nothing in this surgery tells the two steps of the handpiece apart.
    found[found == CATSG.id("step", "Nucleus Breaking")] = CATSG.id("step", "Phacoemulsification")
    busy = shown.steps != 0
    assert (found == shown.steps)[busy].mean() > 0.95
    assert (found == 0)[~busy].mean() > 0.5


@pytest.mark.parametrize("cut", [1, 3, 402, 1001])
def test_later_records_never_change_an_online_answer(steps, ragged, cut):
    other = ragged.replace(present=ragged.present.copy())
    other.present[cut:] = np.roll(other.present[cut:], 3, 1)
    before = steps(ragged, True)[:cut]
    np.testing.assert_array_equal(steps(other, True)[:cut], before)
    np.testing.assert_allclose(steps(ragged[:cut], True), before, atol=1e-5)
    assert not np.array_equal(steps(other, False)[:cut], steps(ragged, False)[:cut])


@pytest.mark.parametrize("stretch", [1, 7, 500])
def test_a_stream_answers_as_online_does(steps, ragged, stretch):
    stream = steps.stream()
    answers = [stream(ragged[at : at + stretch]) for at in range(0, len(ragged), stretch)]
    np.testing.assert_allclose(np.concatenate(answers), steps(ragged, True), atol=1e-4)


def test_the_history_of_a_stream_does_not_grow():
    history, held = History(Signals(instruments=(7,))), []
    for minute in range(30):
        history.add(60 * minute + np.arange(300) / 5, np.ones((300, 2), np.float32))
        held.append(len(history.totals.times))
    assert held[-1] == held[2]


def test_history_is_measured_in_seconds():
    signals = Signals(instruments=(7,))
    for rate in (1, 5):
        times = np.arange(1, 40 * rate + 1) / rate
        values = np.repeat(((times > 10) & (times <= 30))[:, None], 2, 1).astype(np.float32)
        row = History(signals).add(times, values).features(np.array([len(times) - 1]), [False])[0]
        features = dict(zip(feature_names(signals), row, strict=True))
        assert features["total", 7] == pytest.approx(np.log(21) / np.log(301))
        assert features["last", 7] == pytest.approx(1 - np.log(11) / np.log(601))
        assert features[32.1, 7] == pytest.approx(20 / 32.1, abs=0.02)


def test_the_order_remembers_the_step_before_a_pause(surgery):
    first, second = CATSG.ids("step", ["Irrigation/Aspiration", "OVD Aspiration"])
    answers = np.eye(len(CATSG.steps), dtype=np.float32)[surgery.steps]
    unsure = np.isin(surgery.steps, [first, second])
    answers[np.ix_(unsure, [first, second])] = 0.5
    revised = StepOrder(count_transitions([surgery]), idle=0).revise(surgery.times, answers)
    np.testing.assert_array_equal(revised.argmax(1), surgery.steps)


def test_anatomy_ink_positions_and_relations_do_not_sway_the_default_model(steps, surgery):
    present = surgery.present.copy()
    present[:, CATSG.ids("object", ["Pupil", "Iris", "Marker"])] = True
    richer = surgery.replace(
        present=present,
        pos=np.full((*present.shape, 2), 0.5, np.float32),
        relations=relation_rows(np.arange(len(surgery)), 13, 2, 0),
    )
    np.testing.assert_array_equal(steps(richer, False), steps(surgery, False))


def test_footage_without_an_eye_or_times_gets_no_step(ragged):
    found, technique = recognize_workflow(ragged, Model())
    np.testing.assert_array_equal(found.steps == UNDETERMINED, ~ragged.assessed)
    assert found.provenance["steps"] == "model trained on real labels"
    assert technique.name is None and "catsg train technique" in technique.reason
    found, technique = recognize_workflow(ragged.replace(times=None), Model())
    assert (found.steps == UNDETERMINED).all() and "--source-fps" in technique.reason


@pytest.mark.parametrize("online", [True, False])
def test_records_years_apart_are_answered(steps, surgery, online):
    answers = steps(surgery[[50, 51, 300]].replace(times=np.array([0, 1e-4, 1e8])), online)
    np.testing.assert_allclose(answers.sum(1), 1, atol=1e-5)


def test_the_cystotome_explains_capsulorhexis(steps, surgery):
    found = explain(surgery, steps, frame=280, online=True)
    assert (found.step, found.influences[0].name) == ("Capsulorhexis", "Cap. Cystotome")
    assert found.influences[0].log_odds > 0 and found.influences[0].step_without != found.step
    with pytest.raises(CatsgError, match="no frame 9999; its frames are 1 to 1900"):
        explain(surgery, steps, frame=9999)


def test_any_step_model_is_explained_by_the_relation_that_it_reads(surgery):
    def reads_activation(graphs, online):
        answers = np.full((len(graphs), 19), 0.01, np.float32)
        answers[:, 0] = 0.1
        answers[graphs.relations["record"][graphs.relations["predicate"] == 2], 8] = 0.9
        return answers / answers.sum(1, keepdims=True)

    surgery.present[:, 0] = True
    rows = relation_rows([600, 600, 600], [13, 17, 17], [2, 3, 0], 0)
    found = explain(surgery.replace(relations=rows), reads_activation, frame=601)
    names = {influence.name for influence in found.influences}
    assert names == {"Ph. Handpiece, Activation, Pupil", "Ph. Handpiece", "Pupil"}
