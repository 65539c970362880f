import json
import shutil

import numpy as np
import pytest
from PIL import Image

from catsg import CATSG, SceneGraphs
from catsg.formats.dataset import open_dataset
from catsg.formats.masks import write_mask
from catsg.formats.pairing import check_pairing
from catsg.graph.scene_graphs import relation_rows
from catsg.inference.contracts import Segmentation
from catsg.inference.model_folder import Model, Part, save_part
from catsg.video.writing import VideoWriter

SIZE = (36, 64)
GUESS, KNIFE, PUPIL, IRIS = 7, 12, 0, 4


def drawing(tool):
    mask = np.full(SIZE, IRIS, np.uint8)
    mask[8:28, 20:44], mask[16:20, 36:] = PUPIL, tool
    return mask


class SameGuess:
    size, clip_frames, calls = SIZE, 1, 0

    def __call__(self, clip):
        SameGuess.calls += 1
        return Segmentation(drawing(GUESS), np.ones(29, np.float32), np.zeros((29, 2), np.float32))


@pytest.fixture
def prepare(cli, tmp_path, monkeypatch):
    """On `videos/train01.mp4`: 3 s at 25 fps."""
    part = Part(kind="same", source="model trained on real labels", config={})
    save_part(tmp_path / "model", "segmenter", part, {}, CATSG)
    monkeypatch.setattr(Model, "_loader", lambda self, kind: lambda model: SameGuess())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "videos").mkdir()
    with VideoWriter(tmp_path / "videos" / "train01.mp4", SIZE, 25) as video:
        for _ in range(75):
            video.write(np.full((*SIZE, 3), 120, np.uint8))
    return lambda *words: cli("data", "prepare", *words, "--model", "model", "-o", "out", "--json")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_tables_are_merged_and_overrule_the_segmenter(prepare, tmp_path):
    write(tmp_path / "l/tools/train01.csv", "tool;start;end\nprimary incision knife;0:01;0:02\n")
    write(tmp_path / "l/steps/train01.csv", "step,start_frame,end_frame\nNucleus Breaking,26,50\n")
    cutting = "subject,predicate,object,start,end\nPrimary Knife,Cutting,Iris,1.2,1.6\n"
    write(tmp_path / "l/interactions/train01.csv", cutting)
    write(tmp_path / "l/videos.csv", "video,technique,split\ntrain01,Stop and Chop,val\n")
    assert json.loads(prepare("videos", "--labels", "l").out)["train01"]["overruled"] == 5
    (surgery,) = open_dataset("out").surgeries
    check_pairing(surgery)
    graphs = surgery.graphs()
    assert (graphs.frames.tolist(), surgery.split) == (list(range(1, 75, 5)), "val")
    assert graphs.steps.tolist() == [0] * 5 + [7] * 5 + [0] * 5
    assert graphs.techniques.tolist() == [-1] * 5 + [1] * 5 + [-1] * 5
    assert graphs.events_table().row(0)[:5] == ("Primary Knife", "Cutting", "Iris", 1.2, 1.6)
    assert np.array_equal(surgery.masks[26], drawing(KNIFE))
    assert np.array_equal(surgery.masks[21], drawing(GUESS))
    assert graphs.box[5, KNIFE].tolist() == pytest.approx([36 / 64, 16 / 36, 1, 20 / 36])
    assert graphs.provenance["nodes"] == "model trained on real labels"
    assert graphs.provenance["relations"] == "human labels"


def test_the_release_gets_masks_and_human_ones_take_precedence(prepare, tmp_path):
    labels = SceneGraphs.blank(CATSG, [1, 6, 11], None).replace(
        relations=relation_rows([0, 1], KNIFE, [0, 5], IRIS)
    )
    labels.present[:, [PUPIL, IRIS, KNIFE]] = labels.present[2, 17] = True
    labels.save(tmp_path / "release/annotations/all/train01.json")
    human = drawing(KNIFE)
    human[:2] = 6
    for frame in (6, 8):
        write_mask(human, tmp_path / f"cadis/Video01/Labels/Video1_frame{frame:06}.png", CATSG)
    entry = json.loads(prepare("videos", "--labels", "release", "--cadis", "cadis").out)["train01"]
    (surgery,) = open_dataset("out").surgeries
    graphs = surgery.graphs()
    assert (list(surgery.masks), entry["human_masks"]) == ([1, 6, 8, 11], [6, 8])
    assert np.array_equal(surgery.masks[1], drawing(KNIFE))
    assert np.array_equal(surgery.masks[8], human)
    iris = (drawing(KNIFE) == IRIS).sum()
    expected = 100 * (1 + 1 + 0 + (iris - 128) / iris) / 4
    assert entry["miou_against_human"]["all"] == pytest.approx(expected, abs=0.01)
    assert np.array_equal(graphs.present, labels.present)
    assert graphs.relations.tobytes() == labels.relations.tobytes()
    assert (entry["without_mask"], np.isnan(graphs.pos[2, 17]).all()) == (1, True)


def test_unlabelled_stills_get_pseudo_masks_and_no_labels(prepare, tmp_path):
    (tmp_path / "stills").mkdir()
    Image.new("RGB", (128, 72), "grey").save(tmp_path / "stills" / "frame_040.jpg")
    assert prepare("stills").status == 0
    (surgery,) = open_dataset("out").surgeries
    assert (list(surgery.stills), surgery.masks[40].shape) == ([40], (72, 128))
    assert surgery.graphs().provenance == {"nodes": "model trained on real labels"}


def test_a_still_takes_the_labels_of_a_record_beside_it(prepare, tmp_path):
    records = {"1": {"step": "Idle"}, "6": {"step": "Incision"}, "12": {"step": "Suturing"}}
    write(tmp_path / "labels.json", json.dumps(records))
    (tmp_path / "stills").mkdir()
    for frame in (7, 10, 90):
        Image.new("RGB", (64, 36), "grey").save(tmp_path / "stills" / f"{frame}.png")
    assert prepare("stills", "--labels", "labels.json").status == 0
    graphs = open_dataset("out").surgeries[0].graphs()
    assert (graphs.frames.tolist(), graphs.steps.tolist()) == ([7, 10], [3, 16])


def test_a_second_run_repeats_only_what_has_changed(prepare, tmp_path):
    for step, fresh in (("Incision", 15), ("Incision", 0), ("Suturing", 15)):
        write(tmp_path / "steps.csv", f"step,start,end\n{step},0,3\n")
        before = SameGuess.calls
        assert prepare("videos/train01.mp4", "--labels", "steps.csv").status == 0
        assert SameGuess.calls - before == fresh
        assert open_dataset("out").surgeries[0].graphs().steps_table()["step"].to_list() == [step]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train01", "frame,step\n900,Idle\n", "reach frame 900"),
        ("train01", "step,start,end\nIdle,0,60\n", "lasts 3.0 s"),
        ("train02", "frame,step\n1,Idle\n", "no video has labels of its name"),
    ],
)
def test_labels_of_another_video_stop_it_before_it_starts(prepare, tmp_path, name, text, message):
    write(tmp_path / f"{name}.csv", text)
    outcome = prepare("videos", "--labels", f"{name}.csv")
    assert (outcome.status, message in outcome.err) == (1, True)
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_is_left_alone(prepare, tmp_path):
    write(tmp_path / "out" / "train01.json", "mine")
    assert "choose an empty folder" in prepare("videos").err
    assert (tmp_path / "out" / "train01.json").read_text() == "mine"


def test_a_second_run_keeps_the_split_that_the_user_has_written(prepare, tmp_path):
    shutil.copy(tmp_path / "videos/train01.mp4", tmp_path / "videos/a.mp4")
    prepare("videos")
    write(tmp_path / "out/splits.json", '{"test": ["a"], "val": ["train01"]}')
    assert prepare("videos").status == 0
    assert [surgery.split for surgery in open_dataset("out").surgeries] == ["test", "val"]


def test_tables_in_another_vocabulary_than_the_models_are_refused(prepare, tmp_path):
    write(tmp_path / "l/steps/train01.csv", "frame,step\n1,1\n")
    own = {"anatomy": [], "instruments": [], "predicates": [], "steps": ["Open", "Close"]}
    write(tmp_path / "l/vocabulary.json", json.dumps(own))
    assert "the model and the data have different" in prepare("videos", "--labels", "l").err
