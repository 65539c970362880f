from dataclasses import replace

import numpy as np
import pytest

from catsg import CATSG, CatsgError, SceneGraphs
from catsg.formats.dataset import open_dataset
from catsg.formats.masks import write_mask
from catsg.formats.pairing import check_pairing
from catsg.video.writing import VideoWriter


def surgery(folder, frames, times, mask_shape=(18, 32), clock=None):
    """With a video of 200 frames, at 10 fps unless `clock` gives their times."""
    (folder / "videos").mkdir()
    with VideoWriter(folder / "videos" / "a.mp4", (36, 64), 10) as video:
        for time_s in np.arange(200) / 10 if clock is None else clock:
            video.write(np.zeros((36, 64, 3), np.uint8), float(time_s))
    SceneGraphs.blank(CATSG, frames, times).save(folder / "a.json")
    for frame, shape in ((1, (36, 64)), (3, mask_shape)):
        write_mask(np.zeros(shape, np.uint8), folder / "masks" / "a" / f"{frame}.png", CATSG)
    return open_dataset(folder).surgeries[0]


@pytest.mark.parametrize(
    ("frames", "times", "shape", "message"),
    [
        ([1, 260], None, (18, 32), "reach frame 260, but .*a.mp4 ends at about frame 200"),
        ([1, 191], [0, 19 * 29.19 / 30], (18, 32), "another rate"),
        ([1, 191], [0, 19], (24, 32), "3.png is 32x24, which is another shape"),
    ],
)
def test_labels_of_another_video_are_refused(tmp_path, frames, times, shape, message):
    with pytest.raises(CatsgError, match=f"a.json: .*{message}"):
        check_pairing(surgery(tmp_path, frames, times, shape))


def test_a_varying_rate_passes_where_the_timestamps_agree(tmp_path):
    clock = np.append(np.arange(100) / 10, 10 + np.arange(100) / 5)
    good = surgery(tmp_path, [1, 101, 200], clock[[0, 100, 199]], clock=clock)
    check_pairing(good)
    slow = good.graphs().replace(times=good.graphs().times * 1.2)
    with pytest.raises(CatsgError, match="another rate"):
        check_pairing(replace(good, read=lambda: slow))
