"""Masks as PNG files whose pixel values are object ids."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from PIL import Image

from catsg.errors import CatsgError, about
from catsg.files import replacing
from catsg.formats.surgery import files_in
from catsg.graph.colours import object_colours
from catsg.graph.grounding import graphs_from_scenes, ground
from catsg.graph.outlines import Mask
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.vocabulary import NO_OBJECT, Vocabulary
from catsg.video.limits import MAX_SIDE
from catsg.video.stills import number_stills

Source = TypeVar("Source")


def check_size(width: int, height: int) -> None:
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE:
        raise CatsgError(f"{width}x{height} is outside the limit of 1 to {MAX_SIDE} pixels a side")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with (
            about(path),
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=["PNG"]) as image,
        ):
            check_size(*image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise CatsgError(f"{path}: over the limit of {MAX_SIDE} pixels a side") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise CatsgError(f"{path}: not a readable PNG ({error})") from error


def mask_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with _opened(path) as image:
        return image.size


def read_mask(path: Path) -> Mask:
    """From a palette or grey PNG, or one in colour whose three channels are equal."""
    with _opened(path) as image:
        pixels = np.array(image)
    if pixels.ndim == 3:
        if pixels.shape[2] > 2 and (pixels[..., 1:3] != pixels[..., :1]).any():
            raise CatsgError(f"{path}: a picture in colour; a mask's pixel values are object ids")
        pixels = pixels[..., 0]
    if pixels.dtype != np.uint8 and pixels.max() > NO_OBJECT:
        raise CatsgError(f"{path}: the pixel value {pixels.max()} is no object id")
    return np.ascontiguousarray(pixels, np.uint8)


def read_known_mask(path: Path, count: int) -> Mask:
    """A mask with no value but the ids below `count` and `NO_OBJECT`."""
    mask = read_mask(path)
    # Adding one wraps NO_OBJECT round to zero.
    highest = int((mask + np.uint8(1)).max()) - 1
    if highest >= count:
        raise CatsgError(
            f"{path}: the pixel value {highest} is no object id (0 to {count - 1}, or {NO_OBJECT})"
        )
    return mask


def write_mask(mask: Mask, path: Path, vocabulary: Vocabulary) -> None:
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(vocabulary.objects)] = object_colours(vocabulary)
    image = Image.fromarray(mask)
    image.putpalette(palette.tobytes())
    with replacing(path) as draft:
        image.save(draft, "PNG", compress_level=1)


class LazyMasks(Mapping[int, Mask], Generic[Source]):
    """Masks by rising frame number, each made from its source when it is asked for."""

    def __init__(self, sources: Mapping[int, Source], make: Callable[[Source], Mask]) -> None:
        self.sources, self._make = dict(sorted(sources.items())), make

    def __getitem__(self, frame: int) -> Mask:
        return self._make(self.sources[frame])

    def __contains__(self, frame: object) -> bool:
        return frame in self.sources

    def __iter__(self) -> Iterator[int]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)


def masks_in(folder: Path, vocabulary: Vocabulary) -> Mapping[int, Mask]:
    read = partial(read_known_mask, count=len(vocabulary.objects))
    return LazyMasks(number_stills(files_in(folder, [".png"])), read)


def mask_files(masks: Mapping[int, Mask]) -> dict[int, Path]:
    """The PNG file behind each mask that has one."""
    sources = masks.sources if isinstance(masks, LazyMasks) else {}
    return {frame: source for frame, source in sources.items() if isinstance(source, Path)}


def graphs_from_masks(masks: Mapping[int, Mask], vocabulary: Vocabulary) -> SceneGraphs:
    """Nodes and Close to of masks that people labelled."""
    if not masks:
        return SceneGraphs.blank(vocabulary, [], None)
    scenes = []
    for mask in masks.values():
        scenes.append(ground(mask, vocabulary))
    graphs = graphs_from_scenes(
        scenes, vocabulary, list(masks), None, mask.shape[1] / mask.shape[0]
    )
    return graphs.replace(provenance={"nodes": "human labels"})
