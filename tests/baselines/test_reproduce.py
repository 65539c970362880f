import json

import pytest

from catsg.baselines import table1
from catsg.baselines.reproduce import reproduce
from catsg.baselines.reproduction import MissingInput, Options, Row, Table
from catsg.metrics.steps import score_steps
from tests.pipeline.analyzed import surgery


@pytest.fixture
def release(tmp_path):
    for seconds, name in enumerate(("train01", "train02", "test01", "test02"), 4):
        surgery(seconds).save(tmp_path / "release" / "annotations" / "all" / f"{name}.json")
    return tmp_path / "release"


def test_the_papers_figures_stand_beside_ours_only_on_the_release(cli, release, tmp_path):
    assert (
        "| Cutting | 20 (paper 1,925) | 10 | 5 | 5 |"
        in cli("reproduce", "table1", release, "-o", tmp_path).out
    )
    surgery().save(tmp_path / "own" / "a.json")
    printed = cli("reproduce", "table2", tmp_path / "own", "-o", tmp_path).out
    assert "| own | 1 | 0.13 | 40 | 2 | 1 | 5 |" in printed
    assert (tmp_path / "table2.md").read_text(encoding="utf-8").strip() == printed.strip()


def test_quick_runs_on_data_that_it_calls_simulated(cli, tmp_path):
    assert "on simulated data" in cli("reproduce", "table2", "--quick", "-o", tmp_path).out
    assert json.loads((tmp_path / "table2.json").read_bytes())["rows"][0]["mean"]["videos"] == 3


def test_runs_resume_and_rows_without_inputs_say_so(release, tmp_path, monkeypatch):
    ran = []

    def seeded(seed):
        ran.append(seed)
        return {"accuracy": 10.0 * seed}

    def blind(seed):
        raise MissingInput("no masks; make them with: catsg data prepare")

    rows = [Row(key=run.__name__, name="", run=run, protocol="p") for run in (seeded, blind)]
    table = Table(
        title="T",
        figures={"accuracy": "Accuracy"},
        rows=rows,
        score=lambda truths, predictions: score_steps(truths, predictions).figures,
    )
    monkeypatch.setattr(table1, "table", lambda request: table)
    surgery(7).save(tmp_path / "theirs" / "test02.json")
    reproduce("table1", release, tmp_path, Options(), seeds=2)
    page = reproduce(
        "table1", release, tmp_path, Options(), outside=[tmp_path / "theirs"]
    ).markdown()
    assert ran == [0, 1, 2]
    for text in ("10.00 ± 10.00", "Not run: no masks; make them with", "| theirs | 100.00 |"):
        assert text in page
    surgery(9).save(release / "annotations" / "all" / "train01.json")
    reproduce("table1", release, tmp_path, Options(), seeds=1)
    assert ran == [0, 1, 2, 0]
