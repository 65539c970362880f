"""What each of a model's four parts takes and gives. Whatever keeps a contract can stand in."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from catsg.graph.outlines import Mask
from catsg.graph.scene_graphs import Floats, Relations, SceneGraphs


class Segmentation(NamedTuple):
    mask: Mask
    """(height, width) object ids; all `NO_OBJECT` if the picture shows no eye."""
    scores: Floats
    """(objects,) confidence in each object."""
    queries: Floats
    """(objects, width) one embedding per class."""


class Segmenter(Protocol):
    size: tuple[int, int]
    """Height and width of the pictures that it takes and of the masks that it gives."""
    clip_frames: int

    def __call__(self, clip: NDArray[np.uint8]) -> Segmentation:
        """Segment the last of (clip_frames, height, width, 3) RGB pictures, 0.2 s apart."""


@runtime_checkable
class Following(Protocol):
    """What a segmenter may offer besides, if it can save work between the pictures of a video.

    The analyzer then also keeps its instruments' names along their tracks.
    """

    def follow(self) -> Callable[[NDArray[np.uint8]], Segmentation]:
        """A function to call in the segmenter's place, on one video's clips in order."""


class RelationModel(Protocol):
    history_s: float
    """A record's answer depends on nothing after it, and on nothing older than this."""
    uses_queries: bool

    def __call__(self, graphs: SceneGraphs, queries: Floats | None) -> Relations:
        """The semantic relations of every record. `queries`: (records, objects, width)."""


class StepModel(Protocol):
    def __call__(self, graphs: SceneGraphs, online: bool) -> Floats:
        """(records, steps) probabilities. With `online`, none rests on a later record."""

    def stream(self) -> Callable[[SceneGraphs], Floats]:
        """A function that is given each next stretch of records and answers as `online` would,
        in time and memory that do not grow."""


class TechniqueModel(Protocol):
    def __call__(self, graphs: SceneGraphs) -> Floats | None:
        """(techniques,) probabilities for a surgery with steps, or None if it lacks that step."""
