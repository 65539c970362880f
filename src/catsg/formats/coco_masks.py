"""COCO's two ways to write a region: polygons and run lengths."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError

Region = NDArray[np.bool_]
_MOST_CROSSINGS = 10_000_000


class RunLengths(msgspec.Struct):
    """Alternating runs of outside and inside, down each column in turn."""

    size: tuple[int, int]
    counts: list[int] | str


def fill_polygon(coordinates: list[float], shape: tuple[int, int]) -> Region:
    """The pixels whose centres lie inside. OpenCV would add half a pixel all round."""
    if len(coordinates) % 2:
        raise CatsgError("a polygon has an odd number of coordinates")
    height, width = shape
    x, y = np.array(coordinates).reshape(-1, 2).clip(-1e9, 1e9).T - 0.5
    next_x, next_y = np.roll(x, -1), np.roll(y, -1)
    top, bottom = np.ceil(np.sort([y, next_y], 0)).clip(0, height).astype(np.intp)
    counts = bottom - top
    if counts.sum() > _MOST_CROSSINGS:
        raise CatsgError(f"a polygon's edges span more than the limit of {_MOST_CROSSINGS:,} rows")
    edge = np.repeat(np.arange(len(x)), counts)
    row = np.arange(len(edge)) + (top - counts.cumsum() + counts)[edge]
    crossing = x[edge] + (row - y[edge]) * (next_x - x)[edge] / (next_y - y)[edge]
    turns = np.sort(row * width + np.ceil(crossing).clip(0, width).astype(np.intp))
    return _runs(np.diff(turns, prepend=0, append=height * width)).reshape(shape)


def _runs(counts: NDArray[Any]) -> Region:
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts)


def _decompress(text: str) -> list[int]:
    """Five bits a character, signed; from the fourth on, a run is relative to the last but one."""
    counts: list[int] = []
    value = shift = 0
    for code in text.encode():
        value, shift = value | ((code - 48) & 31) << shift, shift + 5
        if shift > 60:
            raise CatsgError("the run lengths are damaged")
        if not (code - 48) & 32:
            value -= ((code - 48) & 16) << (shift - 4)
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def decode_region(segmentation: list[list[float]] | RunLengths, shape: tuple[int, int]) -> Region:
    if isinstance(segmentation, list):
        return np.logical_or.reduce([fill_polygon(polygon, shape) for polygon in segmentation])
    counts = segmentation.counts
    counts = _decompress(counts) if isinstance(counts, str) else counts
    if segmentation.size != shape or sum(counts) != shape[0] * shape[1] or min(counts) < 0:
        raise CatsgError(f"the run lengths do not fill a picture of {shape[1]}x{shape[0]}")
    return _runs(np.array(counts)).reshape(shape[::-1]).T


def encode_region(region: Region) -> RunLengths:
    """In the compressed form, which is the one that all of pycocotools takes."""
    flat = region.T.ravel()
    turns = np.flatnonzero(np.diff(flat, prepend=False))
    counts = np.diff(turns, prepend=0, append=flat.size)
    counts[3:] -= counts[1:-2].copy()
    groups = counts[:, None] >> np.arange(0, 35, 5)
    more = (groups < -16) | (groups > 15)
    codes = (groups & 31) + 32 * more + 48
    used = np.column_stack([np.ones(len(counts), bool), more[:, :-1]])
    return RunLengths(
        (region.shape[0], region.shape[1]), codes[used].astype(np.uint8).tobytes().decode()
    )
