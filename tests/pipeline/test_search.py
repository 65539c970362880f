import json

import av
import numpy as np
import pytest

from catsg import CatsgError
from catsg.formats.edits import Step, StepSpan
from catsg.pipeline import library
from catsg.pipeline.search import Query, search
from catsg.video.reading import fingerprint
from catsg.video.writing import VideoWriter
from tests.pipeline.analyzed import result, review, surgery


@pytest.fixture
def results(tmp_path):
    result(tmp_path / "results" / "a", surgery(4), video="../../a.mp4")
    result(tmp_path / "results" / "b", surgery(6))
    return tmp_path / "results"


def spans(folder, surgeon=None, **query):
    return search([folder], Query(**query), surgeon=surgeon)["surgery", "start_s", "end_s"].rows()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"instrument": "primary knife"}, [("a", 1, 6), ("b", 1, 8)]),
        ({"instrument": "Primary Knife", "step": "Idle"}, [("a", 1, 2), ("b", 1, 2)]),
        ({"step": "Incision", "shortest_s": 5}, [("b", 2, 8)]),
        ({"predicate": "Cutting"}, [("a", 3, 4), ("b", 3, 4)]),
        ({"target": "Cornea", "step": "Incision"}, [("a", 3, 4), ("b", 3, 4)]),
        ({"predicate": "Cutting", "target": "Pupil"}, []),
    ],
)
def test_moments_are_found(results, query, expected):
    assert spans(results, **query) == expected


def test_only_what_changed_is_read_again(results, monkeypatch):
    spans(results, step="Incision")
    read, reading = [], library.read_result
    monkeypatch.setattr(library, "read_result", lambda f: read.append(f.name) or reading(f))
    assert (spans(results, step="Incision"), read) == ([("a", 2, 6), ("b", 2, 8)], [])
    review(results / "a", Step(StepSpan("Idle", 1, 20)))
    assert (spans(results, step="Incision"), read) == ([("a", 4, 6), ("b", 2, 8)], ["a"])
    result(results / "b", surgery(7))
    assert (spans(results, step="Incision"), read) == ([("a", 4, 6), ("b", 2, 9)], ["a", "b"])


def test_surgeries_of_one_name_are_told_apart_by_their_folders(results):
    result(results / "june" / "a", surgery(5))
    assert [name for name, _, _ in spans(results, step="Incision")] == ["results/a", "b", "june/a"]


def test_a_damaged_index_changes_nothing(results):
    (results / library.INDEX).write_bytes(b"\x93junk")
    assert len(spans(results, step="Incision")) == 2


def test_a_surgeon_gets_only_their_own_steps(results):
    (results / "cases.csv").write_text("recording,surgeon,steps\na,T1,Incision\nb,T2,\n")
    assert spans(results, surgeon="t1", instrument="Primary Knife") == [("a", 2, 6)]


def test_a_misspelt_name_gets_the_nearest(results):
    with pytest.raises(CatsgError, match="nearest known is 'Cutting'"):
        spans(results, predicate="Cuting")


@pytest.mark.parametrize("name", ["Pupil", "Marker"])
def test_what_never_comes_into_view_is_refused_rather_than_not_found(results, name):
    with pytest.raises(CatsgError, match=f'--predicate "Close to" --target "{name}"'):
        spans(results, instrument=name)


def test_no_match_says_when_the_model_could_not_have_found_one(cli, results):
    outcome = cli("search", results, "--step", "Suturing")
    assert "In 2 of 2 surgeries, the model could not detect Suturing" in outcome.err


def test_clips_show_the_moment_and_a_missing_or_replaced_video_is_named(cli, results, tmp_path):
    with VideoWriter(tmp_path / "a.mp4", (32, 32), 5) as video:
        for frame in range(40):
            video.write(np.full((32, 32, 3), 6 * frame, np.uint8))
    result(results / "a", surgery(4), video="../../a.mp4", fingerprint=fingerprint([video.path]))
    # Where c's recording was, there is now a's.
    result(results / "c", surgery(4), video="../../a.mp4")
    words = "--predicate", "Cutting", "--clips", tmp_path / "clips", "--margin", 1, "--json"
    outcome = cli("search", results, *words)
    first, second, third = json.loads(outcome.out)
    with av.open(first["clip"]) as clip:
        greys = [frame.to_ndarray(format="rgb24").mean() for frame in clip.decode()]
    assert greys == pytest.approx([6 * frame for frame in range(10, 25)], abs=4)
    assert second["clip"] is third["clip"] is None and "No clips of b, c" in outcome.err
