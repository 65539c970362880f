import json

import numpy as np
import pytest

from catsg.baselines import gatv2_tuning
from catsg.baselines.gatv2 import STEPS, GATv2
from catsg.baselines.reproduction import Options, Request
from catsg.formats.dataset import open_dataset
from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import SceneGraphs


def rows_of(outcome):
    assert outcome.status == 0, outcome.err
    return {row["key"]: row for row in json.loads(outcome.out)["rows"]}


@pytest.fixture
def folds(tmp_path):
    """Three folds of two surgeries. In each fold the knife means another step."""
    folder = tmp_path / "data"
    listed = ["video,frames,fps,fold"]
    for number in range(6):
        listed.append(f"case{number},10,5,{number % 3}")
        step = 3 + number % 3
        frames = [(frame, int(frame > 6)) for frame in range(1, 11)]
        tables = {
            "tools": ["Frame,Primary Knife", *(f"{frame},{used}" for frame, used in frames)],
            "steps": ["Frame,Steps", *(f"{frame},{step * used}" for frame, used in frames)],
        }
        for kind, lines in tables.items():
            (folder / kind).mkdir(parents=True, exist_ok=True)
            (folder / kind / f"case{number}.csv").write_text("\n".join(lines), "utf-8")
    (folder / "videos.csv").write_text("\n".join(listed), "utf-8")
    return folder


def test_quick_table4_runs_every_row(cli, tmp_path):
    rows = rows_of(cli("reproduce", "table4", "--quick", "-o", tmp_path, "--json"))
    assert len(rows) == 16
    for key, row in rows.items():
        assert row["missing"] is None, row["missing"]
        assert 0 <= row["mean"]["accuracy"] <= 100
        assert row["paper"] is None
        assert row["columns"]["Looks ahead"] == ("yes" if key == "fast-ahead" else "no")
        assert row["columns"]["Graphs"] == ("predicted" if key == "fast-predicted" else "true")
    assert "simulated data" in (tmp_path / "table4.md").read_text("utf-8")


def test_quick_table5_runs_every_row(cli, tmp_path):
    rows = rows_of(cli("reproduce", "table5", "--quick", "-o", tmp_path, "--json"))
    assert len(rows) == 8
    for key, row in rows.items():
        assert row["mean"]["answered"] == 100
        assert row["columns"]["Sample"] == ("surgery" if key.startswith("fast") else "window")


def test_each_fold_is_answered_from_the_other_folds(cli, folds, tmp_path):
    run = cli("reproduce", "table4", folds, "--rows", "lookup,majority", "-o", tmp_path, "--json")
    rows = rows_of(run)
    assert rows["majority"]["mean"]["accuracy"] == pytest.approx(60)
    # A look-up that had seen the scored fold would get some of the knife's frames right.
    assert rows["lookup"]["mean"]["accuracy"] == pytest.approx(60)


def test_rows_that_lack_their_input_say_what_makes_it(cli, folds, tmp_path):
    wanted = ("--rows", "fast-predicted,lm-1-spatial,lm-1", "--language-model", tmp_path)
    rows = rows_of(cli("reproduce", "table4", folds, *wanted, "-o", tmp_path / "out", "--json"))
    assert "--predicted DIR" in rows["fast-predicted"]["missing"]
    assert "catsg data prepare" in rows["lm-1-spatial"]["missing"]
    assert "--language-model" in rows["lm-1"]["missing"]


def test_the_predicted_row_reads_the_predicted_graphs(cli, folds, tmp_path):
    for surgery in open_dataset(folds).surgeries:
        truth = surgery.graphs()
        nothing = SceneGraphs.blank(CATSG, truth.frames, truth.times).replace(steps=truth.steps)
        nothing.assessed[:5] = False
        nothing.save(tmp_path / "predicted" / f"{surgery.name}.json")
    options = ("--rows", "fast-predicted", "--predicted", tmp_path / "predicted", "--quick")
    rows = rows_of(cli("reproduce", "table4", folds, *options, "-o", tmp_path, "--json"))
    # Half of the frames show no eye, and no one answer fits the other half.
    assert rows["fast-predicted"]["mean"]["accuracy"] < 50


def test_table5_without_technique_labels_is_refused(cli, folds, tmp_path):
    outcome = cli("reproduce", "table5", folds, "-o", tmp_path)
    assert outcome.status == 1
    assert "no surgery has technique labels" in outcome.err


def test_tuning_never_sees_the_scored_fold_and_is_not_repeated(folds, tmp_path, monkeypatch):
    seen, windows = [], GATv2._windows

    def watched(self, surgeries, *rest):
        seen.extend(graphs.name for graphs in surgeries)
        return windows(self, surgeries, *rest)

    monkeypatch.setattr(GATv2, "_windows", watched)
    request = Request(open_dataset(folds), tmp_path, Options(steps=1))
    chosen = gatv2_tuning.tuned(request, request.splits[0], STEPS)
    assert np.unique(seen).tolist() == ["", "case1", "case2", "case4", "case5"]
    seen.clear()
    assert gatv2_tuning.tuned(request, request.splits[0], STEPS) == chosen
    assert not seen
