import socket
import time

import av
import pytest
from starlette.testclient import TestClient

from catsg.formats.edits import read_edits
from catsg.review.server import build_app
from catsg.video.reading import open_recording


@pytest.fixture
def client(case):
    """In this process, with no socket. Its addresses are relative to the one surgery's page."""
    with TestClient(build_app(case.folder.parent), base_url="http://127.0.0.1:8754") as client:
        key = client.get("/").text.partition('<td><a href="')[2].partition("/")[0]
        client.base_url = f"http://127.0.0.1:8754/{key}/"
        yield client


def note(client, text, version=None, **options):
    request = {"action": "note", "frame": 1, "text": text}
    version = version or client.get("state").json()["version"]
    return client.post("edits", json={"version": version, "request": request}, **options)


def test_a_second_tab_cannot_overwrite_the_first(case, client):
    seen = client.get("state").json()["version"]
    assert note(client, "first tab", seen).status_code == 200
    refusal = note(client, "second tab", seen)
    assert refusal.status_code == 409 and "another tab" in refusal.text
    assert [saved.text for saved in read_edits(case.folder).notes] == ["first tab"]


def test_a_tab_that_has_not_seen_the_new_analysis_cannot_edit_it(case, client):
    seen = client.get("state").json()["version"]
    case.analyze(incision=(0, 3))
    assert note(client, "stale", seen).status_code == 409
    assert client.get("state").json()["step"][:4] == [3, 3, 3, 0]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "hospital.example:8754"},
        {"host": "localhost.hospital.example"},
        {"origin": "http://hospital.example"},
        {"origin": "http://127.0.0.1:8000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "video"},
    ],
)
def test_other_hosts_and_origins_are_refused(case, client, headers):
    assert client.get("video", headers=headers).status_code == 403
    assert note(client, "foreign", headers=headers).status_code == 403
    assert not read_edits(case.folder).done


def test_malformed_and_oversized_edits_are_refused(client):
    as_json = {"content-type": "application/json"}
    assert client.post("edits", content="{}").status_code == 415
    assert client.post("edits", content="{", headers=as_json).status_code == 422
    assert client.post("edits", content=" " * 2**21, headers=as_json).status_code == 413
    assert "length <= 5000" in note(client, "x" * 5001).text


def test_nothing_but_the_result_and_its_own_video_is_served(case, client):
    assert client.get("video", headers={"range": "bytes=4-7"}).content == b"ftyp"
    for path in ("summary.json", "..%2Fcase/summary.json", "scenes/1", "stills/1", "../0/video"):
        assert client.get(path).status_code == 404


def test_a_file_that_is_not_the_analyzed_recording_is_not_served(case, client):
    with case.video.open("ab") as video:
        video.write(b"something else")
    assert client.get("video").status_code == 404
    assert "not the recording that was analyzed" in client.get("footage").json()["reason"]


def test_stills_are_served_by_frame_number_and_can_be_approved_without_times(case, client):
    case.analyze_stills()
    assert client.get("stills/6").headers["content-type"] == "image/jpeg"
    assert client.get("stills/7").status_code == 404
    case.edit("confirm", frame=6)
    assert case.edit("approve", steps=True, outlines=True)["status"] == "approved"
    assert list(case.result().confirmed().masks) == [6]


def test_a_full_disk_is_not_shown_as_saved(client, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("catsg.review.desk.write_edits", full)
    assert "No space left" in note(client, "lost").text
    assert client.get("state").json()["notes"] == []


def test_a_video_that_browsers_cannot_play_is_copied_and_the_report_links_the_copy(case):
    case.video = case.video.with_suffix(".avi")
    with av.open(str(case.video), "w") as file:
        stream = file.add_stream("mjpeg", 25, width=256, height=144, pix_fmt="yuvj420p")
        for frame in range(1, 11):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(case.picture(frame), "rgb24")))
    case.analyze()
    with TestClient(build_app(case.folder), base_url="http://localhost") as client:
        key = client.get("/").text.partition('<td><a href="')[2].partition("/")[0]
        while client.get(f"/{key}/footage").json()["state"] == "copying":
            time.sleep(0.05)
        (copy,) = case.folder.glob("playable-*.mp4")
        assert client.get(f"/{key}/video").content == copy.read_bytes()
    assert open_recording([copy]).duration_s == pytest.approx(0.4)
    assert copy.name in (case.folder / "report.html").read_text(encoding="utf-8")


def test_a_port_in_use_and_a_folder_without_results_are_named(case, cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("review", case.folder, "--port", taken.getsockname()[1], "--no-browser")
    assert outcome.status == 1 and "is in use" in outcome.err
    (tmp_path / "empty").mkdir()
    assert "holds no results" in cli("review", tmp_path / "empty", "--no-browser").err
