import json

import numpy as np
import pytest

import catsg
from catsg.inference.contracts import Segmentation
from catsg.simulator.dataset import simulate
from catsg.training.paper_segmenter import ChunkSegmenter


def rows_of(outcome):
    assert outcome.status == 0, outcome.err
    return {row["key"]: row for row in json.loads(outcome.out)["rows"]}


def test_quick_runs_every_row_once_and_takes_outside_predictions(cli, tmp_path, monkeypatch):
    rows = rows_of(cli("reproduce", "table3", "--quick", "-o", tmp_path, "--json"))
    assert [row["missing"] for row in rows.values()] == [None] * 7
    assert [row["paper"] for row in rows.values()] == [None] * 7
    for key in ("oracle-sv", "oracle-svt"):
        assert rows[key]["mean"]["answers"] == 6
    for key in ("catsgg", "catsgg+", "fast"):
        assert rows[key]["mean"]["f1 Close to"] > 20
    for key in ("segmenter", "fast-segmenter"):
        assert rows[key]["mean"]["miou"] > 10

    monkeypatch.delattr("catsg.baselines.table3_runs.Runs._splits")
    truth = tmp_path / "table3" / "simulated"
    again = rows_of(
        cli("reproduce", "table3", "--quick", "-o", tmp_path, "--pred", truth, "--json")
    )
    assert again.pop(str(truth))["mean"]["macro_f1"] == pytest.approx(100)
    assert again == rows


def test_without_videos_each_row_names_the_command_that_brings_them(cli, tmp_path):
    simulate(tmp_path / "data", 3, duration_s=2, graphs_only=True, split=True)
    rows = rows_of(cli("reproduce", "table3", tmp_path / "data", "-o", tmp_path / "out", "--json"))
    assert len(rows) == 7
    for row in rows.values():
        assert "no video" in row["missing"]
        assert "catsg data prepare" in row["missing"]


def test_an_image_model_that_cannot_be_loaded_leaves_its_rows_unrun(cli, tmp_path):
    simulate(tmp_path / "data", 3, duration_s=1, size=(36, 64), split=True)
    options = ["--rows", "oracle-sv", "--image-model", tmp_path / "data", "--json"]
    rows = rows_of(cli("reproduce", "table3", tmp_path / "data", "-o", tmp_path / "out", *options))
    assert "no usable model in this folder" in rows["oracle-sv"]["missing"]


def test_without_relation_labels_no_segmenter_is_trained(cli, tmp_path, monkeypatch):
    simulate(tmp_path / "data", 3, duration_s=1, size=(36, 64), split=True)
    for path in (tmp_path / "data").glob("simulated*.json"):
        graphs = catsg.load(path)
        graphs.with_semantic(graphs.relations[:0]).save(path)
    monkeypatch.delattr("catsg.baselines.table3_runs.train_segmenter")
    options = ["--rows", "catsgg", "-o", tmp_path / "out", "--json"]
    rows = rows_of(cli("reproduce", "table3", tmp_path / "data", *options))
    assert "no semantic relations" in rows["catsgg"]["missing"]


def test_a_segmenter_that_finds_no_pair_is_scored_without_a_head(cli, tmp_path, monkeypatch):
    simulate(tmp_path / "data", 3, duration_s=2, size=(36, 64), split=True)
    pupil = Segmentation(np.zeros((64, 112), np.uint8), np.ones(29), np.ones((29, 4)))
    monkeypatch.setattr(ChunkSegmenter, "__call__", lambda self, clip: pupil)
    options = ["--quick", "--steps", 1, "--rows", "catsgg", "-o", tmp_path / "out", "--json"]
    outcome = cli("reproduce", "table3", tmp_path / "data", *options)
    assert "finds no labelled pair" in outcome.err
    figures = rows_of(outcome)["catsgg"]["mean"]
    assert (figures["trained_heads"], figures["f1 Close to"]) == (0, 0)
