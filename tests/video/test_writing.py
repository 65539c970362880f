import av
import pytest

from catsg.errors import CatsgError
from catsg.video.reading import Video
from catsg.video.writing import VideoWriter, copy_for_browser
from tests.video.recordings import COLOUR, KINDS, plain_scene, read_counter, record


def shown(path):
    return [slot.sample for slot in Video([path]).slots() if slot.sample]


def test_pictures_come_back_at_their_times_and_in_their_colours(tmp_path):
    with VideoWriter(tmp_path / "out.mp4", (91, 161), 5) as writer:
        for time_s in (0, 0.171, 0.377, 3.0):
            writer.write(plain_scene(0), time_s)
    samples = shown(tmp_path / "out.mp4")
    assert [sample.time_s for sample in samples] == pytest.approx([0, 0.171, 0.377, 3.0])
    assert samples[0].rgb().shape == (90, 160, 3)
    assert samples[0].rgb()[40, 80].tolist() == pytest.approx(COLOUR, abs=3)


def test_a_failure_leaves_no_file(tmp_path):
    with pytest.raises(KeyError), VideoWriter(tmp_path / "out.mp4", (90, 160), 5) as writer:
        writer.write(plain_scene(0))
        raise KeyError
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["60_fps", "rotated_90", "sound_and_cover"])
def test_a_copy_is_plain_upright_video_with_every_analyzed_frame(name, tmp_path):
    source = record(tmp_path / "in.mp4", KINDS[name], 1)
    copy_for_browser([source], tmp_path / "out.mp4")
    with av.open(tmp_path / "out.mp4") as file:
        assert [stream.codec_context.name for stream in file.streams] == ["h264"]
    copied, original = (Video([path]).samples() for path in (tmp_path / "out.mp4", source))
    assert list(map(read_counter, copied)) == list(map(read_counter, original))


def test_a_clip_starts_on_the_frame_asked_for_and_hides_what_it_is_told_to(tmp_path):
    source = record(tmp_path / "in.mp4", seconds=6)
    copy_for_browser([source], tmp_path / "out.mp4", 5, 5.5, hidden=lambda time_s: time_s > 5.39)
    assert list(map(read_counter, shown(tmp_path / "out.mp4"))) == [*range(151, 163), 0, 0, 0]
    with pytest.raises(CatsgError, match="no frames"):
        copy_for_browser([source], tmp_path / "late.mp4", 60)
