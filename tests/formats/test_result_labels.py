import numpy as np
import pytest

import catsg
from catsg import CatsgError
from catsg.formats.dataset import open_dataset
from catsg.formats.edits import Approve, Edits, Step, StepSpan, write_edits
from catsg.formats.pairing import check_pairing
from catsg.formats.summary import read_summary
from catsg.simulator.dataset import simulate

SUTURING = 16


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Two results; in `one`, a person has approved the steps and nothing else."""
    folder = tmp_path_factory.mktemp("results")
    simulate(folder / "data", 2, duration_s=1, size=(72, 128))
    for video, name in zip(sorted((folder / "data/videos").iterdir()), ("one", "two"), strict=True):
        catsg.analyze(video.rename(folder / f"{name}.mp4"), folder / "out")
    span = StepSpan("Suturing", 1, 99)
    fingerprint = read_summary(folder / "out/one").video.fingerprint
    edits = Edits(fingerprint=fingerprint, done=(Step(span), Approve(steps=(span,))))
    write_edits(folder / "out/one", edits)
    return folder / "out"


def test_only_what_a_person_approved_is_a_label(results):
    (surgery,) = open_dataset(results).surgeries
    check_pairing(surgery)
    assert (surgery.name, surgery.video.name, len(surgery.masks)) == ("one", "one.mp4", 0)
    assert (surgery.graphs().steps == SUTURING).all()
    assert surgery.graphs().provenance["steps"] == "human labels"
    assert "relations" not in surgery.graphs().provenance
    with pytest.raises(CatsgError, match="catsg review"):
        open_dataset(results / "two")


def test_load_applies_corrections_and_the_models_output_stays_available(results):
    assert (catsg.load(results / "one").steps == SUTURING).all()
    one, two = open_dataset(results, results="model").surgeries
    assert not (one.graphs().steps == SUTURING).all()
    assert (two.masks[1].shape, two.masks[1].dtype) == ((72, 128), np.uint8)


def test_a_converted_result_is_still_the_same_surgery(cli, results, tmp_path):
    assert cli("data", "convert", results, "--confirmed", "-o", tmp_path).status == 0
    (before,), (after,) = (open_dataset(path).surgeries for path in (results, tmp_path))
    assert after.identity == before.identity != "one"
