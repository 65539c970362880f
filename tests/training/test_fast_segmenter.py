import cv2
import numpy as np
import pytest
import torch

from catsg.graph.cataract import CATSG
from catsg.inference.model_folder import Model
from catsg.models.patch_updates import PatchUpdates
from catsg.simulator.dataset import simulate
from catsg.training.fast_segmenter import restore
from catsg.training.views import LabelledPicture, Views


def picture_of(path):
    rgb = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    return cv2.resize(rgb, (512, 288), interpolation=cv2.INTER_AREA)


def test_the_exported_network_agrees_with_pytorch_on_real_frames(real_data):
    model = Model()
    network, exported = restore(model), model.load("segmenter")
    for path in sorted(real_data.glob("cadis/Video24/Images/*"))[12::40]:
        picture = picture_of(path)
        with torch.no_grad():
            exact = network(torch.from_numpy(picture).permute(2, 0, 1)[None])
        layers, _, presence, queries = exported.run(picture)[0]
        assert (layers.argmax(0) == exact.layers[0].argmax(0).numpy()).mean() > 0.985
        assert np.abs(presence - exact.presence[0].sigmoid().numpy()).mean() < 0.02
        assert torch.cosine_similarity(torch.from_numpy(queries), exact.queries[0]).mean() > 0.98


@torch.no_grad()
def test_encoding_some_patches_of_an_unchanged_picture_changes_nothing():
    updating = PatchUpdates(restore(Model()))
    picture, _, *blank = updating.example().values()
    picture = torch.randint_like(picture, 255)
    whole = updating(picture, torch.arange(len(blank[0])), *blank)
    partial = updating(picture, torch.tensor([0, 5, 77]), *whole[4:])
    assert torch.allclose(whole[3], updating.network(picture).queries, atol=1e-3)
    for before, after in zip(whole[1:], partial[1:], strict=True):
        assert torch.allclose(before, after, atol=1e-2)


def test_a_view_is_repeatable_and_its_mask_stays_on_its_picture():
    mask = np.full((360, 640), 6, np.uint8)
    mask[100:260, 200:330] = 12
    picture = np.repeat(np.where(mask == 12, 220, 30).astype(np.uint8)[..., None], 3, 2)
    views = Views([LabelledPicture(picture, mask, "a", 16 / 9, "simulator")], CATSG, (288, 512), 0)
    shown = [view for view in map(views.__getitem__, range(12)) if 12 in view[1]]
    assert len(shown) >= 10 and len({view[1].tobytes() for view in shown}) == len(shown)
    for moved, moved_mask, _ in shown:
        assert (moved[moved_mask == 12] > 125).mean() > 0.97
    assert (views[3][0] == views[3][0]).all()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, 3, seed=5, duration_s=6)
    return folder


def test_training_gives_a_model_that_finds_the_eye_and_can_be_fine_tuned(cli, data, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    tiny = ["--preset", "fast-tiny", "--steps", 120, "--views", 160]
    assert cli("train", "segmenter", data, "-o", first, *tiny).status == 0
    part = Model(first).parts["segmenter"]
    assert part.source == "model trained on simulation"
    assert part.scores["miou_cadis8"] > 25
    assert not set(part.trained_on) & set(part.recipe["validated_on"])
    assert cli("train", "segmenter", data, "-o", second, "--from", first, "--steps", 2).status == 0
    tuned = Model(second).parts["segmenter"]
    assert tuned.files != part.files and tuned.scores["miou_cadis8"] > 25


def test_validation_on_a_training_surgery_is_refused(cli, data, tmp_path):
    outcome = cli("train", "segmenter", data, "--val", data, "-o", tmp_path / "model")
    assert outcome.status == 1 and not (tmp_path / "model").exists()
