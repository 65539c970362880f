import json
import signal
import subprocess
import sys

import pytest

import catsg
from catsg.formats.summary import read_summary
from tests.video.eyes import surgery
from tests.video.recordings import record
from tests.video.streams import never_late, serving

LIVE_ONLY = ("frame", "delay_s", "dropped")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return record(tmp_path_factory.mktemp("clip") / "clip.ts", seconds=2.4, scene=surgery())


def saved(folder):
    return json.loads((folder / "graphs.json").read_bytes())


def near(value):
    """A network may round differently for one record than for many."""
    if isinstance(value, dict):
        return {key: near(item) for key, item in value.items()}
    if isinstance(value, list):
        return [near(item) for item in value]
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


def test_with_no_frame_dropped_the_graphs_are_those_of_analyze_online(clip, tmp_path, monkeypatch):
    never_late(monkeypatch)
    monkeypatch.setattr("catsg.pipeline.live._BLOCK", 5)
    catsg.analyze(clip, tmp_path, online=True)
    with serving([clip.read_bytes()]) as url:
        lines = list(catsg.live(url, tmp_path / "live", patience_s=0))

    expected = saved(tmp_path / "clip")
    assert saved(next((tmp_path / "live").iterdir())) == near(expected)
    assert [str(line["frame"]) for line in lines] == list(expected)
    for line, whole in zip(lines, expected.values(), strict=True):
        assert line["entities"] and line["step"]
        shared = line.keys() - {*LIVE_ONLY, "technique"}
        assert {key: line[key] for key in shared} == near(
            {key: whole.get(key, []) for key in shared}
        )


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_on_a_silent_pipe_leaves_a_complete_result(clip, tmp_path):
    words = [sys.executable, "-m", "catsg", "live", "-", "-o", tmp_path]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(clip.read_bytes())
        process.stdin.flush()
        first = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        process.stdout.read()
        assert process.wait() == 0
    (folder,) = tmp_path.iterdir()
    assert saved(folder)[str(first["frame"])]["entities"] == first["entities"]
    assert read_summary(folder).records == len(saved(folder))
    assert (folder / "report.html").is_file()


@pytest.mark.parametrize("status", ["200 OK", "401 Unauthorized"])
def test_the_password_is_neither_printed_nor_saved(status, clip, tmp_path, cli, monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    content = clip.read_bytes()[: 188 * 200]
    with serving([f"HTTP/1.0 {status}\r\n\r\n".encode(), content]) as url:
        url = url.replace("tcp://", "http://nurse:s3cret@") + "/one?key=s3cret"
        outcome = cli("live", url, "-o", tmp_path, "--patience", 0)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*"))
    assert (outcome.status, bool(written)) == ((0, True) if status == "200 OK" else (1, False))
    assert "s3cret" not in outcome.out + outcome.err
    assert b"s3cret" not in written


def test_a_result_that_is_there_is_never_replaced(clip, tmp_path):
    (tmp_path / "clip").mkdir()
    lines = catsg.live(clip, tmp_path)
    next(lines)
    lines.close()
    assert list((tmp_path / "clip").iterdir()) == []
    assert read_summary(tmp_path / "clip-2").records == 1
