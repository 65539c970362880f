import json

import networkx as nx
import numpy as np
import polars as pl
import pytest

from catsg import SceneGraphs, Vocabulary
from catsg.formats.dataset import open_dataset
from catsg.graph.scene_graphs import relation_rows
from catsg.simulator.dataset import simulate


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, 3, duration_s=4, size=(72, 128), split=True)
    return folder


def total(data, count):
    return sum(count(surgery.graphs()) for surgery in open_dataset(data).surgeries)


def test_json_gives_the_same_data_set_again(cli, data, tmp_path):
    assert cli("data", "convert", data, "-o", tmp_path, "--footage").status == 0
    pairs = zip(open_dataset(data).surgeries, open_dataset(tmp_path).surgeries, strict=True)
    for before, after in pairs:
        assert (after.name, after.split) == (before.name, before.split)
        assert after.path.read_bytes() == before.path.read_bytes()
        assert after.video.read_bytes() == before.video.read_bytes()
        assert np.array_equal(after.masks[9], before.masks[9])


@pytest.mark.parametrize(("to", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_tables_have_a_row_per_record_node_and_relation(cli, data, tmp_path, to, read):
    assert cli("data", "convert", data, "--to", to, "-o", tmp_path).status == 0
    records, nodes, relations = (
        read(tmp_path / f"{n}.{to}") for n in ("records", "nodes", "relations")
    )
    assert len(records) == total(data, len)
    assert len(nodes) == total(data, lambda graphs: graphs.present.sum())
    assert len(relations) == total(data, lambda graphs: len(graphs.relations))
    first = json.loads((data / "simulated0000.json").read_text())["1"]
    row = nodes.row(0, named=True)
    assert (row["object"], row["tip_x"]) == (first["entities"][0], None)
    assert [row["x"], row["y"]] == pytest.approx(first["pos"][0])
    assert read(tmp_path / f"surgeries.{to}")["split"].to_list() == ["train", "val", "test"]


def test_coco_holds_the_masks_and_the_relations(cli, data, tmp_path):
    assert cli("data", "convert", data, "--to", "coco", "-o", tmp_path).status == 0
    before, after = open_dataset(data).surgeries[0], open_dataset(tmp_path).surgeries[0]
    assert (after.masks[9] == before.masks[9]).mean() > 0.999
    coco = json.loads(after.path.read_text())
    node = {one["id"]: one["category_id"] - 1 for one in coco["annotations"]}
    triplets = [
        (node[r["subject_id"]], r["predicate_id"] - 1, node[r["object_id"]])
        for r in coco["relations"]
    ]
    assert triplets == [row[1:4] for row in before.graphs().relations.tolist()]


def test_graphml_keeps_odd_names_and_loose_ends(cli, tmp_path):
    odd = Vocabulary(
        instruments=('<a&"b">',), anatomy=("Ödem",), predicates=("cuts",), steps=("s",)
    )
    graphs = SceneGraphs.blank(odd, [4], [0.5]).replace(relations=relation_rows([0], 1, 1, 0, 0.25))
    graphs.present[0, 1] = True
    graphs.save(tmp_path / "in/one.json")
    assert cli("data", "convert", tmp_path / "in", "--to", "graphml", "-o", tmp_path).status == 0
    graph = nx.read_graphml(tmp_path / "one.graphml")
    assert graph.edges['4:<a&"b">', "4:Ödem"] == {"frame": 4, "predicate": "cuts", "score": 0.25}
    assert graph.nodes["4:Ödem"] == {"frame": 4, "object": "Ödem", "time_s": 0.5}
    assert list(graphs.to_networkx(4).edges) == [('<a&"b">', "Ödem", "cuts")]
    outcome = cli("data", "convert", tmp_path / "in", "--to", "coco", "-o", tmp_path / "coco")
    assert "--frame-size" in outcome.err


def test_no_existing_file_is_replaced(cli, data):
    before = {path: path.stat().st_mtime_ns for path in data.iterdir()}
    outcome = cli("data", "convert", data, "--to", "coco", "-o", data)
    assert (outcome.status, "exists already" in outcome.err) == (1, True)
    assert {path: path.stat().st_mtime_ns for path in data.iterdir()} == before
