import numpy as np

from catsg import CATSG, SceneGraphs
from catsg.metrics.technique import score_technique


def surgery(*techniques):
    blank = SceneGraphs.blank(CATSG, np.arange(len(techniques)), None)
    return blank.replace(techniques=np.array(techniques, np.int16))


def test_windows_and_surgeries_are_scored_beside_the_majority():
    truths = [surgery(-1, 0, 0, 0), surgery(1, 1, 1, 1, 1), surgery(-1)]
    scores = score_technique(truths, [surgery(0, 0, 1, -1), surgery(0, 0, 0, 1, 1), surgery(1)])
    assert (scores["accuracy"], scores["majority_accuracy"]) == (100 * 3 / 8, 100 * 5 / 8)
    assert (scores["surgery_accuracy"], scores["answered"]) == (50, 100 * 7 / 8)
