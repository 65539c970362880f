"""The pictures and clips that a surgery's masks and graphs belong to."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError
from catsg.formats.dataset import Surgery
from catsg.graph.enlarging import resize_mask
from catsg.graph.timebase import HOLD_S
from catsg.training.views import LabelledPicture
from catsg.video.reading import open_recording
from catsg.video.sample import Sample, Size
from catsg.video.stills import read_still

STORED_SIZE = (360, 640)
MOST_PICTURES = 4000
"""About 4 GB. Beyond that, each surgery's frames are thinned out evenly."""


def spread(keys: Iterable[int], count: int) -> list[int]:
    """At most `count` of the keys, evenly spaced."""
    ordered = sorted(keys)
    places = np.linspace(0, len(ordered) - 1, min(count, len(ordered))).round().astype(int)
    return [ordered[place] for place in places]


def samples(surgery: Surgery, keys: Iterable[int]) -> Iterator[Sample]:
    """The surgery's pictures with these frame numbers, in rising order."""
    if surgery.video:
        yield from open_recording(surgery.videos).frames(keys)
        return
    for key in sorted(keys):
        rgb = read_still(surgery.stills[key]) if key in surgery.stills else None
        if rgb is None:
            raise CatsgError(f"{surgery.name}: no readable picture for frame {key}, and no video")
        yield Sample.of_array(key, None, rgb)


def clips(
    surgery: Surgery, keys: Iterable[int], size: Size, clip_frames: int
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Each key with its (clip_frames, height, width, 3) pictures, of which the key's is the last.

    As in analysis, a still is repeated, and so is a video's first picture.
    """
    wanted = set(keys)
    if clip_frames == 1 or not surgery.video:
        for sample in samples(surgery, wanted):
            yield sample.key, np.repeat(sample.rgb(size)[None], clip_frames, 0)
        return
    recording = open_recording(surgery.videos)
    ticks = {sample.key for sample in recording.samples() if sample.key <= max(wanted, default=0)}
    recent: deque[Sample] = deque(maxlen=clip_frames - 1)
    for sample in recording.frames(wanted | ticks):
        if not recent or (sample.time_s or 0) - (recent[-1].time_s or 0) > HOLD_S:
            recent.extend([sample] * clip_frames)
        if sample.key in wanted:
            yield sample.key, np.stack([shown.rgb(size) for shown in (*recent, sample)])
        if sample.key in ticks:
            recent.append(sample)


def labelled_pictures(surgeries: Sequence[Surgery]) -> list[LabelledPicture]:
    counts = np.array([len(surgery.masks) for surgery in surgeries])
    most = max(
        n for n in range(1, counts.max() + 1) if n == 1 or counts.clip(max=n).sum() <= MOST_PICTURES
    )
    pictures = []
    for surgery in surgeries:
        source = surgery.graphs().provenance.get("nodes", "human labels")
        for sample in samples(surgery, spread(surgery.masks, most)):
            mask = resize_mask(surgery.masks[sample.key], STORED_SIZE)
            aspect = sample.width / sample.height
            pictures.append(
                LabelledPicture(sample.rgb(STORED_SIZE), mask, surgery.name, aspect, source)
            )
    return pictures
