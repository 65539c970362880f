from pathlib import Path

import pytest

from catsg.errors import CatsgError
from catsg.formats.edits import Edits, write_edits
from catsg.pipeline.jobs import plan_jobs
from catsg.video.reading import fingerprint, open_recording


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name, encoding="utf-8")


def planned(root, *inputs, join=False):
    jobs = plan_jobs([root / name for name in inputs], root / "out", join)
    return {j.folder.name: [p.relative_to(root).as_posix() for p in j.paths] for j in jobs}


def test_inputs_with_one_name_get_folders_of_their_own(tmp_path):
    touch(tmp_path, "in/mon/a.mp4", "in/tue/A.MP4", "in/b.mp4", "in/b.mov", "in/c.mts")
    assert planned(tmp_path, "in", "in/c.mts") == {
        "b-mov": ["in/b.mov"],
        "b-mp4": ["in/b.mp4"],
        "c": ["in/c.mts"],
        "mon-a": ["in/mon/a.mp4"],
        "tue-A": ["in/tue/A.MP4"],
    }


def test_what_is_no_recording_is_left_out_of_a_folder(tmp_path):
    touch(tmp_path, "in/a.mp4", "in/._a.mp4", "in/a.jpg", "in/list.m3u8", "in/.trash/b.mp4")
    touch(tmp_path, "in/done/summary.json", "in/done/graphs.json", "in/done/overlay.mp4")
    touch(tmp_path, "in/redo/outlines.npz", "in/redo/graphs.json", "in/redo/overlay.mp4")
    assert planned(tmp_path, "in") == {"a": ["in/a.mp4"]}


def test_corrections_stay_with_their_video_while_the_summary_is_gone(tmp_path):
    touch(tmp_path, "mon/a.mp4", "tue/mon-a.mp4")
    write_edits(tmp_path / "out/mon-a", Edits(fingerprint=fingerprint([tmp_path / "mon/a.mp4"])))
    assert planned(tmp_path, "mon/a.mp4") == {"mon-a": ["mon/a.mp4"]}
    assert planned(tmp_path, "tue/mon-a.mp4") == {"tue-mon-a": ["tue/mon-a.mp4"]}


def test_a_folder_of_stills_is_one_surgery(tmp_path):
    touch(tmp_path, "case.1/1.png", "case.1/2.png")
    assert planned(tmp_path, "case.1") == {"case.1": ["case.1"]}


def test_joining_keeps_the_order_given_and_sorts_a_folder_by_number(tmp_path):
    touch(tmp_path, "z.mp4", "y.mp4", "in/mon/10.mp4", "in/mon/2.mp4", "in/tue/1.mp4")
    assert planned(tmp_path, "z.mp4", "y.mp4", "in", join=True) == {
        "z": ["z.mp4", "y.mp4"],
        "mon": ["in/mon/2.mp4", "in/mon/10.mp4"],
        "tue": ["in/tue/1.mp4"],
    }


def test_a_folder_without_footage_is_refused(tmp_path):
    touch(tmp_path, "in/notes.txt")
    with pytest.raises(CatsgError, match="no videos"):
        planned(tmp_path, "in")


def test_a_url_is_refused_without_showing_its_password(tmp_path):
    for attempt in (open_recording, lambda paths: plan_jobs(paths, tmp_path)):
        with pytest.raises(CatsgError, match=r"^rtsp://127\.0\.0\.1: only `catsg live`"):
            attempt([Path("rtsp://nurse:s3cret@127.0.0.1/one")])
