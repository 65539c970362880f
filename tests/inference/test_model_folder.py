import pytest

from catsg import CATSG, CatsgError
from catsg.inference.model_folder import DEFAULT_MODEL, Model, Part, save_part

PART = Part(kind="unheard-of", source="simulator", config={"size": (1, 2)})


@pytest.fixture
def model(tmp_path):
    return save_part(tmp_path / "model", "steps", PART, {"a.onnx": b"one"}, CATSG)


def test_a_part_is_replaced_and_the_others_stay(model):
    save_part(model.folder, "technique", PART, {"a.onnx": b"two"}, CATSG)
    newer = save_part(model.folder, "steps", PART, {"a.onnx": b"three"}, CATSG)
    assert [newer.read(role, "a.onnx") for role in ("steps", "technique")] == [b"three", b"two"]
    assert len(list(model.folder.iterdir())) == 3
    assert newer.digest != model.digest


def test_missing_parts_come_from_the_starting_model(model, tmp_path):
    tuned = save_part(tmp_path / "tuned", "technique", PART, {}, CATSG, start=model)
    assert tuned.read("steps", "a.onnx") == b"one"


def test_a_changed_file_is_noticed(model):
    next(model.folder.glob("*/a.onnx")).write_bytes(b"on")
    with pytest.raises(CatsgError, match="damaged"):
        model.read("steps", "a.onnx")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "newer"),
        ('"parts"', "parts", "damaged"),
        ('"a.onnx"', '"../a.onnx"', "damaged"),
    ],
)
def test_a_bad_manifest_is_refused(model, old, new, message):
    path = model.folder / "manifest.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(CatsgError, match=message):
        Model(model.folder)


def test_a_manifest_saved_by_a_windows_editor_opens(model):
    path = model.folder / "manifest.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Model(model.folder).parts == model.parts


def test_an_unknown_kind_is_named(model):
    with pytest.raises(CatsgError, match="unheard-of"):
        model.load("steps")


def test_the_default_model_is_whole_small_and_has_not_seen_its_validation_surgery():
    model = Model()
    assert model.vocabulary == CATSG
    for role in ("segmenter", "relations", "steps"):
        assert all(model.read(role, name) for name in model.parts[role].files)
    assert sum(path.stat().st_size for path in DEFAULT_MODEL.rglob("*")) <= 50e6
    assert "train22" in model.parts["segmenter"].trained_on
    assert "train24" not in model.parts["segmenter"].trained_on
