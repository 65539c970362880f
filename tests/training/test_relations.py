import json
import shutil

import cv2
import numpy as np
import pytest

import catsg
from catsg.formats.dataset import open_dataset
from catsg.inference import fast_segmenter
from catsg.inference.contracts import Segmentation
from catsg.inference.model_folder import Model
from catsg.simulator.dataset import simulate
from catsg.simulator.surgery import simulate_graphs
from catsg.training import paper_relations
from catsg.training.relation_examples import SegmenterOutputs
from catsg.video.reading import open_recording


class Replay:
    """Gives the true mask of the nearest known picture, and each class's area as its query."""

    size, clip_frames = (90, 160), 1

    def __init__(self, data):
        shown = [
            (sample.rgb(self.size), surgery.masks[sample.key])
            for surgery in open_dataset(data).surgeries
            for sample in open_recording([surgery.video]).samples()
        ]
        self.pictures = np.stack([picture[::3, ::3] for picture, _ in shown]).astype(np.int16)
        self.masks, self.calls = [mask for _, mask in shown], 0

    def __call__(self, clip):
        self.calls += 1
        mask = self.masks[abs(self.pictures - clip[-1, ::3, ::3]).sum((1, 2, 3)).argmin()]
        area = np.bincount(mask.ravel(), minlength=29) / mask.size
        queries = np.column_stack([np.eye(29), 20 * area]).astype(np.float32)
        return Segmentation(mask, np.ones(29, np.float32), queries)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, 2, seed=4, duration_s=14, size=Replay.size)
    return folder


@pytest.fixture
def segmenter(data, monkeypatch):
    replay = Replay(data)
    monkeypatch.setattr(fast_segmenter, "load", lambda model: replay)
    return replay


def rewritten(data, folder, change):
    shutil.copytree(data, folder)
    for path in folder.glob("*.json"):
        change(catsg.load(path)).save(path)
    return folder


def test_the_paper_presets_share_one_run_of_the_segmenter(cli, data, segmenter, tmp_path):
    output, calls = tmp_path / "model", []
    for preset, pair_input in (("catsgg", "last"), ("paper", "pooled")):
        outcome = cli("train", "relations", data, "-o", output, "--preset", preset, "--steps", 200)
        assert outcome.status == 0, outcome.err
        model, calls = Model(output), [*calls, segmenter.calls]
        part = model.parts["relations"]
        assert (part.kind, part.config["input"]) == ("paper-relations", pair_input)
        assert part.segmenter == model.parts["segmenter"].digest
        assert part.source == "model trained on simulation" and part.recipe["chunks"] == 18
    assert calls[0] == calls[1] > 0
    video = data / "videos" / f"{part.trained_on[0]}.mp4"
    found = catsg.analyze(video, model=model, all_predicates=True).events_table()
    assert "Cornea" in found["object"] and "Skin" not in found["object"]


def test_a_chunk_is_eight_frames_that_end_on_a_relation(data, segmenter, tmp_path):
    example = SegmenterOutputs(Model(), tmp_path).example(open_dataset(data).surgeries[0], chunks=2)
    assert set(example.truth.semantic["record"]) == {0, 1}
    ends = example.truth.frames
    assert example.seen.frames.tolist() == [end - back for end in ends for back in range(7, -1, -1)]
    assert segmenter.calls == 16


def test_a_folder_of_stills_is_seen_as_its_video_is(data, segmenter, tmp_path):
    filmed = open_dataset(data).surgeries[0]
    stills = tmp_path / "data" / "videos" / filmed.name
    stills.mkdir(parents=True)
    shutil.copy(filmed.path, tmp_path / "data")
    for sample in open_recording([filmed.video]).samples():
        cv2.imwrite(stills / f"{sample.key}.png", sample.rgb()[..., ::-1])
    outputs = SegmenterOutputs(Model(), tmp_path / "cache")
    pictured = open_dataset(tmp_path / "data").surgeries[0]
    one, other = (outputs.example(surgery, chunks=1).seen for surgery in (filmed, pictured))
    np.testing.assert_allclose(one.times[-8:], other.times[-8:], atol=1e-6)
    np.testing.assert_array_equal(one.pos[-8:], other.pos[-8:])


def test_real_labels_add_the_queries_to_the_default_head(cli, data, segmenter, tmp_path):
    human = {"nodes": "human labels", "relations": "human labels"}
    labelled = rewritten(data, tmp_path / "data", lambda graphs: graphs.replace(provenance=human))
    outcome = cli(
        "train", "relations", labelled, "-o", tmp_path / "m", "--from", "default", "--steps", 20
    )
    assert outcome.status == 0, outcome.err
    model = Model(tmp_path / "m")
    part, exported = model.parts["relations"], model.load("relations")
    assert part.source == "model trained on real labels" and exported.uses_queries
    assert set(part.trained_on) > set(Model().parts["relations"].trained_on)
    assert set(model.parts) == set(Model().parts)

    graphs = simulate_graphs(1, 80)
    queries = np.random.default_rng(0).random((len(graphs), 29, 30), np.float32)
    rows, exact = exported(graphs, queries), paper_relations.load(model)(graphs, queries)
    assert len(rows) == len(exact) > 50
    np.testing.assert_allclose(rows["score"], exact["score"], atol=1e-4)


def test_any_vocabulary_is_learnt_from_centroids_alone(cli, tmp_path):
    data, random = tmp_path / "data", np.random.default_rng(0)
    data.mkdir()
    names = {"instruments": ["Hook"], "anatomy": ["Liver"], "steps": ["Work"]}
    (data / "vocabulary.json").write_text(
        json.dumps(names | {"predicates": ["Near", "Far", "Cut"]})
    )
    for name in "abc":
        inwards = np.repeat(random.random(30) < 0.5, 10)
        ways = 0.3 + 0.1 * np.sin(np.cumsum(np.where(inwards, 0.1, -0.1)))
        records = {
            key + 1: {
                "entities": ["Hook", "Liver"],
                "pos": [[ways[key], 0.5], [0.5, 0.5]],
                "semantic_relations": [
                    ["Hook", "Near" if ways[key] > ways[key - 1] else "Far", "Liver"]
                ],
                "geometric_relations": [],
                "time": key / 5,
            }
            for key in range(len(ways))
        }
        (data / f"{name}.json").write_text(json.dumps(records))
    outcome = cli("train", "relations", data, "-o", tmp_path / "m", "--steps", 100, "--json")
    assert outcome.status == 0, outcome.err
    assert json.loads(outcome.out)["semantic_macro_f1"] > 85
    assert Model(tmp_path / "m").parts["relations"].unseen == ("Cut",)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: g.replace(frames=g.frames + 500, times=g.times + 100), "ends at about frame 70"),
        (lambda g: g.replace(times=g.times / 2), "another rate"),
        (lambda g: g.replace(aspect_ratio=1.0), "another shape"),
    ],
)
def test_labels_of_another_video_stop_training_at_once(
    cli, data, segmenter, tmp_path, change, cause
):
    outcome = cli(
        "train", "relations", rewritten(data, tmp_path / "d", change), "-o", tmp_path / "m"
    )
    assert outcome.status == 1 and cause in outcome.err and "simulated400" in outcome.err
    assert segmenter.calls == 0 and not (tmp_path / "m").exists()


def test_shared_surgeries_and_missing_videos_are_refused(cli, data, segmenter, tmp_path):
    copy = rewritten(data, tmp_path / "copy", lambda graphs: graphs)
    train = ("train", "relations", copy, "-o", tmp_path / "m")
    assert "share a surgery" in cli(*train, "--val", data).err
    assert "unknown preset" in cli(*train, "--preset", "best").err
    (copy / "videos" / "simulated4000.mp4").unlink()
    assert "needs the video" in cli(*train, "--preset", "paper").err
    assert segmenter.calls == 0


def test_surgeries_that_the_starting_head_learnt_from_are_not_scored(cli, tmp_path):
    simulate(tmp_path / "data", 2, seed=5, duration_s=14, graphs_only=True)
    learnt = Model().parts["relations"].trained_on[0]
    simulate_graphs(1, 14).replace(name=learnt).save(tmp_path / "val" / f"{learnt}.json")
    options = ("--val", tmp_path / "val", "--from", "default", "--steps", 2, "--json")
    outcome = cli("train", "relations", tmp_path / "data", "-o", tmp_path / "m", *options)
    assert json.loads(outcome.out) == {}


def test_the_papers_heads_need_a_segmenter_with_queries(
    cli, data, segmenter, tmp_path, monkeypatch
):
    whole, none = Replay.__call__, np.zeros((29, 0), np.float32)
    monkeypatch.setattr(Replay, "__call__", lambda *given: whole(*given)._replace(queries=none))
    outcome = cli("train", "relations", data, "-o", tmp_path / "m", "--preset", "catsgg")
    assert outcome.status == 1 and "gives no queries" in outcome.err


def test_a_models_own_relations_are_no_labels(cli, data, segmenter, tmp_path):
    guessed = {"relations": "model trained on real labels"}
    answers = rewritten(data, tmp_path / "data", lambda graphs: graphs.replace(provenance=guessed))
    outcome = cli("train", "relations", answers, "-o", tmp_path / "m", "--steps", 1)
    assert outcome.status == 1 and "a model made their relations" in outcome.err
