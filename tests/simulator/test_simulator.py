import json

import numpy as np
import polars as pl
import pytest

from catsg.formats.dataset import open_dataset
from catsg.formats.masks import graphs_from_masks
from catsg.graph.cataract import CATSG
from catsg.graph.eye import against_eye
from catsg.graph.scene_graphs import SceneGraphs
from catsg.simulator.drawing import Microscope
from catsg.simulator.noise import as_segmented
from catsg.simulator.surgery import film, simulate_graphs
from catsg.simulator.world import World
from catsg.video.reading import open_recording

# Per record, from the paper's Table 1 and its 164,162 records.
RELEASE_RATES = np.array([1677724, 13380, 44552, 3874, 11895, 1925, 34016, 23886]) / 164162


@pytest.fixture(scope="module")
def surgeries():
    return [simulate_graphs(seed) for seed in range(6)]


def close_to(graphs):
    rows = graphs.relations[graphs.relations["predicate"] == 0]
    return set(rows[["record", "subject", "object"]].tolist())


def test_relations_come_at_about_the_rates_of_the_release(surgeries):
    graphs = SceneGraphs.concatenate(surgeries)
    rates = np.bincount(graphs.relations["predicate"]) / len(graphs)
    assert rates == pytest.approx(RELEASE_RATES, rel=0.4)


def test_every_triplet_occurs_in_the_release(surgeries, real_data):
    def merged(name):
        name = "Tissue Forceps (merged)" if name == "Bonn Forceps" else name
        return "Cannula (merged)" if name.endswith("Cannula") else name

    observed = {
        (subject, predicate, target)
        for subject, target, seen in pl.read_csv(real_data / "catsg/observed_pairs.csv").rows()
        for predicate in seen.split("|")
    }
    events = pl.concat([graphs.events_table() for graphs in surgeries])
    ours = {(merged(s), p, merged(o)) for s, p, o in events[:, :3].rows()}
    assert ours <= observed


def test_a_seed_gives_one_surgery_and_both_techniques_occur(surgeries):
    assert simulate_graphs(1).relations.tobytes() == surgeries[1].relations.tobytes()
    assert len({len(graphs) for graphs in surgeries}) == len(surgeries)
    assert {graphs.techniques.max() for graphs in surgeries} == {0, 1}


def test_a_short_surgery_keeps_every_main_step_and_predicate():
    graphs = simulate_graphs(0, 80)
    assert len(graphs) == 400
    assert set(graphs.relations["predicate"]) == set(range(8))
    steps = (
        graphs.steps_table().filter(pl.col("step") != "Idle")["step"].unique(maintain_order=True)
    )
    assert steps.to_list() == [
        "Incision", "Viscodilatation", "Capsulorhexis", "Hydrodissection", "Nucleus Breaking",
        "Phacoemulsification", "Irrigation/Aspiration", "Implantation", "Positioning",
        "OVD Aspiration", "Wound Hydratation",
    ]  # fmt: skip


@pytest.mark.parametrize(("predicate", "sign"), [("Inserting", 1), ("Retracting", -1)])
def test_a_label_is_what_the_tip_does(surgeries, predicate, sign):
    graphs = surgeries[0]
    rows = graphs.semantic[graphs.semantic["predicate"] == CATSG.id("predicate", predicate)]
    now, before = (rows["record"], rows["subject"]), (rows["record"] - 1, rows["subject"])
    tip, centroid = against_eye(graphs.tip, graphs), against_eye(graphs.pos, graphs)
    forwards = ((tip[now] - tip[before]) * (tip[now] - centroid[now])).sum(1)
    assert (sign * forwards > 0).mean() > 0.9


def test_video_masks_and_graphs_agree(cli, tmp_path):
    options = ["-n", 1, "--duration", 6, "--width", 256, "--height", 144, "--fps", 29.19]
    assert cli("simulate", "-o", tmp_path, *options).status == 0
    (surgery,) = open_dataset(tmp_path).surgeries
    graphs, samples = surgery.graphs(), list(open_recording([surgery.video]).samples())
    assert [sample.key for sample in samples] == graphs.frames.tolist() == list(surgery.masks)
    grounded = graphs_from_masks(surgery.masks, CATSG)
    np.testing.assert_allclose(grounded.pos, graphs.pos, atol=1e-4)
    assert close_to(grounded) == close_to(graphs)
    assert set(graphs.provenance.values()) == {"simulator"}
    sleeve = np.concatenate([s.rgb()[surgery.masks[s.key] == 13] for s in samples]).astype(int)
    assert (sleeve[:, 2] > sleeve[:, 0]).mean() > 0.9, "the handpiece is blue, and the eye red"


def test_computed_graphs_match_those_read_off_masks(tmp_path):
    drawn, computed = (
        film(World(3, 30), tmp_path / "v.mp4", size=(216, 384)),
        simulate_graphs(3, 30),
    )
    assert (drawn.present != computed.present).sum() < 0.01 * drawn.present.sum()
    for name, tolerance in (("tip", 0.01), ("pos", 0.01), ("box", 0.02), ("limbus", 0.005)):
        assert np.nanmean(abs(getattr(drawn, name) - getattr(computed, name))) < tolerance
    assert np.nanmedian(abs(computed.size / drawn.size - 1)) < 0.1
    assert len(close_to(drawn) & close_to(computed)) > 0.9 * len(
        close_to(drawn) | close_to(computed)
    )


def test_the_picture_does_not_depend_on_the_labels():
    labelled, blank, times = World(2, 20), World(2, 20), np.arange(20.0)
    for visit in blank.script.visits:
        visit.labels.clear()
    blank.script.steps.clear()
    views = [Microscope(world, times, (72, 128)) for world in (labelled, blank)]
    assert all((views[0].picture(n) == views[1].picture(n)).all() for n in range(20))


def test_noise_leaves_its_source_alone_and_labels_only_what_it_shows(surgeries):
    before = surgeries[0].tip.copy()
    noisy = as_segmented(surgeries[0], np.random.default_rng(0))
    np.testing.assert_array_equal(before, surgeries[0].tip)
    assert noisy.present[noisy.relations["record"], noisy.relations["subject"]].all()
    assert noisy.present[:, 19:].any() and np.diff(noisy.times).max() > 1
    assert np.isnan(noisy.limbus).any()


def test_a_split_holds_whole_surgeries(cli, tmp_path):
    cli(
        "simulate",
        "-o",
        tmp_path,
        "-n",
        5,
        "--seed",
        2,
        "--duration",
        2,
        "--graphs-only",
        "--split",
    )
    assert json.loads((tmp_path / "splits.json").read_text()) == {
        "train": ["simulated2000", "simulated2001", "simulated2002"],
        "val": ["simulated2003"],
        "test": ["simulated2004"],
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--duration", "nan"], "duration"),
        (["-n", 0], "number of surgeries"),
        (["--width", 333], "even"),
        (["--fps", 1], "rate"),
        ([], "not empty"),
    ],
)
def test_bad_requests_are_refused(cli, tmp_path, options, cause):
    (tmp_path / "mine.txt").write_text("kept")
    outcome = cli("simulate", "-o", tmp_path, *options)
    assert outcome.status == 1 and cause in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
