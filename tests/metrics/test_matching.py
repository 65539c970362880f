import numpy as np
import pytest

from catsg import CATSG, CatsgError, SceneGraphs
from catsg.graph.timebase import release_keys
from catsg.metrics.matching import match_frames


def surgery(frames, fps=None):
    frames = np.array(frames)
    blank = SceneGraphs.blank(CATSG, frames, fps and frames / fps)
    return blank.replace(steps=frames.astype(np.int16))


def test_a_sampled_prediction_answers_every_true_frame():
    match = match_frames(surgery(range(1, 293)), surgery(release_keys(292, 29.19)))
    assert match.prediction.steps[:12].tolist() == [1] * 5 + [6] * 6 + [12]
    assert (match.held, match.missing, match.unused) == (292 - 51, 0, 0)


def test_a_denser_prediction_is_read_at_the_true_frames():
    match = match_frames(surgery([3, 9]), surgery(range(1, 11)))
    assert (match.prediction.steps.tolist(), match.held, match.unused) == ([3, 9], 0, 8)


def test_a_prediction_that_stops_early_is_refused_unless_partial():
    truth, prediction = surgery(range(100)), surgery(range(60))
    with pytest.raises(CatsgError, match="lacks 40 of the 100"):
        match_frames(truth, prediction)
    assert len(match_frames(truth, prediction, partial=True).truth) == 60


def test_stills_far_apart_do_not_speak_for_the_time_between():
    match = match_frames(surgery(range(200), fps=1), surgery([0, 100]), partial=True)
    assert match.truth.frames.tolist() == [0, 1, 2, 100, 101, 102]
