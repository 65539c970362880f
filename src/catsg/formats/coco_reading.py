"""COCO annotations, as Cataract-1K has them and CVAT exports them."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import msgspec
import numpy as np

from catsg.errors import CatsgError, about
from catsg.formats.coco_masks import RunLengths, decode_region
from catsg.formats.masks import LazyMasks, check_size, graphs_from_masks
from catsg.formats.nodes import with_boxes
from catsg.formats.surgery import Surgery
from catsg.graph.outlines import Mask
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.vocabulary import NO_OBJECT, Vocabulary, plain
from catsg.json_files import read_json
from catsg.video.stills import is_still

CLASS_MAP = "class_map.json"
ClassMap = Mapping[str, str | None]
"""A file's class name to the vocabulary's, or to None to leave the class out."""


class CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    width: int
    height: int


class CocoAnnotation(msgspec.Struct):
    image_id: int | str
    category_id: int
    segmentation: list[list[float]] | RunLengths | None = None
    bbox: list[float] | None = None


class CocoCategory(msgspec.Struct):
    id: int
    name: str


class Coco(msgspec.Struct):
    images: list[CocoImage]
    categories: list[CocoCategory]
    annotations: list[CocoAnnotation] = []


class _Frame(NamedTuple):
    image: CocoImage
    shapes: list[tuple[int, CocoAnnotation]]
    """With their object ids."""


def read_coco(path: Path) -> Coco:
    return read_json(path, Coco, "a COCO file")  # type: ignore[no-any-return]


def read_class_map(path: Path) -> ClassMap:
    return read_json(path, dict[str, str | None], "a class map of names")  # type: ignore[no-any-return]


def _draw(path: Path, vocabulary: Vocabulary, frame: _Frame) -> Mask:
    """Where shapes overlap, instruments lie on anatomy, and smaller shapes on larger ones."""
    shape = frame.image.height, frame.image.width
    drawn = [(owner, found.segmentation) for owner, found in frame.shapes if found.segmentation]
    with about(f"{path}: {frame.image.file_name}"):
        order = [
            (
                vocabulary.is_instrument[owner],
                -np.count_nonzero(decode_region(region, shape)),
                place,
            )
            for place, (owner, region) in enumerate(drawn)
        ]
    mask = np.full(shape, NO_OBJECT, np.uint8)
    # Decoded again, because a picture may have more shapes than fit into memory at once.
    for *_, place in sorted(order):
        np.copyto(mask, drawn[place][0], where=decode_region(drawn[place][1], shape))
    return mask


def _graphs(
    frames: dict[int, _Frame], masks: Mapping[int, Mask], vocabulary: Vocabulary
) -> SceneGraphs:
    graphs = (
        graphs_from_masks(masks, vocabulary)
        if masks
        else SceneGraphs.blank(vocabulary, list(frames), None)
    )
    boxes = []
    for record, (image, shapes) in enumerate(frames.values()):
        for owner, found in shapes:
            if not found.segmentation:
                graphs.present[record, owner] = True
                if found.bbox and len(found.bbox) == 4:
                    boxes.append(
                        (record, owner, *np.divide(found.bbox, (image.width, image.height) * 2))
                    )
    rows = np.array(boxes).reshape(-1, 6)
    graphs = with_boxes(graphs, rows[:, 0].astype(int), rows[:, 1].astype(int), rows[:, 2:])
    return graphs.replace(
        provenance={"nodes": "human labels"}, aspect_ratio=image.width / image.height
    )


def _frames(coco: Coco, vocabulary: Vocabulary, class_map: ClassMap) -> list[_Frame]:
    renamed = {plain(name): ours for name, ours in class_map.items()}
    names = {c.id: renamed.get(plain(c.name), c.name) for c in coco.categories}
    frames = {image.id: _Frame(image, []) for image in coco.images}
    if len(frames) < len(coco.images):
        raise CatsgError("two images have the same id")
    for image in coco.images:
        with about(image.file_name):
            check_size(image.width, image.height)
    object_id = cache(partial(vocabulary.id, "object"))
    for found in coco.annotations:
        if found.image_id not in frames or found.category_id not in names:
            raise CatsgError(
                f"an annotation's image {found.image_id} "
                f"or category {found.category_id} is not listed"
            )
        frame, name = frames[found.image_id], names[found.category_id]
        if name is not None:
            try:
                frame.shapes.append((object_id(name), found))
            except CatsgError as error:
                raise CatsgError(
                    f"{frame.image.file_name}: {error}. Map it in {CLASS_MAP}"
                ) from error
    return list(frames.values())


def picture_finder(folder: Path) -> Callable[[str], Path | None]:
    """The picture below `folder` that a `file_name` means, whatever its suffix has become."""
    by_stem = defaultdict(list)
    for path in filter(is_still, sorted(folder.rglob("*"))):
        by_stem[path.stem].append(path)

    def find(file_name: str) -> Path | None:
        name = PureWindowsPath(file_name)
        found = by_stem.get(name.stem, [])
        found = [path for path in found if path.parent.name == name.parent.name] or found
        found = [path for path in found if path.parent.name.lower() not in ("masks", "labels")]
        if len(found) > 1:
            raise CatsgError(f"{file_name} could be {found[0]} or {found[1]}")
        return found[0] if found else None

    return find


def coco_surgeries(
    path: Path,
    coco: Coco,
    name: str,
    vocabulary: Vocabulary,
    class_map: ClassMap,
    find: Callable[[str], Path | None],
) -> list[Surgery]:
    """Pictures whose names differ in more than the frame number belong to different surgeries."""
    groups: dict[str, dict[int, _Frame]] = defaultdict(dict)
    surgeries = []
    with about(path):
        for frame in _frames(coco, vocabulary, class_map):
            file = PureWindowsPath(frame.image.file_name)
            match = re.fullmatch(r"(.*\D|)(\d{1,15})\D*", file.stem)
            if match is None:
                raise CatsgError(f"{frame.image.file_name}: its name has no frame number")
            prefix, number = match[1].strip("_-. "), int(match[2])
            group = groups["_".join(filter(plain, [*file.parent.parts[-1:], prefix]))]
            if group.setdefault(number, frame) is not frame:
                raise CatsgError(
                    f"{file.name} and {group[number].image.file_name} are the same frame"
                )
        for key, group in sorted(groups.items()):
            frames = dict(sorted(group.items()))
            drawn = any(found.segmentation for f in frames.values() for _, found in f.shapes)
            masks = LazyMasks(frames if drawn else {}, partial(_draw, path, vocabulary))
            stills = {number: find(frame.image.file_name) for number, frame in frames.items()}
            surgeries.append(
                Surgery(
                    name=key.replace(":", "_") if len(groups) > 1 and key else name,
                    path=path,
                    read=partial(_graphs, frames, masks, vocabulary),
                    stills={number: still for number, still in stills.items() if still},
                    masks=masks,
                )
            )
    return surgeries
