import dataclasses

import numpy as np
import pytest
import torch

import catsg
from catsg import CATSG, CatsgError
from catsg.formats.dataset import open_dataset
from catsg.graph.grounding import graphs_from_scenes, ground
from catsg.inference.model_folder import Model
from catsg.metrics.masks import MaskConfusion
from catsg.models.paper_segmenter import PaperSegmenter, PaperSegmenterConfig
from catsg.models.video_swin import VideoSwin
from catsg.simulator.dataset import simulate
from catsg.training.labelled_frames import clips
from catsg.training.paper_segmenter import restore, sample_chunks, train_paper_segmenter
from catsg.training.relation_examples import Example
from catsg.training.relation_fitting import CATSGG, fit_relations
from catsg.training.relations import RelationRecipe, train_relations
from catsg.training.segmenter import SegmenterRecipe, train_segmenter

TINY = PaperSegmenterConfig.tiny(len(CATSG.objects))


@pytest.fixture(scope="module")
def surgery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, 1, duration_s=8, size=TINY.size)
    return open_dataset(folder).surgeries[0]


@pytest.fixture(scope="module")
def three_chunks(surgery):
    """Three instruments at work, each where it is largest."""
    graphs = surgery.graphs()
    rows, records = graphs.semantic, []
    for instrument in CATSG.ids("object", ("Cap. Forceps", "I/A Handpiece", "Lens Injector")):
        working = rows["record"][rows["subject"] == instrument]
        records.append(working[graphs.size[working, instrument].argmax()])
    chosen = graphs[np.sort(records)]
    masks = {key: surgery.masks[key] for key in chosen.frames.tolist()}
    return dataclasses.replace(surgery, read=lambda: chosen, masks=masks)


@pytest.fixture(scope="module")
def overfitted(three_chunks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "model"
    train_segmenter([three_chunks], [], CATSG, folder, SegmenterRecipe("paper-tiny", steps=550))
    return train_relations([three_chunks], [], CATSG, folder, RelationRecipe("paper", steps=200))


@pytest.fixture(scope="module")
def segmented(overfitted, three_chunks):
    segmenter = overfitted.load("segmenter")
    return [segmenter(clip) for _, clip in clips(three_chunks, three_chunks.masks, TINY.size, 8)]


def triplets(graphs):
    return set(graphs.semantic[["record", "subject", "predicate", "object"]].tolist())


def test_the_tiny_preset_overfits_the_masks_of_a_few_chunks(segmented, three_chunks):
    confusion = MaskConfusion(CATSG)
    for truth, found in zip(three_chunks.masks.values(), segmented, strict=True):
        confusion.add(truth, found.mask)
    assert confusion.scores()["miou"] > 70


def test_catsgg_overfits_the_relations_of_those_chunks(segmented, three_chunks):
    truth = three_chunks.graphs()
    scenes = [ground(found.mask, CATSG) for found in segmented]
    seen = graphs_from_scenes(scenes, CATSG, truth.frames, truth.times, truth.aspect_ratio)
    queries = np.stack([found.queries for found in segmented])
    examples = [Example(truth, seen, queries[seen.present].astype(np.float16))]
    head = fit_relations(
        examples, [], dataclasses.replace(CATSGG, steps=400, pairs_per_step=32)
    ).head
    found = triplets(seen.with_semantic(head(seen, queries)))
    assert found >= triplets(truth)
    # The tiny segmenter may give a piece of one instrument another's name, and so its relation.
    assert len(found - triplets(truth)) <= 1


def test_a_saved_model_analyzes_a_video_from_its_first_frame(overfitted, three_chunks):
    graphs = catsg.analyze(three_chunks.video, model=overfitted.folder, all_predicates=True)
    assert graphs.frames.tolist() == list(range(1, 41))
    assert graphs.present[0].any()
    truth = three_chunks.graphs()
    assert triplets(graphs[np.isin(graphs.frames, truth.frames)]) & triplets(truth)


def test_objects_without_a_training_mask_are_listed_and_never_predicted(overfitted):
    assert "Vannas Scissors" in overfitted.parts["segmenter"].unseen
    found = overfitted.load("segmenter")(np.zeros((8, *TINY.size, 3), np.uint8))
    assert found.scores[CATSG.id("object", "Vannas Scissors")] == 0


def test_chunks_come_one_from_each_stretch_of_the_video(surgery):
    numbered = {key: np.full(TINY.size, key, np.uint8) for key in surgery.masks}
    marked = dataclasses.replace(surgery, masks=numbered)
    chunks = sample_chunks(marked, 4, TINY.size, np.random.default_rng(0))
    assert [(int(chunk.mask[0, 0]) - 1) // 10 for chunk in chunks] == [0, 1, 2, 3]
    assert {chunk.clip.shape for chunk in chunks} == {(8, *TINY.size, 3)}


def test_training_starts_from_the_backbone_and_reports_the_keys_left_out(surgery, tmp_path, cli):
    state = VideoSwin(TINY.backbone).state_dict()
    torch.save(state | {"head.weight": torch.zeros(1)}, tmp_path / "swin.pth")
    options = ["--preset", "paper-tiny", "--steps", 1, "--backbone", tmp_path / "swin.pth"]
    outcome = cli("train", "segmenter", surgery.path.parent, "-o", tmp_path / "model", *options)
    assert outcome.status == 0, outcome.err
    assert "left out: head.weight" in outcome.err
    model = Model(tmp_path / "model")
    assert model.parts["segmenter"].recipe["chunks"] == 18
    # One step of Adam moves a weight by at most its rate, which is a tenth of 3e-3.
    torch.testing.assert_close(restore(model).backbone.state_dict(), state, rtol=0, atol=4e-4)


def test_fine_tuning_needs_a_paper_segmenter(surgery):
    with pytest.raises(CatsgError, match="no paper segmenter to start from"):
        train_paper_segmenter([surgery], CATSG, start=Model())


def test_the_published_size_has_100_queries_and_ten_supervised_outputs():
    with torch.device("meta"):
        network = PaperSegmenter(PaperSegmenterConfig(29))
    assert network.head.decoder.queries_features.weight.shape == (100, 256)
    assert 1 + len(network.head.decoder.decoder.layers) == 10
    # torchvision's swin3d_t has 28,158,070, with a classifier of 400 classes.
    assert sum(p.numel() for p in network.backbone.parameters()) == 28_158_070 - 400 * 769
