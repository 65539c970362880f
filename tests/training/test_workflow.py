"""Step and technique training, on a workshop whose labels follow from rules that are given here."""

import json

import numpy as np
import pytest

import catsg
from catsg import CatsgError, SceneGraphs, Vocabulary
from catsg.formats.dataset import open_dataset
from catsg.graph.scene_graphs import UNDETERMINED, relation_rows
from catsg.graph.vocabulary import Roles
from catsg.inference.model_folder import Model
from catsg.inference.technique_features import TechniqueFeatures, technique_records
from catsg.inference.workflow import with_technique
from catsg.training.fast_steps import StepsRecipe, fit_fast_steps, restore
from catsg.training.fast_technique import fit_fast_technique
from catsg.training.workflow import train_workflow_part

WORKSHOP = Vocabulary(
    instruments=("Saw", "File"),
    anatomy=("Disc",),
    predicates=("Cuts",),
    steps=("Rest", "Aim", "Cut", "Left", "Right", "Polish"),
    techniques=("Line", "Circle"),
    roles=Roles(idle_step="Rest", technique_step="Cut", limbus=("Disc",)),
)
DISC, SAW, FILE = range(3)
REST, AIM, CUT, LEFT, RIGHT, POLISH = range(6)


def job(seed, angle=None):
    """Only a relation tells Aim from Cut, and only a position Left from Right."""
    rng = np.random.default_rng(seed)
    steps = np.repeat(rng.permuted([*range(5)] * 2), rng.integers(20, 50, 10)).astype(np.int16)
    times = np.arange(len(steps)) / 5
    graphs = SceneGraphs.blank(WORKSHOP, np.arange(len(steps)) + 1, times)
    graphs.present[:] = np.column_stack([steps >= 0, np.isin(steps, [AIM, CUT]), steps >= LEFT])
    path = np.exp(2j * times) if seed % 2 else np.sin(2 * times)
    path = 0.1 * path * np.exp(1j * (rng.uniform(0, 6) if angle is None else angle))
    pos = np.full((len(steps), 3, 2), 0.5, np.float32)
    pos[:, SAW] += np.column_stack([path.real, path.imag])
    pos[:, FILE, 0] = np.where(steps == LEFT, 0.2, 0.8)
    pos[~graphs.present] = np.nan
    return graphs.replace(
        name=f"job{seed}",
        steps=steps,
        techniques=np.where(steps == CUT, seed % 2, UNDETERMINED).astype(np.int16),
        pos=pos,
        size=np.where(graphs.present, np.float32([0.3, 0.01, 0.01]), np.float32("nan")),
        aspect_ratio=1.0,
        relations=relation_rows(np.flatnonzero(steps == CUT), SAW, 1, DISC),
    )


def in_pixels(graphs):
    return graphs.replace(pos=graphs.pos * 500, size=graphs.size * 500**2, units="pixel")


def saved(folder, jobs):
    for graphs in jobs:
        graphs.save(folder / f"{graphs.name}.json")
    return folder


def accuracy(model, graphs, online=True):
    return (model(graphs, online).argmax(1) == graphs.steps).mean()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("data"), map(job, range(10)))


@pytest.fixture(scope="module")
def model(data, tmp_path_factory):
    output = tmp_path_factory.mktemp("model")
    return train_workflow_part("steps", open_dataset(data), output, StepsRecipe(steps=150))


def test_steps_are_learnt_from_relations_and_positions_in_any_vocabulary(model):
    part = model.parts["steps"]
    assert accuracy(model.load("steps"), job(99)) > 0.95
    assert part.scores["online_video_accuracy"] > 95 and part.scores["ahead_video_accuracy"] > 95
    assert len(part.trained_on) == 8 and not set(part.recipe["validated_on"]) & set(part.trained_on)
    assert (part.unseen, part.units) == (("Polish",), "fraction")


def test_without_relations_and_positions_those_steps_cannot_be_told_apart():
    recipe = StepsRecipe(steps=60, relations=False, positions=False)
    fitted = fit_fast_steps([job(seed) for seed in range(4)], recipe)
    assert 0.4 < accuracy(fitted.model, job(99)) < 0.85


@pytest.mark.parametrize("online", [True, False])
def test_the_exported_networks_agree_with_pytorch(model, online):
    expected = restore(model).model(job(99), online)
    np.testing.assert_allclose(model.load("steps")(job(99), online), expected, atol=5e-3)


@pytest.mark.parametrize("online", [True, False])
def test_the_shipped_networks_agree_with_pytorch_on_a_real_surgery(real_data, online):
    graphs = open_dataset(real_data / "cataracts").surgeries[0].graphs()
    expected = restore(Model()).model(graphs, online)
    np.testing.assert_allclose(Model().load("steps")(graphs, online), expected, atol=5e-3)


def test_the_same_seed_gives_the_same_model():
    fits = [fit_fast_steps([job(0)], StepsRecipe(steps=3, seed=seed)) for seed in (1, 1, 2)]
    first, again, other = (fitted.model(job(1), True) for fitted in fits)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_fine_tuning_keeps_what_was_known_and_takes_up_new_signals():
    jobs = [job(seed) for seed in range(4)]
    start = fit_fast_steps(jobs, StepsRecipe(steps=80, positions=False))
    barely = fit_fast_steps(jobs, StepsRecipe(steps=1), start=start)
    for online in (True, False):
        assert abs(barely.model(job(99), online) - start.model(job(99), online)).mean() < 0.02
    tuned = fit_fast_steps(jobs, StepsRecipe(steps=150), start=start)
    assert accuracy(start.model, job(99)) < 0.92 < accuracy(tuned.model, job(99))


def test_fine_tuning_reports_the_score_before_and_the_steps_that_it_may_forget(model, tmp_path):
    swapped = [job(seed) for seed in range(20, 25)]
    for graphs in swapped:
        graphs.steps[graphs.steps == LEFT] = RIGHT
    dataset = open_dataset(saved(tmp_path / "data", swapped))
    tuned = train_workflow_part("steps", dataset, tmp_path / "m", StepsRecipe(), start=model)
    part = tuned.parts["steps"]
    assert part.scores["online_video_accuracy_before"] < 90 < part.scores["online_video_accuracy"]
    assert part.unseen == ("Left", "Polish") and len(part.trained_on) == 8 + 4


def test_other_units_are_refused_until_the_frame_size_is_given(cli, model, tmp_path):
    pixels = saved(tmp_path / "pixels", [in_pixels(job(99))])
    command = ("recognize", pixels, "-o", tmp_path / "out", "--model", model.folder)
    for words in (
        command,
        ("train", "steps", pixels, "-o", tmp_path / "m", "--from", model.folder),
    ):
        outcome = cli(*words)
        assert outcome.status == 1 and "job99" in outcome.err and "--frame-size" in outcome.err
    assert cli(*command, "--frame-size", "500x500").status == 0
    assert (catsg.load(tmp_path / "out/job99").steps == job(99).steps).mean() > 0.95
    with pytest.raises(CatsgError, match="no positions"):
        catsg.recognize(job(99).replace(pos=None), model=model)


def test_training_refuses_what_it_cannot_learn_from(cli, data, tmp_path):
    def refusal(*words):
        outcome = cli("train", *words, "-o", tmp_path / "model")
        assert outcome.status == 1 and not (tmp_path / "model/manifest.json").exists()
        return outcome.err

    guessed = job(0).replace(provenance={"steps": "model trained on real labels"})
    assert "no surgery has steps labels" in refusal("steps", saved(tmp_path / "a", [guessed]))
    assert "--frame-size" in refusal("steps", data, saved(tmp_path / "b", [in_pixels(job(99))]))
    assert "only Line" in refusal("technique", saved(tmp_path / "c", [job(0), job(2)]))
    assert "only the data has ['Disc', 'File', 'Saw']" in refusal(
        "steps", data, "--from", "default"
    )
    assert "share a surgery" in refusal("steps", data, "--val", data)


def test_the_technique_is_learnt_from_paths_and_given_with_a_probability(
    cli, data, model, tmp_path
):
    outcome = cli("train", "technique", data, "-o", tmp_path, "--from", model.folder, "--json")
    assert json.loads(outcome.out)["surgery_accuracy"] == 100
    for seed, name in ((98, "Line"), (99, "Circle")):
        found = catsg.recognize(job(seed), model=tmp_path)
        assert (found.techniques == np.where(found.steps == CUT, seed % 2, UNDETERMINED)).all()
        answer = with_technique(found, Model(tmp_path))[1]
        assert answer.name == name and answer.probability > 0.7
    rested = job(99).replace(steps=job(99).steps * 0)
    assert with_technique(rested, Model(tmp_path))[1].reason == "no Cut was found"
    unlooked = job(99).replace(undetermined_predicates=("Cuts",))
    assert "Cuts" in with_technique(unlooked, Model(tmp_path))[1].reason


def test_without_positions_the_technique_is_a_guess():
    fitted = fit_fast_technique([job(seed) for seed in range(12)], positions=False)
    assert np.mean([fitted(job(seed)).argmax() == seed % 2 for seed in range(50, 90)]) < 0.75


def test_technique_features_ignore_the_angle_the_zoom_and_the_units():
    plain, turned = (technique_records(job(4, angle)) for angle in (0, 1))
    zoomed = plain.replace(pos=plain.pos / 2 + 0.1, size=plain.size / 4)
    features = TechniqueFeatures.of([plain], relations=True, positions=True)
    for other in (turned, zoomed, in_pixels(plain)):
        np.testing.assert_allclose(features.read(other), features.read(plain), atol=1e-3)


def test_the_paper_preset_trains_a_part_that_recognize_runs(cli, tmp_path):
    two, model = saved(tmp_path / "data", [job(0), job(1)]), tmp_path / "model"
    cli("train", "steps", two, "-o", model, "--preset", "paper", "--steps", 2, "--no-hold-out")
    part = Model(model).parts["steps"]
    assert (part.kind, part.trained_on) == ("gatv2-steps", ("job0", "job1"))
    assert (catsg.recognize(job(99)[:20], model=model).steps != UNDETERMINED).all()


def test_a_part_of_another_preset_is_replaced_and_hands_nothing_on(cli, data, model, tmp_path):
    start = model
    for preset, kind in (("paper", "gatv2-steps"), ("fast", "fast-steps")):
        options = ("--preset", preset, "--from", start.folder, "--steps", 2, "--seed", 1)
        outcome = cli("train", "steps", data, "-o", tmp_path / preset, *options)
        assert outcome.status == 0, outcome.err
        start = Model(tmp_path / preset)
        part = start.parts["steps"]
        assert (part.kind, len(part.trained_on), len(part.recipe["validated_on"])) == (kind, 8, 2)
        assert "from" not in part.recipe


def test_a_part_that_learnt_from_pixels_says_that_analyze_cannot_use_it(cli, tmp_path):
    data = saved(tmp_path / "data", [in_pixels(job(seed)) for seed in range(4)])
    outcome = cli("train", "technique", data, "-o", tmp_path / "model", "--no-hold-out")
    assert outcome.status == 0 and "--frame-size" in outcome.err
