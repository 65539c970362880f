import numpy as np
import pytest

from catsg.baselines.gatv2 import GATv2, Settings
from catsg.baselines.gatv2_part import train_gatv2_steps, train_gatv2_technique
from catsg.baselines.gatv2_tuning import search
from catsg.errors import CatsgError
from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import SceneGraphs, relation_rows
from catsg.graph.vocabulary import Roles, Vocabulary
from catsg.inference.model_folder import save_part
from catsg.inference.workflow import recognize_workflow

WORDS = Vocabulary(
    anatomy=("Eye",),
    instruments=("Knife", "Hook"),
    predicates=("Cutting", "Pulling"),
    steps=("First", "Second"),
    techniques=("Left", "Right"),
    roles=Roles(technique_step="Second"),
)


def surgery(seed, told_by, records=120):
    """Random steps, which only one aspect of the graphs gives away."""
    steps = np.random.default_rng(seed).integers(2, size=records).astype(np.int16)
    graphs = SceneGraphs.blank(WORDS, np.arange(1, records + 1), np.arange(records))
    graphs.present[:, :2] = True
    pos, size = np.full((records, 3, 2), 500, np.float32), np.full((records, 3), 9e3, np.float32)
    graphs = graphs.replace(steps=steps, pos=pos, size=size, units="pixel")
    if told_by == "relations":
        return graphs.replace(relations=relation_rows(np.arange(records), 1, 1 + steps, 0))
    if told_by == "positions":
        pos[:, 1, 0] = 300 + 400 * steps
    if told_by == "history":
        graphs.present[:-2, 2] = steps[2:]
    return graphs


@pytest.mark.parametrize(
    ("told_by", "window", "blinded"),
    [
        ("relations", 1, {"semantic": False}),
        ("relations", 1, {"edges": "none"}),
        ("positions", 1, {"spatial": False}),
        ("history", 3, {"window": 1}),
    ],
)
def test_each_switch_takes_away_what_it_names(told_by, window, blinded):
    train, test = [surgery(0, told_by)], surgery(1, told_by)
    seeing = Settings(window=window, stride_s=1, stretch=1, steps=90, dropout=0)

    def accuracy(settings):
        model = GATv2(settings, WORDS).standardise(train).fit(train)
        return (model(test).argmax(1) == test.steps).mean()

    assert accuracy(seeing) > 0.95
    assert accuracy(seeing.but(steps=40, **blinded)) < 0.65


def test_a_window_without_nodes_gets_an_answer():
    empty = SceneGraphs.blank(WORDS, [1, 2], [0, 1])
    np.testing.assert_allclose(GATv2(Settings(), WORDS)(empty).sum(1), 1, rtol=1e-5)


def test_another_vocabulary_is_refused_with_the_difference():
    with pytest.raises(CatsgError, match=r"only the model has \['Eye', 'Hook', 'Knife'\]"):
        GATv2(Settings(), WORDS)(SceneGraphs.blank(CATSG, [1], [0]))


def test_training_without_labels_is_refused():
    with pytest.raises(CatsgError, match="no technique labels"):
        train_gatv2_technique([surgery(0, "history")], steps=1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    part, files = train_gatv2_steps([surgery(0, "positions")], steps=120)
    return save_part(tmp_path_factory.mktemp("model"), "steps", part, files, WORDS)


def test_a_saved_part_recognizes_steps_and_knows_its_units(saved):
    test = surgery(1, "positions")
    assert (recognize_workflow(test, saved)[0].steps == test.steps).mean() > 0.95
    with pytest.raises(CatsgError, match="--frame-size"):
        recognize_workflow(test.replace(units="fraction"), saved)


def test_a_stream_answers_as_the_whole_surgery_does(saved):
    part, test = saved.load("steps"), surgery(2, "history", records=260)
    answer = part.stream()
    streamed = np.concatenate([answer(test[first : first + 37]) for first in range(0, 260, 37)])
    np.testing.assert_allclose(streamed, part(test, online=False), atol=1e-5)


def test_fine_tuning_starts_from_the_saved_weights(saved, tmp_path):
    part, files = train_gatv2_steps([surgery(3, "positions")], steps=1, start=saved)
    tuned, test = save_part(tmp_path, "steps", part, files, WORDS), surgery(1, "positions")
    assert (tuned.load("steps")(test, True).argmax(1) == test.steps).mean() > 0.95


def test_the_technique_part_answers_once_and_only_where_its_step_occurs(tmp_path):
    surgeries = [surgery(0, None, records=20) for _ in range(2)]
    for technique, graphs in enumerate(surgeries):
        graphs.pos[:, 1, 0] = 300 + 400 * technique
        graphs.techniques[graphs.steps == 1] = technique
    part, files = train_gatv2_technique(surgeries, steps=40)
    model = save_part(tmp_path, "technique", part, files, WORDS).load("technique")
    assert [model(graphs).argmax() for graphs in surgeries] == [0, 1]
    assert model(surgeries[0][surgeries[0].steps == 0]) is None


def test_the_search_keeps_what_helps_and_lengthens_while_that_does():
    def score(settings):
        return 3 * (settings.width == 64) - (settings.rate < 0.01) + min(settings.steps, 400) / 100

    start = Settings(steps=100)
    assert search(start, score, lengthen=True) == start.but(width=64, heads=4, steps=400)
    assert search(start, score, lengthen=False).steps == 100
