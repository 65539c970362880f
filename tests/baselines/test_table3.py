import json

import pytest

from catsg.simulator.dataset import simulate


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
