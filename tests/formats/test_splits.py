import json

import pytest

import catsg
from catsg.formats.dataset import open_dataset


def coco(name):
    image = {"id": 1, "file_name": f"{name}_1.png", "width": 2, "height": 2}
    return json.dumps({"images": [image], "categories": [{"id": 1, "name": "Pupil"}]})


LAYOUTS = {
    "{}.json": '{"1": {"step": "Idle"}}',
    "steps/{}.csv": "frame,step\n1,Idle\n",
    "annotations/{}.json": coco("frame"),
}


def write(folder, layout, names):
    for name in names:
        path = folder / layout.format(name)
        path.parent.mkdir(exist_ok=True)
        path.write_text(LAYOUTS[layout])


def splits(path):
    return [surgery.split for surgery in open_dataset(path).surgeries]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_users_lists_hold_in_any_layout_and_for_single_files(tmp_path, layout):
    write(tmp_path, layout, "abc")
    (tmp_path / "splits.json").write_text('{"test": ["a"]}')
    (tmp_path / "videos.csv").write_text("video,split,identity,fold\nb,val,,\nc,,a,2\n")
    found = [(s.split, s.identity, s.fold) for s in open_dataset(tmp_path).surgeries]
    assert found == [("test", "a", None), ("val", "b", None), (None, "a", 2)]
    assert splits(tmp_path / layout.format("a")) == ["test"]


def test_lists_that_disagree_put_a_surgery_in_both_splits(tmp_path):
    write(tmp_path, "{}.json", "a")
    (tmp_path / "splits.json").write_text('{"test": ["a"]}')
    (tmp_path / "videos.csv").write_text("video,split\na,train\n")
    assert splits(tmp_path) == ["test", "train"]
    assert catsg.load(tmp_path / "a.json").name == "a"


def test_a_name_is_found_with_its_accents_as_macos_stores_them(tmp_path):
    write(tmp_path, "{}.json", ["Mu\u0308ller", "Re\u0301a"])
    (tmp_path / "splits.json").write_text('{"test": ["m\\u00fcller"]}')
    (tmp_path / "videos.csv").write_text("video,split\nR\u00e9a,val\n", encoding="utf-8")
    assert splits(tmp_path) == ["test", "val"]


def test_a_row_that_misses_its_surgery_is_pointed_out(tmp_path, capsys):
    write(tmp_path, "{}.json", ["003"])
    (tmp_path / "videos.csv").write_text("video,split\n3,test\n")
    open_dataset(tmp_path)
    assert "no row for '003'" in " ".join(capsys.readouterr().err.split())


def test_cvats_subsets_are_splits(tmp_path):
    (tmp_path / "annotations").mkdir()
    for subset in ("Test", "Train"):
        (tmp_path / "annotations" / f"instances_{subset}.json").write_text(coco(subset))
    assert splits(tmp_path) == ["test", "train"]


def test_one_split_in_two_spellings_counts_a_cadis_video_once(tmp_path):
    (tmp_path / "Video01/Labels").mkdir(parents=True)
    (tmp_path / "frames.csv").write_text("video,split\nVideo01,val\nVideo01,Val\n")
    assert splits(tmp_path) == ["val"]
