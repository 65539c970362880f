import json
import subprocess
import sys

import av
import cv2
import msgspec
import numpy as np
import pytest

import catsg
from catsg.formats.dataset import open_dataset
from catsg.formats.masks import read_mask
from catsg.formats.summary import Settings, read_summary
from catsg.inference.analyzer import Analyzer
from catsg.inference.model_folder import Model
from catsg.pipeline import analysis, result_folder
from catsg.simulator.dataset import simulate
from catsg.video.reading import open_recording
from catsg.video.sample import Sample
from catsg.video.writing import VideoWriter


@pytest.fixture(scope="module")
def surgery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, 1, seed=7, duration_s=8)
    return open_dataset(folder).surgeries[0]


@pytest.fixture(scope="module")
def pictures(surgery):
    return [sample.rgb((288, 512)) for sample in open_recording([surgery.video]).samples()]


def write_video(path, pictures):
    with VideoWriter(path, pictures[0].shape[:2], 5, quality=0) as writer:
        for picture in pictures:
            writer.write(picture)
    return path


def test_a_result_folder_holds_what_the_video_shows(surgery, tmp_path):
    graphs = catsg.analyze(surgery.video, tmp_path, masks=True, overlay=True)
    folder, truth = tmp_path / surgery.name, surgery.graphs()
    records = json.loads((folder / "graphs.json").read_text())
    assert list(map(int, records)) == truth.frames.tolist()
    assert np.abs(graphs.pos[:, 0] - truth.pos[:, 0]).mean() < 0.01
    key = int(truth.frames[20])
    assert (read_mask(folder / "masks" / f"{key}.png") == surgery.masks[key]).mean() > 0.9
    with av.open(folder / "overlay.mp4") as overlay:
        assert sum(1 for _ in overlay.decode(video=0)) == len(truth)
    assert (folder / "steps.csv").read_text("utf-8-sig").startswith("step,start_s,end_s")
    summary = read_summary(folder)
    assert (folder / summary.video.paths[0]).resolve() == surgery.video.resolve()
    assert summary.provenance["relations"] == "model trained on simulation"
    assert summary.undetermined_predicates == ("Activation", "Pushing", "Pulling")
    assert not set(graphs.events_table()["predicate"]) & {"Activation", "Pushing", "Pulling"}


def test_later_frames_do_not_change_an_online_answer(pictures, tmp_path):
    one = catsg.analyze(write_video(tmp_path / "a.mp4", pictures[:30]), online=True)
    other = catsg.analyze(
        write_video(tmp_path / "b.mp4", pictures[:18] + pictures[:12]), online=True
    )
    assert not np.array_equal(one.pos[18:], other.pos[18:], equal_nan=True)
    np.testing.assert_array_equal(one.pos[:18], other.pos[:18])
    np.testing.assert_allclose(one.step_score[:18], other.step_score[:18], atol=1e-5)
    assert one[:18].events_table().equals(other[:18].events_table())


def test_footage_without_an_eye_gets_no_nodes_and_no_step(cli, pictures, tmp_path):
    title = cv2.putText(
        np.full_like(pictures[0], (20, 40, 120)), "Theatre 2", (90, 150), 0, 2, (255,) * 3, 4
    )
    bars = np.repeat(np.eye(4, 3, dtype=np.uint8)[None] * 200, 128, 1).repeat(288, 0)
    video = write_video(tmp_path / "v.mp4", [title, bars, 0 * title, *pictures[:3]])
    outcome = cli("analyze", video, "-o", tmp_path)
    graphs = catsg.load(tmp_path / "v")
    assert (
        graphs.present.any(1).tolist() == (graphs.steps >= 0).tolist() == [False] * 3 + [True] * 3
    )
    assert read_summary(tmp_path / "v").share_without_eye == 0.5
    assert "50" in outcome.err + outcome.out
    assert "not determined" in (tmp_path / "v" / "steps.csv").read_text()


def test_portrait_pictures_and_black_bars_leave_the_eye_where_it_is_shown(pictures):
    def pupil(picture):
        analyzer = Analyzer(Model())
        analyzer.add(Sample.of_array(1, 0.0, np.ascontiguousarray(picture)))
        return analyzer.take()[0].pos[0, 0]

    x, y = pupil(pictures[0])
    assert pupil(np.rot90(pictures[0])) == pytest.approx([y, 1 - x], abs=0.01)
    boxed = np.pad(pictures[0], ((0, 0), (128, 128), (0, 0)))
    assert pupil(boxed) == pytest.approx([(128 + 512 * x) / 768, y], abs=0.01)


def test_stills_without_a_rate_get_nodes_but_no_steps(pictures, tmp_path):
    (tmp_path / "stills").mkdir()
    for key in (10, 9000):
        cv2.imwrite(tmp_path / "stills" / f"case2_{key}.png", pictures[0][..., ::-1])
    graphs = catsg.analyze(tmp_path / "stills", tmp_path / "out")
    assert graphs.frames.tolist() == [10, 9000] and graphs.present[:, 0].all()
    assert graphs.times is None and (graphs.steps == -1).all()


def test_a_failed_run_leaves_the_earlier_result_and_a_good_one_leaves_other_files(
    pictures, tmp_path, monkeypatch
):
    video, folder = write_video(tmp_path / "v.mp4", pictures[:2]), tmp_path / "out" / "v"
    catsg.analyze(video, folder.parent, masks=True)
    (folder / "notes.txt").write_text("mine")

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(result_folder, "write_summary", full_disk)
        catsg.analyze(video, folder.parent)
    assert read_summary(folder).settings.masks and list(folder.parent.iterdir()) == [folder]
    catsg.analyze(video, folder.parent)
    assert not (folder / "masks").exists() and (folder / "notes.txt").read_text() == "mine"


def test_another_recording_of_the_same_name_does_not_overwrite_a_result(pictures, tmp_path):
    catsg.analyze(write_video(tmp_path / "a" / "v.mp4", pictures[:1]), tmp_path)
    with pytest.raises(catsg.CatsgError, match="another recording"):
        catsg.analyze(write_video(tmp_path / "b" / "v.mp4", pictures[:2]), tmp_path)


@pytest.mark.parametrize("content", [None, b"", b"not a video" * 100])
def test_a_bad_file_gets_one_line_and_no_result(cli, tmp_path, content):
    if content is not None:
        (tmp_path / "v.mp4").write_bytes(content)
    outcome = cli("analyze", tmp_path / "v.mp4", "-o", tmp_path / "out")
    assert outcome.status != 0 and "v.mp4" in outcome.err
    assert len(outcome.err.strip().splitlines()) == 1 and not (tmp_path / "out" / "v").exists()


def test_an_unwritable_output_is_named(cli, surgery, tmp_path):
    (tmp_path / "file").touch()
    outcome = cli("analyze", surgery.video, "-o", tmp_path / "file" / "out")
    assert outcome.status != 0 and str(tmp_path / "file") in outcome.err


def test_analysis_needs_no_pytorch(pictures, tmp_path):
    script = "import sys, catsg; catsg.analyze(*sys.argv[1:]); print('torch' in sys.modules)"
    command = [
        sys.executable,
        "-c",
        script,
        write_video(tmp_path / "v.mp4", pictures[:2]),
        tmp_path,
    ]
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == "False"


def test_a_part_that_reads_pixels_is_refused_before_the_video_ends(surgery, tmp_path, monkeypatch):
    model, shares = Model(), []
    model.parts["steps"] = msgspec.structs.replace(model.parts["steps"], units="pixel")
    monkeypatch.setattr(analysis, "_BLOCK", 5)
    with pytest.raises(catsg.CatsgError, match="--frame-size"):
        analysis.analyze_recording([surgery.video], tmp_path, model, Settings(), shares.append)
    assert max(shares) < 0.5
