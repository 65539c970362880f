import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from catsg import CatsgError
from catsg.formats.coco_masks import RunLengths, decode_region, encode_region, fill_polygon
from catsg.formats.dataset import open_dataset


def square(low, high):
    return [[low, low, high, low, high, high, low, high]]


def write(folder, shapes, names, files=("frame_007.png",), side=20):
    coco = {
        "images": [
            {"id": n, "file_name": f, "width": side, "height": 20} for n, f in enumerate(files)
        ],
        "categories": [{"id": n + 5, "name": name} for n, name in enumerate(names)],
        "annotations": [{"image_id": 0, "category_id": n + 5} | s for n, s in enumerate(shapes)],
    }
    (folder / "annotations").mkdir()
    (folder / "annotations" / "instances_default.json").write_text(json.dumps(coco))
    return folder


def test_a_polygon_covers_the_pixels_whose_centres_it_holds():
    y, x = np.mgrid[:12, :9] + 0.5
    assert np.array_equal(fill_polygon([-3, 0, 13.2, 0, -3, 16.2], (12, 9)), x + y < 13.2)
    assert fill_polygon(square(2, 6)[0], (12, 9)).sum() == 16


@pytest.mark.parametrize("counts", [[2, 3, 1, 2, 40], "231OW1"])
def test_run_lengths_go_down_the_columns(counts):
    region = decode_region(RunLengths((3, 16), counts), (3, 16))
    assert region[:, :3].tolist() == [
        [False, True, True],
        [False, True, True],
        [True, False, False],
    ]
    assert region.sum() == 5


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=60), elements=st.booleans()))
def test_a_region_survives_a_round_trip(region):
    assert np.array_equal(decode_region(encode_region(region), region.shape), region)


def test_instruments_lie_on_anatomy_and_small_shapes_on_large(tmp_path):
    shapes = [{"segmentation": square(*ends)} for ends in ((0, 8), (6, 12), (4, 18), (0, 20))]
    write(tmp_path, shapes, ["knife", "pupil", "Cornea", "glare"])
    class_map = {"Knife": "Primary Knife", "cornea": "Iris", "glare": None}
    (tmp_path / "class_map.json").write_text(json.dumps(class_map))
    (surgery,) = open_dataset(tmp_path).surgeries
    assert surgery.masks[7].diagonal().tolist() == [12] * 8 + [0] * 4 + [4] * 6 + [255] * 2
    assert surgery.graphs().size[0, 12] == pytest.approx(64 / 400)


def test_boxes_alone_give_nodes_and_no_masks(tmp_path):
    write(tmp_path, [{"segmentation": [], "bbox": [2, 4, 8, 10]}], ["Pupil"])
    (surgery,) = open_dataset(tmp_path).surgeries
    assert surgery.graphs().box[0, 0].tolist() == pytest.approx([0.1, 0.2, 0.5, 0.7])
    assert not surgery.masks


def test_pictures_of_several_videos_are_several_surgeries(tmp_path):
    write(tmp_path, [], ["Pupil"], ["case1_01.png", "case1_02.png", "case2_01.png"])
    found = {s.name: s.graphs().frames.tolist() for s in open_dataset(tmp_path).surgeries}
    assert found == {"case1": [1, 2], "case2": [1]}


@pytest.mark.parametrize(
    ("name", "shape", "side", "message"),
    [
        ("Pupl", square(0, 9), 20, "nearest known is 'Pupil'. Map it in class_map.json"),
        ("Pupil", square(0, 9), 100_000, "limit"),
        ("Pupil", {"size": [20, 20], "counts": [5, 10**12]}, 20, "run lengths"),
        ("Pupil", [[1, 2, 3]], 20, "odd number"),
    ],
)
def test_a_bad_annotation_is_refused_with_its_picture(tmp_path, name, shape, side, message):
    write(tmp_path, [{"segmentation": shape}], [name], side=side)
    with pytest.raises(CatsgError, match=f"default.json: frame_007.png: .*{message}"):
        open_dataset(tmp_path).surgeries[0].graphs()
