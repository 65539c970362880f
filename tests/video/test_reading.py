import struct
import sys
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from catsg.errors import CatsgError
from catsg.video.reading import Video, fingerprint, open_recording
from tests.video.recordings import COLOUR, KINDS, X264, Kind, read_counter, record


def on_show(times, seconds):
    """Number and time of the frame at each tick, in exact arithmetic."""
    ticks = [Fraction(k, 5) for k in range(int(seconds * 5))]
    numbers = sorted({sum(time <= tick for time in times) for tick in ticks})
    return [(number, float(times[number - 1])) for number in numbers]


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_recording_gives_the_frame_on_show_at_every_tick(name, tmp_path):
    kind, seconds = KINDS[name], 0.4 if name == "4k" else 2
    recording = open_recording([record(tmp_path / f"clip.{kind.suffix}", kind, seconds)])
    samples = [sample for sample in recording.samples() if sample.time_s <= seconds - 0.199]

    numbers, times = zip(*on_show(kind.times(seconds), seconds), strict=True)
    assert [read_counter(sample, kind.inside) for sample in samples] == list(numbers)
    assert [sample.key for sample in samples] == list(numbers)
    assert [sample.time_s for sample in samples] == pytest.approx(times, abs=1e-3)
    assert (recording.width, recording.height) == (
        kind.size[0] * (kind.pixel_aspect or 1),
        kind.size[1],
    )
    assert samples[-1].rgb((36, 64), kind.inside)[24, 40].tolist() == pytest.approx(COLOUR, abs=4)
    assert recording.duration_s == pytest.approx(seconds, abs=0.3)
    assert recording.damage == []


@pytest.mark.parametrize("name", ["plain", "mpeg_2", "mov_prores"])
def test_passing_over_frames_changes_no_pixel_of_a_sample(name, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (45, 80, 3), np.uint8)
    path = tmp_path / f"clip.{KINDS[name].suffix}"
    record(path, KINDS[name], 2, lambda time_s: np.roll(noise, int(time_s * 30), 1))
    video = Video([path])

    samples = list(video.samples())
    decoded = [slot for slot in video.slots(ticks_only=True) if slot.sample]
    assert len(samples) == 10 <= len(decoded) < 45
    for sample, plain in zip(samples, video.frames(s.key for s in samples), strict=True):
        assert np.array_equal(sample.rgb(), plain.rgb())


@pytest.mark.parametrize(
    "kind",
    [
        KINDS["plain"],
        Kind(options=X264 | {"x264-params": "open-gop=1"}),
        *(KINDS[name] for name in ("mpeg_2", "avi_h264", "avi_mjpeg", "wmv", "variable_rate_mkv")),
    ],
)
def test_frames_far_apart_are_found_by_their_numbers(kind, tmp_path):
    kind = replace(kind, size=(160, 96))
    recording = open_recording([record(tmp_path / f"clip.{kind.suffix}", kind, 18)])
    keys = [2, 104, 105, 106, 239, 240]
    samples = list(recording.frames([*keys[::-1], 9999]))
    assert [s.key for s in samples] == [read_counter(s) for s in samples] == keys
    assert recording.damage == []


def test_a_line_one_pixel_wide_survives_scaling_wherever_it_lies(tmp_path):
    def scene(time_s):
        rgb = np.zeros((1080, 1920, 3), np.uint8)
        rgb[:, 1200::101] = 255
        return rgb

    path = record(tmp_path / "lines.mp4", Kind(fps=5, size=(1920, 1080)), 0.2, scene)
    row = next(open_recording([path]).samples()).rgb((288, 512))[200, :, 1].astype(int)
    for column in range(1200, 1900, 101):
        at = round(column / 3.75)
        assert row[at - 2 : at + 3].sum() == pytest.approx(255 / 3.75, rel=0.15)


@pytest.mark.parametrize("name", ["plain", "rotated_90", "rotated_270_mirrored"])
def test_a_crop_refers_to_the_picture_as_shown(name, tmp_path):
    rgb = np.zeros((180, 320, 3), np.uint8)
    rgb[90:162, 32:160] = 200
    path = record(tmp_path / "clip.mp4", KINDS[name], 0.1, lambda _: rgb)
    sample = next(open_recording([path]).samples())
    assert sample.rgb((8, 8), (0.1, 0.5, 0.5, 0.9)).min() > 190
    assert sample.rgb(crop=(0.5, 0.5, 1, 1)).shape == (90, 160, 3)


@pytest.mark.parametrize("name", ["cataracts_rate", "mpeg_ts_late_start"])
def test_joined_parts_are_sampled_as_the_unsplit_recording(name, tmp_path):
    kind = KINDS[name]
    count = len(kind.times(0.7))
    first = record(tmp_path / f"1.{kind.suffix}", kind, 0.7)
    second = record(tmp_path / f"2.{kind.suffix}", kind, 1.2, first=count + 1)
    samples = list(open_recording([first, second]).samples())
    expected = [number for number, _ in on_show(kind.times(2), 2)]
    assert [s.key for s in samples] == [read_counter(s) for s in samples] == expected


def test_a_clock_that_starts_again_inside_a_transport_stream_runs_on(tmp_path):
    kind = Kind("ts", start_s=500)
    first = record(tmp_path / "1.ts", kind, 1).read_bytes()
    second = record(tmp_path / "2.ts", replace(kind, start_s=1), 1, first=31).read_bytes()
    (tmp_path / "both.ts").write_bytes(first + second)
    samples = list(open_recording([tmp_path / "both.ts"]).samples())
    assert [read_counter(sample) for sample in samples] == list(range(1, 61, 6))


@pytest.mark.parametrize("name", ["http:clip.mp4", "-a %d 'ö' 眼[1].mp4", "no suffix"])
def test_any_file_name_is_a_file_name(name, tmp_path, monkeypatch):
    if ":" in name and sys.platform == "win32":
        pytest.skip("Windows has no such names")
    monkeypatch.chdir(tmp_path)
    path = record(tmp_path / "clip.mp4", seconds=0.3).rename(name)
    assert [sample.key for sample in open_recording([path]).samples()] == [1, 7]


def busy_scene(time_s):
    return np.random.default_rng(int(time_s * 60)).integers(0, 255, (24, 40, 3), np.uint8)


DAMAGED = ["plain", "mkv", "avi_mjpeg", "avi_h264", "mpeg_ts_late_start", "wmv", "mpeg_2"]


@pytest.fixture(scope="module", params=DAMAGED)
def whole(request, tmp_path_factory):
    kind = KINDS[request.param]
    path = tmp_path_factory.mktemp("whole") / f"clip.{kind.suffix}"
    options = {"movflags": "+faststart"} if kind.suffix == "mp4" else None
    record(path, kind, 4, busy_scene, options=options)
    return path, [number for number, _ in on_show(kind.times(4), 4)]


def test_a_truncated_file_gives_its_start_and_says_so(whole, tmp_path):
    path, numbers = whole
    content = path.read_bytes()
    (tmp_path / path.name).write_bytes(content[: len(content) * 6 // 10 | 1])
    recording = open_recording([tmp_path / path.name])
    samples = list(recording.samples())
    assert [read_counter(sample) for sample in samples[:9]] == numbers[:9]
    assert len(samples) < 15
    assert any("0:02." in sentence for sentence in recording.damage)


def test_after_a_corrupt_stretch_the_frames_are_on_time_again(whole, tmp_path):
    path, numbers = whole
    content = bytearray(path.read_bytes())
    start, end = len(content) * 30 // 100, len(content) * 38 // 100
    content[start:end] = bytes(end - start)
    (tmp_path / path.name).write_bytes(content)
    recording = open_recording([tmp_path / path.name])
    samples = [sample for sample in recording.samples() if sample.time_s < 3.9]
    ends = samples[:4] + samples[-7:]
    assert [read_counter(sample) for sample in ends] == numbers[:4] + numbers[-7:]
    assert [sample.key for sample in ends] == numbers[:4] + numbers[-7:]
    assert "missing or cannot be decoded from 0:01." in recording.damage[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"Dear colleague,\n" * 200, "not a video"),
        (b"ffconcat version 1.0\nfile real.ts\n", "playlists are not followed"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n", "playlists"),
    ],
)
@pytest.mark.parametrize("name", ["input.mp4", "input.m3u8"])
def test_what_is_no_video_is_refused_by_name(content, cause, name, tmp_path):
    record(tmp_path / "real.ts", seconds=0.2)
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(CatsgError, match=f"{name}: .*{cause}"):
        open_recording([tmp_path / name])


def test_a_stream_that_begins_between_key_frames_starts_at_the_next(tmp_path):
    content = record(tmp_path / "clip.ts", seconds=2, scene=busy_scene).read_bytes()
    (tmp_path / "clip.ts").write_bytes(content[len(content) // 188 // 20 * 188 :])
    recording = open_recording([tmp_path / "clip.ts"])
    assert [(s.key, read_counter(s)) for s in recording.samples()][:2] == [(1, 16), (7, 22)]
    assert recording.damage[0].startswith("Its first 0.")


def test_colour_tags_that_are_nonsense_are_ignored(tmp_path):
    kind = Kind(options=X264 | {"x264-params": "transfer=log100:colormatrix=YCgCo"})
    sample = next(open_recording([record(tmp_path / "clip.mp4", kind, 0.1)]).samples())
    assert sample.rgb()[90, 160].tolist() == pytest.approx(COLOUR, abs=4)


def test_an_mp4_that_lost_its_index_is_explained(tmp_path):
    path = record(tmp_path / "clip.mp4")
    path.write_bytes(path.read_bytes().partition(b"moov")[0])
    with pytest.raises(CatsgError, match="no readable index"):
        open_recording([path])


def test_a_tiny_file_that_claims_days_is_refused(tmp_path):
    path = record(tmp_path / "clip.mkv", Kind("mkv", fps=1, lengths=(100_000,)), 300_000)
    with pytest.raises(CatsgError, match="limit of 12 hours"):
        open_recording([path])


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_tiny_file_that_claims_huge_pictures_is_refused(side, tmp_path):
    path = record(tmp_path / "clip.wmv", KINDS["wmv"], 0.1)
    claim = path.read_bytes().replace(struct.pack("<II", 320, 180), struct.pack("<II", side, side))
    path.write_bytes(claim)
    with pytest.raises(CatsgError, match="limit of 8192 pixels"):
        open_recording([path])


def test_the_fingerprint_follows_the_content_and_not_the_name(tmp_path):
    path = record(tmp_path / "clip.mp4", seconds=0.4)
    before = fingerprint([path])
    assert fingerprint([path.rename(tmp_path / "moved.mp4")]) == before
    assert fingerprint([record(path, seconds=0.4, first=2)]) != before


def test_stills_are_numbered_by_their_last_digits_and_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 60)).save(tmp_path / "Video2_frame100.JPG", exif=exif)
    Image.fromarray(np.full((40, 60), 0x8000, np.uint16)).save(tmp_path / "Video2_frame26.png")
    (tmp_path / "Video2_frame50.png").write_bytes(b"\x89PNG")
    (tmp_path / "._Video2_frame26.png").write_bytes(b"left by macOS")

    recording = open_recording([tmp_path], source_fps=25)
    samples = list(recording.samples())
    assert [(s.key, s.time_s, s.width) for s in samples] == [(26, 1.0, 60), (100, 3.96, 60)]
    assert samples[0].rgb((4, 6)).mean() == 128
    assert recording.damage == ["Video2_frame50.png cannot be decoded."]
    assert next(open_recording([tmp_path]).samples()).time_s is None


@pytest.mark.parametrize(
    ("other", "cause"), [("b_07.png", "same frame number"), ("cover.png", "no frame number")]
)
def test_stills_whose_order_is_unclear_are_refused(other, cause, tmp_path):
    for name in ("a_7.png", other):
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    with pytest.raises(CatsgError, match=cause):
        open_recording([tmp_path])


def test_tags_in_an_old_encoding_do_not_matter(tmp_path):
    path = tmp_path / "tagged.avi"
    with av.open(str(path), "w") as file:
        stream = file.add_stream("mjpeg", 5, width=32, height=32, pix_fmt="yuvj420p")
        file.metadata["title"] = stream.metadata["title"] = "MXller"
        file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), "u1"), "rgb24")))
    path.write_bytes(path.read_bytes().replace(b"MXller", b"M\xfcller"))
    assert [sample.key for sample in open_recording([path]).samples()] == [1]
