"""The real files against the counts in their README."""

import json
from itertools import pairwise

import numpy as np
import pytest

from catsg import CATSG
from catsg.formats.dataset import open_dataset, training_split
from catsg.formats.label_tables import read_labels
from catsg.graph.grounding import ground
from catsg.graph.vocabulary import CLOSE_TO


def test_cadis_has_its_frames_split_and_classes(real_data):
    dataset = open_dataset(real_data / "cadis")
    train, (val,) = training_split(dataset)
    assert (len(dataset.surgeries), sum(len(s.masks) for s in train)) == (21, 693)
    assert (val.name, val.identity, len(val.masks)) == ("Video24", "train24", 142)
    assert dataset.surgeries[-1].identity != "train25"
    assert all(s.masks.keys() == s.stills.keys() for s in dataset.surgeries)
    assert CATSG.id("object", "Marker") in val.masks[min(val.masks)]


def slow_close_to(mask):
    rows, pairs = mask.tolist(), set()
    for row, below in zip(rows, [*rows[1:], rows[-1]], strict=True):
        pairs.update(pairwise(row), zip(row, below, strict=True))
    large = {n for n in range(29) if (mask == n).sum() >= 104}
    return {(min(a, b), max(a, b)) for a, b in pairs if a != b and {a, b} <= large}


def test_close_to_on_real_masks_equals_a_walk_over_every_pixel(real_data):
    for surgery in open_dataset(real_data / "cadis").surgeries:
        for frame in list(surgery.masks)[::20]:
            mask = surgery.masks[frame]
            assert set(map(tuple, ground(mask, CATSG).contacts.tolist())) == slow_close_to(mask)


def test_cataracts_has_its_frames_folds_and_techniques(real_data):
    surgeries = open_dataset(real_data / "cataracts").surgeries
    assert sum(len(read_labels(s.path, CATSG).start) for s in surgeries) == 473_294
    assert np.bincount([s.fold for s in surgeries]).tolist() == [6] * 4
    graphs = {s.name: s.graphs() for s in surgeries}
    assert sum("technique" in one.provenance for one in graphs.values()) == 21
    assert [name for name, one in graphs.items() if 9 in one.steps] == ["train19"]
    first = graphs["train01"]
    assert first.frames[:5].tolist() == [1, 6, 12, 18, 24]
    assert np.array_equal(first.techniques == 0, first.steps == 7)
    assert "relations" not in first.provenance


def test_cholect50_has_its_frames_and_triplets(real_data):
    surgeries = open_dataset(real_data / "cholect50").surgeries
    graphs = [surgery.graphs() for surgery in surgeries]
    assert (len(graphs), sum(map(len, graphs))) == (15, 28_022)
    files = (json.loads(surgery.path.read_bytes())["annotations"] for surgery in surgeries)
    only_present = sum(row[0] >= 94 for file in files for rows in file.values() for row in rows)
    assert sum(len(one.relations) for one in graphs) + only_present == 40_001
    assert graphs[0].events_table().row(0)[:5] == ("grasper", "grasp", "gallbladder", 0, 5)


def test_4d_or_has_its_graphs_relations_and_inclusive_phases(real_data):
    take4, take8 = (s.graphs() for s in open_dataset(real_data / "4d-or").surgeries)
    assert len(take4) + len(take8) == 1332
    assert len(take4.relations) + len(take8.relations) == 20_756
    assert take4.steps_table().rows()[:2] == [("sterile", 0, 46), ("roll_in", 46, 135)]
    assert take4.to_networkx(300).has_edge("Patient", "operating_table", "LyingOn")


def test_cataract1k_has_its_phases_polygons_and_pictures(real_data):
    surgeries = open_dataset(real_data / "cataract1k").surgeries
    phased = [surgery.graphs() for surgery in surgeries if not surgery.masks]
    frames = [frame for s in surgeries if s.masks for frame in s.masks.sources.values()]
    assert (len(phased), len(frames)) == (56, 2256)
    assert sum(len(frame.shapes) for frame in frames) == 7616
    assert sum(len(surgery.stills) for surgery in surgeries) == 5
    assert phased[0].steps_table().rows()[:2] == [("Idle", 0, 13.4), ("Incision", 13.4, 17)]
    assert all(one.steps.min() == 0 for one in phased)


def test_cataract1ks_cornea_is_iris_and_pupil_in_catsgs_terms(real_data):
    dataset = open_dataset(real_data / "cataract1k", class_map="cataract-1k")
    graphs = min(dataset.surgeries, key=lambda surgery: len(surgery.masks)).graphs()
    assert dataset.vocabulary is CATSG
    assert graphs.present[:, :7].any(0).nonzero()[0].tolist() == [0, 4]
    assert np.median(graphs.pupil[:, 2] / graphs.limbus[:, 2]) == pytest.approx(0.65, abs=0.25)
    assert (graphs.relations["predicate"] == CLOSE_TO).all()
