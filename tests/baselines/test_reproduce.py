import json

import numpy as np
import pytest

from catsg.baselines import table1
from catsg.baselines.reproduce import reproduce
from catsg.baselines.reproduction import MissingInput, Options, Request, Row, Table
from catsg.formats.dataset import open_dataset
from catsg.formats.masks import write_mask
from catsg.graph.cataract import CATSG
from catsg.metrics.steps import score_steps
from tests.pipeline.analyzed import result, surgery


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


def test_the_release_is_still_known_in_a_data_folder(cli, tmp_path):
    def printed():
        return cli("reproduce", "table1", tmp_path / "prepared", "-o", tmp_path).out

    labelled = surgery().replace(provenance={"relations": "human labels"})
    for name in (f"{part}{n:02d}" for part in ("train", "test") for n in range(1, 26)):
        labelled.save(tmp_path / "prepared" / f"{name}.json")
    assert "250 (paper 1,925)" in printed()
    guessed = surgery().replace(provenance={"relations": "model trained on real labels"})
    guessed.save(tmp_path / "prepared" / "test25.json")
    assert "| Cutting | 250 |" in printed()


def test_other_masks_start_anew(tmp_path):
    surgery().save(tmp_path / "a.json")
    places = []
    for mask in (np.zeros((32, 32)), np.zeros((32, 32)), np.eye(32)):
        write_mask(mask.astype(np.uint8), tmp_path / "masks/a/1.png", CATSG)
        places.append(Request(open_dataset(tmp_path), tmp_path).work)
    assert places[0] == places[1] != places[2]


def test_an_outside_row_says_if_it_looked_ahead_and_must_be_held_out(cli, release, tmp_path):
    def run(trained_on):
        theirs = result(tmp_path / "theirs/test02", surgery(7), {"steps": trained_on}).parent
        options = ("--rows", "majority", "--pred", theirs, "--json")
        return cli("reproduce", "table4", release, "-o", tmp_path, *options)

    row = json.loads(run(("train01",)).out)["rows"][-1]
    assert (row["columns"]["Looks ahead"], row["columns"]["Window"]) == ("yes", "not known")
    assert "trained on 1 of the test surgeries, such as test02" in run(("test02",)).err


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        ("a,0,a b,1,b", "too few surgeries"),
        ("a,0,a b,0,b c,1,c d,1,a", "the surgery a is both inside and outside fold 0"),
    ],
)
def test_folds_that_give_no_held_out_score_are_refused(cli, tmp_path, listed, cause):
    for line in listed.split():
        surgery().save(tmp_path / f"{line[0]}.json")
    (tmp_path / "videos.csv").write_text("\n".join(["video,fold,identity", *listed.split()]))
    assert cause in cli("reproduce", "table4", tmp_path, "-o", tmp_path / "out").err
