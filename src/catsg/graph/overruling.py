"""Labels overrule a segmenter's guess of which instrument a region is."""

import cv2
import numpy as np
from numpy.typing import NDArray

from catsg.graph.grounding import SMALLEST_NODE
from catsg.graph.outlines import Mask
from catsg.graph.scene_graphs import Floats
from catsg.graph.vocabulary import NO_OBJECT, Vocabulary

Region = NDArray[np.bool_]


def _regions(mask: Mask, ids: NDArray[np.intp]) -> list[Region]:
    """The connected parts of each of these objects, specks apart, the largest first."""
    regions = []
    for owner in ids:
        _, parts, stats, _ = cv2.connectedComponentsWithStats((mask == owner).view(np.uint8))
        large = stats[1:, cv2.CC_STAT_AREA] >= SMALLEST_NODE * mask.size
        regions += [parts == part + 1 for part in np.flatnonzero(large)]
    return sorted(regions, key=np.count_nonzero, reverse=True)


def overrule(
    mask: Mask,
    scores: Floats,
    labelled: NDArray[np.bool_],
    complete: bool,
    before: Mask | None,
    vocabulary: Vocabulary,
) -> Mask:
    """Give each labelled instrument that the mask lacks a region of an unlabelled one.

    It gets the region that lies where it was in the mask `before`, or else the largest one left;
    the segmenter's `scores` say which instrument chooses first. `complete` labels list all that
    is in view, so a region still left joins a labelled instrument that it touches, or is no object.
    Other labels list only what is in use, and what is left stays.
    """
    area = np.bincount(mask.ravel(), minlength=256)[: len(labelled)] / mask.size
    tools = vocabulary.is_instrument.copy()
    tools[vocabulary.ids("object", vocabulary.roles.marks)] = False
    missing = np.flatnonzero(labelled & tools & (area < SMALLEST_NODE))
    unlisted = ~labelled & vocabulary.is_instrument & (area > 0)
    if not unlisted.any() or not (complete or len(missing)):
        return mask
    strays, mask = _regions(mask, np.flatnonzero(unlisted & tools)), mask.copy()
    if complete:
        mask[np.isin(mask, np.flatnonzero(unlisted))] = NO_OBJECT

    overlap = np.zeros((len(missing), len(strays)))
    for place, region in enumerate(strays if before is not None else ()):
        overlap[:, place] = np.bincount(np.asarray(before)[region], minlength=256)[missing]
    likelihood = np.nan_to_num(scores[missing])
    choices = [
        (-overlap[which, place], place, -likelihood[which], int(missing[which]))
        for which, place in np.ndindex(overlap.shape)
    ]
    named: dict[int, int] = {}
    for _, place, _, tool in sorted(choices):
        if place not in named and tool not in named.values():
            named[place] = tool
            mask[strays[place]] = tool

    hosts = np.flatnonzero(labelled & tools) if complete else np.array(list(named.values()), int)
    for place, region in enumerate(strays if len(hosts) else ()):
        if place not in named:
            around = cv2.dilate(region.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
            contact = np.bincount(mask[around], minlength=256)[hosts]
            if contact.any():
                mask[region] = hosts[contact.argmax()]
    return mask
