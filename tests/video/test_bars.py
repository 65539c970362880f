import cv2
import numpy as np
import pytest

from catsg.video.bars import BarFinder
from catsg.video.sample import WHOLE, Sample
from catsg.video.stills import read_still

NOISE = np.random.default_rng(0).integers(60, 200, (360, 640, 3), np.uint8)
BLACK = np.zeros_like(NOISE)


def framed(picture, x1, y1, x2, y2, level=0):
    canvas = BLACK + np.uint8(level)
    canvas[y1:y2, x1:x2] = cv2.resize(picture, (x2 - x1, y2 - y1), interpolation=cv2.INTER_AREA)
    return canvas


def crops(*pictures):
    finder = BarFinder()
    return [finder.crop(Sample.of_array(1, None, picture)) for picture in pictures]


@pytest.mark.parametrize("level", [0, 16])
@pytest.mark.parametrize("box", [(80, 0, 560, 360), (0, 45, 640, 315), (80, 45, 560, 315)])
def test_bars_are_found_on_any_side_despite_a_caption(box, level):
    picture = framed(NOISE, *box, level)
    picture[10:30, 10:70] = 255
    assert crops(picture)[0] == pytest.approx(np.divide(box, (640, 360) * 2), abs=0.004)


def test_a_round_field_of_view_on_black_has_no_bars():
    disc = cv2.circle(BLACK.copy(), (320, 180), 170, (1, 1, 1), -1)
    assert crops(NOISE * disc) == [WHOLE]


def test_black_frames_neither_make_bars_nor_end_them():
    found = crops(BLACK, framed(NOISE, 80, 0, 560, 360), *[BLACK] * 8)
    assert found == [WHOLE] + [(0.125, 0, 0.875, 1)] * 9


def test_bars_end_when_the_picture_fills_them():
    assert crops(framed(NOISE, 80, 0, 560, 360), *[NOISE] * 5)[-1] == WHOLE


def test_the_dark_surround_of_a_real_eye_is_told_from_bars_around_it(real_data):
    paths = sorted((real_data / "cataract1k" / "frames").iterdir())[::8]
    assert paths
    for picture in map(read_still, paths):
        assert crops(picture) == [WHOLE]
        inside = crops(framed(picture, 80, 0, 560, 360))[0]
        assert inside == pytest.approx((0.125, 0, 0.875, 1), abs=0.005)
