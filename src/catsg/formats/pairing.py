"""Refusing labels and footage that do not belong together, before anything learns from them."""

from pathlib import Path

import numpy as np

from catsg.errors import CatsgError, about
from catsg.formats.masks import mask_files, mask_size
from catsg.formats.surgery import Surgery
from catsg.graph.scene_graphs import SceneGraphs
from catsg.video.reading import Video, open_recording

_SLACK_S = 0.25
"""The release may end with one extra record, and a record may stand a sample off its frame."""


def check_last_frame(last_frame: int, video: Video) -> None:
    if video.duration_s is not None and last_frame > (video.duration_s + _SLACK_S) * video.fps + 1:
        raise CatsgError(
            f"its labels reach frame {last_frame}, but {video.paths[0]} ends at about frame "
            f"{video.duration_s * video.fps:.0f}"
        )


def _check_shape(what: str, aspect_ratio: float, width: int, height: int, picture: Path) -> None:
    if abs(aspect_ratio * height / width - 1) > 0.02:
        raise CatsgError(f"{what}, which is another shape than the {width}x{height} of {picture}")


def check_against_video(graphs: SceneGraphs, video: Video) -> None:
    if not len(graphs):
        return
    if graphs.aspect_ratio:
        what = f"its labels are for a picture of {graphs.aspect_ratio:.2f}:1"
        _check_shape(what, graphs.aspect_ratio, video.width, video.height, video.paths[0])
    if graphs.times is not None:
        slack = max(_SLACK_S, 1.5 / video.fps) + 0.005 * graphs.times
        off = np.abs((graphs.frames - 1) / video.fps - graphs.times) > slack
        for record in np.flatnonzero(off)[:1]:
            # The rate may vary, so only the frame's own timestamp can tell.
            frame, time_s = int(graphs.frames[record]), graphs.times[record]
            sample = next(video.frames([frame]), None)
            if sample and abs((sample.time_s or 0) - time_s) > slack[record]:
                raise CatsgError(
                    f"it has frame {frame} at {time_s:.2f} s, but {video.paths[0]} "
                    f"({video.fps:.5g} fps) shows it at {sample.time_s:.2f} s. "
                    "The labels are for another rate or another video"
                )
            if sample and graphs.times[-1] <= (video.duration_s or np.inf) + _SLACK_S:
                return
    check_last_frame(int(graphs.frames[-1]), video)


def check_pairing(surgery: Surgery) -> None:
    """Labels past the video's end or at another rate, and masks of another shape, are refused.

    Masks may be smaller or larger than the picture. A surgery without footage passes.
    """
    masks, stills = surgery.masks, surgery.stills
    if surgery.video is None and not stills:
        return
    # A folder of masks has no times, and grounding it to learn that would be slow.
    graphs = surgery.graphs() if not masks or (surgery.video and surgery.path.is_file()) else None
    with about(surgery.path):
        if surgery.video:
            video = Video(surgery.videos)
            if graphs:
                check_against_video(graphs, video)
            check_last_frame(max(masks, default=0), video)
            frames, picture, size = list(masks), surgery.video, (video.width, video.height)
        else:
            frames = [frame for frame in masks if frame in stills]
            picture = next(iter(stills.values()))
            labelled = set(graphs.frames.tolist()) if graphs else masks.keys()
            if not labelled & stills.keys():
                raise CatsgError(f"no still in {picture.parent} has the number of a labelled frame")
            picture = stills[frames[0]] if frames else picture
            still = open_recording([picture])
            size = still.width, still.height
        files = mask_files(masks)
        for frame in frames if files else frames[:1]:
            width, height = mask_size(files[frame]) if files else masks[frame].shape[::-1]
            what = f"the mask {files.get(frame, frame)} is {width}x{height}"
            _check_shape(what, width / height, *size, picture)
