import json

import numpy as np

from catsg.graph.scene_graphs import relation_rows
from tests.pipeline.analyzed import CORNEA, CUTTING, KNIFE, surgery


def findings(outcome):
    return [(f["kind"], f["frame"], f["last_frame"]) for f in json.loads(outcome.out)["findings"]]


def test_clean_data_has_no_finding(cli, tmp_path):
    surgery().save(tmp_path / "a.json")
    outcome = cli("data", "check", tmp_path, "--strict")
    assert (outcome.status, outcome.out) == (0, "0 findings.\n")


def test_each_fault_is_listed_with_its_frames(cli, tmp_path):
    graphs = surgery()
    faults = [
        relation_rows([0, 1], KNIFE, CUTTING, CORNEA),
        relation_rows([8], CORNEA, CUTTING, KNIFE),
        relation_rows([16], KNIFE, CUTTING, CORNEA),
    ]
    graphs = graphs.replace(relations=np.concatenate([graphs.relations, *faults]))
    graphs.present[22, KNIFE], graphs.techniques[25:27] = False, 0
    graphs[np.r_[:34, 37:40]].save(tmp_path / "a.json")
    assert findings(cli("data", "check", tmp_path, "--json")) == [
        ("missing end", 1, 2),
        ("pair not allowed", 9, 9),
        ("duplicate", 17, 17),
        ("flicker", 23, 23),
        ("technique outside its step", 26, 27),
        ("gap", 34, 38),
    ]
    assert [cli("data", "check", tmp_path, *more).status for more in ([], ["--strict"])] == [0, 1]


def test_leaks_absent_classes_and_unreadable_files_all_show_in_one_run(cli, tmp_path):
    for name, graphs in zip("abc", (surgery(4), surgery(4), surgery(5)[:8]), strict=True):
        graphs.save(tmp_path / f"{name}.json")
    (tmp_path / "d.json").write_text('{"1": {"entities": ["Pupill"]}}')
    (tmp_path / "splits.json").write_text('{"train": ["a", "c"], "val": ["c"], "test": ["b"]}')
    outcome = cli("data", "check", tmp_path)
    assert outcome.status == 1
    for detail in (
        "b (test) has the very labels of a (train)",
        "c (val) is c (train)",
        "val has no Cutting",
        "val has no Incision",
        "d.json",
    ):
        assert detail in outcome.out
