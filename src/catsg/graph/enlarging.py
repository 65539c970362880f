"""Masks at another size."""

import cv2
import numpy as np

from catsg.graph.outlines import Mask


def resize_mask(mask: Mask, size: tuple[int, int]) -> Mask:
    """To (height, width). Enlarging rounds off the staircase that it would leave."""
    if mask.shape == size:
        return mask
    resized = cv2.resize(mask, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    scale = min(size[0] / mask.shape[0], size[1] / mask.shape[1])
    return np.asarray(resized if scale < 1.5 else cv2.medianBlur(resized, 3 if scale < 3 else 5))
