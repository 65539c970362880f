import numpy as np
import pytest

from catsg import CATSG
from catsg.graph.overruling import overrule


def mask_of(row):
    return np.tile(np.array(row, np.uint8), (4, 1))


@pytest.mark.parametrize(
    ("row", "listed", "complete", "before", "expected"),
    [
        ([7, 7, 0, 9], [7, 9], True, None, [7, 7, 0, 9]),
        ([7, 7, 0, 9], [8, 9], True, None, [8, 8, 0, 9]),
        # Fragments of three classes become the one instrument.
        ([7, 8, 8, 10, 0], [11], True, None, [11, 11, 11, 11, 0]),
        ([7, 7, 0, 9], [7], True, None, [7, 7, 0, 255]),
        # Tool labels say what touches the eye, so another instrument may be in view.
        ([7, 7, 0, 9], [7], False, None, [7, 7, 0, 9]),
        # The likelier instrument gets the larger region, unless the last mask knows better.
        ([7, 7, 0, 9], [13, 17], True, None, [17, 17, 0, 13]),
        ([7, 7, 0, 9], [13, 17], True, [13, 0, 0, 0], [13, 13, 0, 17]),
        # Ink on the eye is no instrument to rename.
        ([24, 24, 0], [8], False, None, [24, 24, 0]),
    ],
)
def test_labels_name_the_regions(row, listed, complete, before, expected):
    labelled, scores = np.isin(np.arange(29), listed), np.linspace(0, 1, 29, dtype=np.float32)
    found = overrule(mask_of(row), scores, labelled, complete, before and mask_of(before), CATSG)
    assert found[0].tolist() == expected
