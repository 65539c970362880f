import csv
import json

import numpy as np
import pytest

import catsg
from catsg.graph.scene_graphs import UNDETERMINED
from tests.pipeline.analyzed import result


@pytest.fixture
def graphs():
    """A knife for 10 s, a pause, and a cystotome for 25 s."""
    graphs = catsg.SceneGraphs.blank(catsg.CATSG, np.arange(1, 2001, 10), np.arange(200) / 5)
    graphs.present[:50, catsg.CATSG.id("object", "Primary Knife")] = True
    graphs.present[75:, catsg.CATSG.id("object", "Cap. Cystotome")] = True
    return graphs


@pytest.fixture
def path(graphs, tmp_path):
    graphs.save(tmp_path / "case.json")
    return tmp_path / "case.json"


def test_recognize_writes_graphs_and_steps_and_may_be_run_again(cli, path, tmp_path):
    for options in ([], ["--online"]):
        outcome = cli("recognize", path, "-o", tmp_path / "out", "--json", *options)
        assert json.loads(outcome.out)[0]["technique"]["name"] is None
        with (tmp_path / "out/case/steps.csv").open(encoding="utf-8-sig") as file:
            steps = [row["step"] for row in csv.DictReader(file)]
        assert (steps[0], steps[-1]) == ("Incision", "Capsulorhexis")
        written = catsg.load(tmp_path / "out/case")
        assert (written.steps == catsg.recognize(path, online=bool(options)).steps).all()


def test_the_python_call_leaves_its_argument_alone(graphs):
    assert (catsg.recognize(graphs).steps != UNDETERMINED).all()
    assert (graphs.steps == UNDETERMINED).all()


def test_records_without_times_need_a_rate(cli, graphs, path, tmp_path):
    graphs.replace(times=None).save(path)
    outcome = cli("recognize", path, "-o", tmp_path / "out")
    assert outcome.status == 1 and "--source-fps" in outcome.err
    assert not (tmp_path / "out/case").exists()
    assert cli("recognize", path, "-o", tmp_path / "out", "--source-fps", 50).status == 0


def test_labels_and_inputs_are_never_overwritten(cli, graphs, path, tmp_path):
    labels = tmp_path / "labels/case/graphs.json"
    graphs.save(labels)
    before = labels.read_bytes()
    assert "input would be overwritten" in cli("recognize", labels, "-o", tmp_path / "labels").err
    assert "other files" in cli("recognize", path, "-o", tmp_path / "labels").err
    assert "same name" in cli("recognize", path, labels, "-o", tmp_path / "out").err
    assert labels.read_bytes() == before


def test_another_vocabulary_is_refused_with_the_difference(graphs):
    other = catsg.Vocabulary(("Hook",), ("Liver",), (), ("Dissection",))
    with pytest.raises(catsg.CatsgError, match=r"only the data has \['Hook', 'Liver'\]"):
        catsg.recognize(catsg.SceneGraphs.blank(other, [1], [0.0]))


def test_explain_prints_the_strongest_influence_first(cli, path):
    outcome = cli("explain", path, "--frame", 1500, "--json")
    assert json.loads(outcome.out)["influences"][0]["name"] == "Cap. Cystotome"
    assert "Capsulorhexis" in cli("explain", path, "--frame", 1500).out


def test_a_persons_own_steps_file_is_not_replaced(cli, path, tmp_path):
    own = tmp_path / "out/case/steps.csv"
    own.parent.mkdir(parents=True)
    own.write_text("step,start_s,end_s\nIncision,0,10\n", "utf-8")
    assert "other files" in cli("recognize", path, "-o", tmp_path / "out").err
    assert own.read_text("utf-8").endswith("Incision,0,10\n")


def test_an_unreviewed_analysis_is_read_and_what_trained_its_segmenter_is_kept(
    cli, graphs, tmp_path
):
    result(tmp_path / "results/case", graphs, {"segmenter": ("case",), "steps": ("other",)})
    outcome = cli("recognize", tmp_path / "results", "-o", tmp_path / "out")
    assert outcome.status == 0, outcome.err
    catsg.recognize(tmp_path / "results/case/graphs.json", tmp_path / "again")
    graphs.steps[:] = 3
    graphs.save(tmp_path / "truth/case.json")
    for predicted in ("out", "again"):
        with pytest.raises(catsg.CatsgError, match=r"trained on case \(segmenter\)"):
            catsg.evaluate("steps", tmp_path / "truth", tmp_path / predicted)
