import os
import sys
import threading

import cv2
import numpy as np
import pytest

from catsg.errors import CatsgError
from catsg.video import feed
from catsg.video.addresses import without_secrets
from catsg.video.decoding import Slot, on_ticks
from catsg.video.feed import Feed
from tests.video.recordings import KINDS, Kind, read_counter, record
from tests.video.streams import never_late, rtsp_camera, serving


@pytest.mark.parametrize("kind", [KINDS["mpeg_ts_late_start"], KINDS["mkv"], Kind("flv")])
def test_a_stream_gives_the_frames_that_its_file_would(kind, tmp_path, monkeypatch):
    never_late(monkeypatch)
    content = record(tmp_path / f"clip.{kind.suffix}", kind, 1.9).read_bytes()
    with serving([content[:3000], 0.3, content[3000:]]) as url:
        samples = [sample for sample, _ in Feed(url, patience_s=0)]
    expected = [int(tick * kind.fps / 5) + 1 for tick in range(10)]
    assert [s.key for s in samples] == [read_counter(s) for s in samples] == expected


@pytest.mark.skipif(sys.platform == "win32", reason="makes a POSIX pipe")
def test_a_named_pipe_ends_when_its_writer_closes_it(tmp_path, monkeypatch):
    never_late(monkeypatch)
    content = record(tmp_path / "clip.ts", seconds=1).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()

    def no_retry(message):
        raise AssertionError(message)

    assert [sample.key for sample, _ in Feed(str(pipe), notify=no_retry)] == [1, 7, 13, 19, 25]


def test_a_stream_that_is_stopped_says_what_was_damaged_so_far(tmp_path, monkeypatch):
    never_late(monkeypatch)
    content = bytearray(record(tmp_path / "clip.ts", seconds=6).read_bytes())
    fifth = len(content) // 188 // 5 * 188
    content[fifth : 2 * fifth] = bytes(fifth)
    with serving([bytes(content)]) as url:
        source = Feed(url, patience_s=0)
        for sample, _ in source:
            if sample.time_s > 4:
                break
    assert "Frames are missing" in source.damage[0]


def test_an_rtsp_camera_is_read(tmp_path, monkeypatch):
    never_late(monkeypatch)
    path = record(tmp_path / "clip.h264", Kind(options={"tune": "zerolatency"}), 1)
    with rtsp_camera(path) as url:
        samples = [sample for sample, _ in Feed(url, patience_s=0)]
    assert [s.key for s in samples] == [read_counter(s) for s in samples] == [1, 7, 13, 19, 25]


def test_after_a_reconnection_keys_and_times_run_on(tmp_path, monkeypatch):
    never_late(monkeypatch)
    first = record(tmp_path / "1.ts", seconds=1).read_bytes()
    second = record(tmp_path / "2.ts", seconds=1, first=500).read_bytes()
    samples = []
    with serving([first], [second]) as url:
        source = Feed(url)
        for sample, _ in source:
            samples.append(sample)
            if read_counter(sample) > 520:
                break
    assert [read_counter(sample) for sample in samples[:5]] == [1, 7, 13, 19, 25]
    assert read_counter(samples[-1]) > 520
    assert (np.diff([[sample.key, sample.time_s] for sample in samples], axis=0) > 0).all()
    assert source.damage[0].startswith("The source was away from 0:01.0")


def test_a_slow_reader_gets_the_newest_sample_and_no_backlog(tmp_path):
    source = Feed(str(record(tmp_path / "clip.mp4", seconds=1)))
    keys = []
    for sample, _ in source:
        keys.append(sample.key)
        with source._turn:
            source._turn.wait_for(lambda: source._over)
    assert keys[-1] == 25
    assert source.dropped == 5 - len(keys) >= 3


def test_a_decoder_that_is_behind_passes_over_whole_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(Feed, "_late_s", lambda self, time_s: 2 if 0.6 < time_s < 2.1 else 0)
    source = Feed(str(record(tmp_path / "clip.mp4", seconds=3)))
    samples = list(source._samples())
    keys = [sample.key for sample in samples]
    assert keys == [read_counter(sample) for sample in samples]
    assert keys[-5:] == [61, 67, 73, 79, 85]
    assert not {31, 37, 43, 49, 55} & set(keys)
    assert source.damage == [f"{15 - len(keys)} samples were dropped to keep up."]


def test_at_a_steady_rate_a_sample_does_not_wait_for_the_next_frame():
    read = []

    def slots():
        for number in range(1, 31):
            read.append(number)
            yield Slot(number, (number - 1) / 29.19, number)

    waited = [(sample, read[-1]) for sample in on_ticks(slots(), eager=True)]
    assert waited == [(number, number) for number in (1, 6, 12, 18, 24, 30)]


def test_a_camera_is_read_as_rgb_until_it_stays_away(monkeypatch):
    pictures = [np.full((4, 4, 3), (255, 0, 0), np.uint8)] * 3

    class Camera:
        def __init__(self, device):
            assert device == 2

        def read(self):
            return (True, pictures.pop()) if pictures else (False, None)

        set = release = staticmethod(lambda *_: None)

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    monkeypatch.setattr(feed, "_RETRY_S", 0)
    samples = [sample for sample, _ in Feed("2", patience_s=0.05)]
    assert samples[0].rgb()[0, 0].tolist() == [0, 0, 255]


def test_a_playlist_from_a_server_is_not_followed(tmp_path):
    clip = record(tmp_path / "clip.ts", seconds=1)
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nfile:{clip}\n#EXT-X-ENDLIST\n"
    with serving([playlist.encode()]) as url, pytest.raises(CatsgError, match="no video"):
        list(Feed(url))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("rtsp://nurse:s3cret@camera:554/one", "rtsp://camera:554"),
        ("rtsp://nurse:s3@cret@camera/one", "rtsp://camera"),
        ("rtsp://nurse:s3/cret@camera/one", "rtsp://..."),
        ("srt://camera:9000?passphrase=s3cret", "srt://camera:9000"),
        ("http://camera/video?password=s3@cret", "http://..."),
        ("rtmp:/camera/live/s3cret", "rtmp://camera"),
        ("nurse:s3cret@camera/one", "camera/one"),
        ("C:/videos/a.mp4", "C:/videos/a.mp4"),
    ],
)
def test_an_address_is_named_without_its_password(source, shown):
    assert without_secrets(source) == shown
