import cv2
import numpy as np
import pytest

from catsg import CATSG, Vocabulary
from catsg.graph.colours import as_hex, object_colours, predicate_colours, step_colours

# Machado, Oliveira and Fernandes 2009, at full severity, on linear RGB.
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("vision", VISION)
def test_colours_of_one_kind_stay_apart_with_a_colour_deficiency(vision):
    instruments = object_colours(CATSG)[CATSG.is_instrument]
    for colours in (instruments, step_colours(CATSG), predicate_colours(CATSG)):
        seen = ((colours / 255) ** 2.2 @ np.transpose(VISION[vision])).clip(0, 1) ** (1 / 2.2)
        lab = cv2.cvtColor(seen.astype(np.float32)[None], cv2.COLOR_RGB2Lab)[0]
        distance = np.linalg.norm(lab[:, None] - lab, axis=2)
        # About 2.3 is just noticeable.
        assert distance[np.triu_indices(len(lab), 1)].min() > 9


def test_a_vocabulary_larger_than_the_palette_repeats_no_colour():
    names = tuple(f"thing {number}" for number in range(120))
    vocabulary = Vocabulary(names[:90], names[90:], names[:30], names)
    for colours in (object_colours, step_colours, predicate_colours):
        assert len(set(as_hex(colours(vocabulary)))) == len(colours(vocabulary))
