import json

import numpy as np

from catsg.formats.dataset import open_dataset
from catsg.pipeline.statistics import statistics
from tests.pipeline.analyzed import surgery


def test_counts_of_the_whole_of_each_split_and_of_each_step(cli, tmp_path):
    surgery(4).save(tmp_path / "a.json")
    twice = surgery(6)
    twice.replace(relations=np.repeat(twice.relations, 2)).save(tmp_path / "b.json")
    (tmp_path / "splits.json").write_text('{"train": ["a"], "test": ["b"]}')
    found = json.loads(cli("data", "stats", tmp_path, "--json").out)
    assert (found["videos"], found["frames"], found["mean_duration_s"]) == (2, 90, 9)
    assert (found["relations"]["Cutting"], found["relations"]["Close to"]) == (15, 0)
    assert found["by_split"]["test"]["objects"]["Primary Knife"] == 35
    idle, incision = found["by_step"].values()
    assert (idle["segments"], incision["duration_s"], incision["relations"]["Cutting"]) == (
        4,
        10,
        15,
    )
    assert "Primary Knife" in cli("data", "stats", tmp_path, "-o", tmp_path / "plots").out
    assert len(list((tmp_path / "plots").glob("*.png"))) == 3


def test_counts_of_4d_or_are_the_published_ones(real_data):
    found = statistics(open_dataset(real_data / "4d-or"))
    assert (found.videos, found.frames, found.annotated_relations) == (2, 1332, 20756)
