import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from catsg import CATSG
from catsg.metrics.masks import MaskConfusion, groupings


def scores(truth, prediction, grouping="all"):
    confusion = MaskConfusion(CATSG)
    confusion.add(np.array(truth, np.uint8), np.array(prediction, np.uint8))
    return confusion.scores(grouping)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays(np.uint8, (2, 3, 4, 5), elements=st.sampled_from([0, 4, 7, 8, 27, 255])))
def test_iou_pools_the_pixels_of_all_frames(masks):
    truths, predictions = masks
    truths[0, 0, 0] = 0
    confusion = MaskConfusion(CATSG)
    for n, pair in enumerate(zip(truths, predictions, strict=True)):
        confusion.add(*pair, video=str(n % 2))
    true, said = truths[truths != 255], predictions[truths != 255]
    ious = [
        ((true == c) & (said == c)).sum() / ((true == c) | (said == c)).sum() for c in set(true)
    ]
    found = confusion.scores()
    assert found["miou"] == pytest.approx(100 * np.mean(ious))
    assert found.per_class["Pupil"]["frames"] == (truths == 0).any((1, 2)).sum()


def test_groupings_merge_instruments_and_ignore_the_classes_that_they_lack():
    assert [len(classes) for classes in groupings(CATSG).values()] == [29, 8, 17]
    truth, prediction = [[7, 7, 27, 0]], [[8, 27, 0, 0]]
    assert scores(truth, prediction)["miou"] == pytest.approx(100 * (0 + 0 + 1 / 2) / 3)
    assert scores(truth, prediction, "cadis8")["miou"] == pytest.approx(100 * (1 + 1) / 2)
    assert scores(truth, prediction, "cadis17")["miou"] == pytest.approx(100 * (1 / 2 + 1) / 2)


def test_a_smaller_prediction_is_scored_at_the_size_of_the_labels():
    assert scores([[0, 0, 0, 4], [0, 0, 4, 4]], [[0, 4]])["pixel_accuracy"] == 100 * 7 / 8
