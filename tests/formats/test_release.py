import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import catsg
from catsg import CATSG, CatsgError, SceneGraphs, Vocabulary, json_files
from catsg.formats.dataset import open_dataset
from catsg.formats.release import read_graphs, short_floats
from catsg.graph.scene_graphs import relation_rows

OWN = Vocabulary(
    instruments=("Säge", "=hook"),
    anatomy=("bone",),
    predicates=("saws",),
    steps=("a", "b"),
    techniques=("x",),
)


def record(**changes):
    return {
        "entities": ["Primary Knife", "Cornea", "Pupil"],
        "pos": [[0.75, 0.5], [0.5, 0.25], [0.125, 0.1]],
        "size": [0.01, 0.5, 0.2],
        "bounding_box": [[0.7, 0.4, 1, 0.6], [0, 0, 1, 1], [0.1, 0, 0.2, 0.2]],
        "geometric_relations": [["Primary Knife", "Cornea"]],
        "semantic_relations": [["Primary Knife", "Cutting", "Cornea"]] * 2,
        "step": "Incision",
        "technique": None,
    } | changes


@pytest.fixture
def file(tmp_path):
    def write(content, name="train01.json"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return write


def resaved(path):
    catsg.load(path).save(path)
    return json.loads(path.read_text("utf-8"))


def by_entity(one):
    columns = zip(one["pos"], one["size"], one["bounding_box"], strict=True)
    return dict(zip(one["entities"], columns, strict=True))


def test_the_quirks_of_the_release_are_read(file):
    empty = {key: [] for key in record()} | {"step": "Idle", "technique": ""}
    content = {
        "12": record(step="Hydrodissetion", semantic_relations=[["Hand", "Holding", "Skin"]]),
        "1": empty,
        "6": record(entities=["Phacoemulsification Handpiece", "Cornea", "Pupil"]),
        "18": record(step="Nucleus Breaking", technique="Stop and Chop"),
        "20": {},
    }
    graphs = catsg.load(file(content))
    assert graphs.frames.tolist() == [1, 6, 12, 18, 20]
    assert graphs.times[:4].tolist() == [0, 0.2, 0.4, 0.6]
    assert graphs.times[4] == pytest.approx(0.67, abs=0.01)
    assert graphs.steps.tolist() == [0, 3, 6, 7, -1]
    assert graphs.techniques.tolist() == [-1, -1, -1, 1, -1]
    assert graphs.present.sum(1).tolist() == [0, 3, 3, 3, 0]
    assert graphs.pos[1, 13].tolist() == [0.75, 0.5]
    assert np.isnan(graphs.pos[0]).all()
    assert graphs.semantic["record"].tolist() == [1, 1, 2, 3, 3]


def test_load_then_save_gives_the_same_records(file):
    content = {"1": record(), "6": record(step="Idle"), "12": record()}
    again = resaved(file(content))
    assert again.keys() == content.keys()
    for key, one in content.items():
        assert again[key].keys() == one.keys()
        assert by_entity(again[key]) == by_entity(one)
        for name in ("geometric_relations", "semantic_relations", "step", "technique"):
            assert again[key][name] == one[name]


@pytest.mark.parametrize(
    "boxes",
    [
        [[0.7, 0.4, 0.3, 0.2], [0, 0, 1, 1], [0.1, 0, 0.1, 0.2]],
        [[[1, 2], [3, 4]], [[5, 6], [7, 8]], [[9, 1], [2, 3]]],
        [{"x": 1}, {"x": 2}, {"x": 3}],
        {"Pupil": [1, 2, 3, 4]},
        [1, 2, 3, 4],
    ],
)
def test_a_box_of_unknown_structure_is_kept_with_its_entity(file, boxes):
    path = file({"1": record(bounding_box=boxes, note={"by": "x"})})
    assert read_graphs(path).box is None
    again = resaved(path)["1"]
    assert (again["entities"], again["pos"]) == (record()["entities"], record()["pos"])
    assert (again["bounding_box"], again["note"]) == (boxes, {"by": "x"})


def test_an_unknown_box_is_dropped_once_its_entities_have_changed(file):
    path = file({"1": record(bounding_box=[[1], [2], [3]])})
    graphs = read_graphs(path)
    graphs.present[0, 0] = False
    graphs.save(path)
    assert json.loads(path.read_text())["1"]["bounding_box"] is None


def test_pixels_stay_pixels_until_the_frame_size_is_given(file):
    path = file({"1": {"entities": ["Pupil"], "pos": [[480, 135]], "size": [51840]}})
    assert (read_graphs(path).units, read_graphs(path).pos[0, 0].tolist()) == ("pixel", [480, 135])
    graphs = catsg.load(path, frame_size="960x540")
    assert (graphs.units, graphs.pos[0, 0].tolist()) == ("fraction", [0.5, 0.25])
    assert graphs.size[0, 0] == pytest.approx(0.1)
    with pytest.raises(CatsgError, match=r"train01.json: frame 1: pos 480 does not fit"):
        catsg.load(path, frame_size="320x180")


def test_times_are_the_records_own_or_from_the_rate_and_never_guessed(file):
    path = file({"1": record(), "26": record(), "51": record()})
    assert catsg.load(path).times is None
    assert catsg.load(path, source_fps=25).times.tolist() == [0, 1, 2]
    assert catsg.load(file({"1": record(time=7)}), source_fps=25).times.tolist() == [7]


def test_no_relations_differs_from_relations_not_labelled(file):
    assert "relations" in catsg.load(file({"1": record(semantic_relations=[])})).provenance
    path = file({"1": record(semantic_relations=None)})
    resaved(path)
    assert "relations" not in catsg.load(path).provenance


def test_a_class_listed_twice_becomes_one_node(file):
    one = {"entities": ["Iris"] * 2, "pos": [[0, 0], [1, 0.5]], "size": [0.1, 0.3]}
    graphs = catsg.load(file({"1": one}))
    assert [*graphs.pos[0, 4], graphs.size[0, 4]] == pytest.approx([0.75, 0.375, 0.4])


def test_a_byte_order_mark_and_pythons_nan_are_read(file):
    graphs = catsg.load(file("\ufeff" + json.dumps({"1": record(size=[float("nan"), 1, 1])})))
    assert np.isnan(graphs.size[0, 12])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"1": {}, "6": record(entities=["Pupl"])}, "frame 6.*'Pupl'.*nearest known is 'Pupil'"),
        ({"7": record(step="Incisoin")}, "frame 7.*nearest known is 'Incision'"),
        ({"7": record(semantic_relations=[["Iris", "Cut", "Iris"]])}, "frame 7.*'Cutting'"),
        ({"1": {}, "7": record(pos=[[1, 2]])}, "frame 7: 3 entities, but 1 under pos"),
        ({"1": {}, "7": record(size=["big"])}, "frame 7: size"),
        ({"1": record(time=2), "2": record(time=1)}, "frame 2: its time"),
        ({"1": {}, "01": {}}, "frame 1 stands twice"),
        ({"name": {}}, "no frame number"),
        ([1], "not a scene-graph file"),
        ('{"1": {"entities": [', "not valid JSON"),
        ("", "empty"),
        pytest.param('{"1": {"x": ' + "[" * 100_000, "nested deeper", id="deep"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(file, content, message):
    with pytest.raises(CatsgError, match=f"train01.json: .*{message}"):
        catsg.load(file(content))


def test_a_file_over_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr(json_files, "LARGEST_JSON_MB", 1)
    with pytest.raises(CatsgError, match="limit of 1 MB"):
        catsg.load(file('{"1": {}}' + " " * 1_000_000))


@pytest.mark.parametrize("inside", ["", "annotations", "annotations/all"])
def test_each_video_of_the_release_counts_once_in_its_official_split(file, tmp_path, inside):
    for kind in ("train", "test"):
        for name in (f"{kind}{number:02}.json" for number in range(1, 26)):
            file({"1": record()}, f"annotations/all/{name}")
            file({"1": record()}, f"annotations/splits/{kind}/x/raw/{name}")
    dataset = open_dataset(tmp_path / inside)
    assert dataset.is_release
    assert [len(dataset.split(name)) for name in ("train", "val", "test")] == [25, 5, 20]
    assert [s.name[4:] for s in dataset.split("val")] == ["01", "07", "14", "16", "19"]


def test_saving_never_changes_the_vocabulary_of_a_folder(tmp_path):
    SceneGraphs.blank(OWN, [1], None).save(tmp_path / "a.json")
    with pytest.raises(CatsgError, match="another vocabulary"):
        SceneGraphs.blank(CATSG, [1], None).save(tmp_path / "b.json")


@st.composite
def scene_graphs(draw):
    vocabulary, count = draw(st.sampled_from([CATSG, OWN])), draw(st.integers(1, 6))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    times = random.random(count).cumsum() if draw(st.booleans()) else None
    graphs = SceneGraphs.blank(vocabulary, random.integers(7, 99, count).cumsum(), times)
    present = random.random(graphs.present.shape) < 0.4
    present[0, 0] = True
    arrays = {}
    for name, tail in {"pos": (2,), "size": (), "box": (4,), "tip": (2,), "score": ()}.items():
        if draw(st.booleans()):
            arrays[name] = random.random(present.shape + tail, np.float32)
            arrays[name][~present | (random.random(present.shape) < 0.2)] = np.nan
    for name, tail in {"limbus": (3,), "pupil": (3,), "step_score": ()}.items():
        if draw(st.booleans()):
            arrays[name] = random.random((count, *tail), np.float32)
    highest = (count, present.shape[1], len(vocabulary.predicates), present.shape[1])
    rows = relation_rows(*random.integers(highest, size=(9, 4)).T, random.choice([np.nan, 0.3], 9))
    return graphs.replace(
        **arrays,
        name="one",
        present=present,
        relations=rows[np.argsort(rows["predicate"] > 0, kind="stable")],
        steps=random.integers(-1, 2, count, np.int16),
        techniques=random.integers(-1, 1, count, np.int16),
        assessed=random.random(count) < 0.7,
        aspect_ratio=draw(st.sampled_from([None, 4 / 3])),
        provenance=draw(st.sampled_from([{}, {"nodes": "simulator", "steps": "human labels"}])),
        undetermined_predicates=vocabulary.predicates[1 : draw(st.integers(1, 2))],
    )


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(scene_graphs())
def test_every_field_survives_a_round_trip(tmp_path_factory, graphs):
    path = tmp_path_factory.mktemp("trip") / "one.json"
    graphs.save(path)
    again = read_graphs(path)
    assert again.relations.tobytes() == graphs.relations.tobytes()
    for field in dataclasses.fields(graphs):
        if field.name != "relations":
            np.testing.assert_equal(getattr(again, field.name), getattr(graphs, field.name))


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_short_floats_read_back_as_the_same_float32(value):
    assert np.float32(short_floats(np.array([value], np.float32))[0]) == value
