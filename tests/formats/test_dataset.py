import json

import numpy as np
import pytest
from PIL import Image

import catsg
from catsg import CATSG, CatsgError, SceneGraphs
from catsg.formats.dataset import open_dataset, training_split
from catsg.formats.masks import read_mask
from catsg.formats.vocabulary import read_vocabulary
from catsg.video.writing import VideoWriter

OWN = {"instruments": ["saw"], "anatomy": ["bone"], "predicates": ["cuts"], "steps": ["open"]}


def folder_of(folder, names, **splits):
    for name in names:
        SceneGraphs.blank(CATSG, [1], None).save(folder / f"{name}.json")
    if splits:
        (folder / "splits.json").write_text(json.dumps(splits))
    return folder


def picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path)
    return path


def names(*groups):
    return ["".join(surgery.name for surgery in group) for group in groups]


def test_training_keeps_to_the_split_and_never_sees_the_test_videos(tmp_path):
    dataset = open_dataset(folder_of(tmp_path, "abcd", train=["a"], validation=["b"], test=["c"]))
    assert names(*training_split(dataset)) == ["ad", "b"]


def test_without_a_split_whole_videos_are_held_out_by_the_seed(tmp_path):
    dataset = open_dataset(folder_of(tmp_path, "abcdefghij"))
    train, val = names(*training_split(dataset, None, 1))
    assert (len(val), "".join(sorted(train + val))) == (2, "abcdefghij")
    assert names(*training_split(dataset, None, 1)) == [train, val]
    assert names(*training_split(dataset, None, 2)) != [train, val]


def test_a_surgery_on_both_sides_is_refused_under_either_name(tmp_path):
    picture(tmp_path / "cadis/Video01/Labels/Video1_frame000090.png", [[0]])
    steps = open_dataset(folder_of(tmp_path / "steps", ["train01", "train02"]))
    with pytest.raises(CatsgError, match=r"share a surgery: train01 .* is Video01"):
        training_split(steps, open_dataset(tmp_path / "cadis"))
    twice = folder_of(tmp_path / "twice", "ab", train=["a", "b"], test=["a"], val=["b"])
    with pytest.raises(CatsgError, match="share a surgery"):
        training_split(open_dataset(twice))


def test_cadis_handles_become_their_tools_and_the_official_split_holds(tmp_path):
    ids = np.arange(36).repeat(3).reshape(1, 36, 3)
    picture(tmp_path / "Video05/Labels/Video5_frame000010.png", ids)
    (surgery,) = open_dataset(tmp_path).surgeries
    rest = [15, 18, 10, 13, 9, 16, 14, 19, 20, 21, 12, 22, 23, 24, 7, 25, 26, 27]
    assert (surgery.masks[10][0].tolist(), surgery.split) == ([*range(18), *rest], "val")


def test_a_data_folder_has_its_own_vocabulary_masks_and_stills(tmp_path):
    (tmp_path / "vocabulary.json").write_text(json.dumps(OWN))
    (tmp_path / "a.json").write_text('{"3": {"entities": ["Saw"], "step": "open"}}')
    (tmp_path / "._a.json").write_bytes(b"\0")
    picture(tmp_path / "masks/b/12.png", [[0, 1, 255]])
    still = picture(tmp_path / "videos/b/frame12.png", [[9, 9, 9]])
    a, b = open_dataset(tmp_path, source_fps=2).surgeries
    assert (a.graphs().present.tolist(), a.graphs().times.tolist()) == ([[False, True]], [1])
    assert (b.stills, b.graphs().relations.tolist()[0][:4]) == ({12: still}, (0, 0, 0, 1))
    assert catsg.load(tmp_path / "masks/b").vocabulary.objects == ("bone", "saw")
    with pytest.raises(CatsgError, match="objects are not those of"):
        open_dataset([tmp_path, folder_of(tmp_path / "other", "c")])


def test_the_output_of_recognize_is_a_data_set(tmp_path):
    for name in "ab":
        folder_of(tmp_path / name, ["graphs"])
    assert names(open_dataset(tmp_path).surgeries) == ["ab"]
    assert catsg.load(tmp_path / "a").name == "a"


def test_bad_masks_are_refused(tmp_path):
    with pytest.raises(CatsgError, match=r"1\.png: a picture in colour"):
        read_mask(picture(tmp_path / "1.png", [[[1, 2, 3]]]))
    with pytest.raises(CatsgError, match="8192 pixels"):
        read_mask(picture(tmp_path / "1.png", np.zeros((1, 9000))))
    with pytest.raises(CatsgError, match="value 29 is no object id"):
        catsg.load(picture(tmp_path / "1.png", [[29, 255]]).parent)


def test_what_is_no_data_set_is_refused(tmp_path):
    with pytest.raises(CatsgError, match="no such file or folder"):
        open_dataset(tmp_path / "missing")
    with pytest.raises(CatsgError, match="no data set here"):
        open_dataset(tmp_path)
    with pytest.raises(CatsgError, match=r"splits\.json: it lists 'z'"):
        open_dataset(folder_of(tmp_path, "a", train=["z"]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"technique": ["x"]}, "unknown key 'technique'"),
        ({"steps": ["Open", "open"]}, "twice"),
        ({"steps": "open"}, "not a vocabulary"),
        ({"roles": {"idle_step": "opn"}}, "nearest known is 'open'"),
        ({"aliases": {"blade": "knife"}}, "no list has"),
        ({"allowed_pairs": [["saw", "bones"]]}, "nearest known is 'bone'"),
    ],
)
def test_a_bad_vocabulary_is_refused(tmp_path, change, message):
    (tmp_path / "vocabulary.json").write_text(json.dumps(OWN | change))
    with pytest.raises(CatsgError, match=f"vocabulary.json: .*{message}"):
        read_vocabulary(tmp_path / "vocabulary.json")


def test_broken_json_is_refused_with_its_line(tmp_path):
    (tmp_path / "vocabulary.json").write_text('{\n"steps": [],\n"anatomy": [a],\n"x": 1}')
    with pytest.raises(CatsgError, match="line 3: not valid JSON"):
        read_vocabulary(tmp_path / "vocabulary.json")


def test_label_tables_come_with_the_masks_beside_them(tmp_path):
    (tmp_path / "Phases").mkdir()
    (tmp_path / "Phases/a.csv").write_text("frame,step\n1,Incision\n")
    picture(tmp_path / "masks/a/1.png", [[4]])
    (surgery,) = open_dataset(tmp_path).surgeries
    assert (surgery.graphs().steps.tolist(), surgery.masks[1].tolist()) == ([3], [[4]])


def test_label_tables_take_their_rate_and_length_from_the_video(tmp_path):
    (tmp_path / "videos").mkdir()
    with VideoWriter(tmp_path / "videos/a.mp4", (32, 32), 10) as video:
        for _ in range(10):
            video.write(np.zeros((32, 32, 3), np.uint8))
    (tmp_path / "a.csv").write_text("step,start_s,end_s\nIncision,0.2,0.6\n")
    graphs = catsg.load(tmp_path)
    assert (graphs.frames.tolist(), graphs.steps.tolist()) == ([1, 3, 5, 7, 9], [0, 3, 3, 0, 0])


def test_labels_of_stills_keep_their_frames_when_they_get_times(tmp_path):
    (tmp_path / "a.csv").write_text("frame,step\n253,Idle\n503,Idle\n1003,Incision\n")
    graphs = catsg.load(tmp_path, source_fps=25)
    assert (graphs.times.tolist(), graphs.steps.tolist()) == ([10.08, 20.08, 40.08], [0, 0, 3])
