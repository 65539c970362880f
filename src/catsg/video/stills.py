"""A folder of pictures, each named for its frame number."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from catsg.errors import CatsgError
from catsg.video.limits import MAX_SIDE, check_size
from catsg.video.sample import Picture

STILL_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_MAX_NUMBER = 2**53


def is_still(path: Path) -> bool:
    return path.suffix.lower() in STILL_SUFFIXES and not path.name.startswith(".")


def number_stills(paths: Sequence[Path]) -> dict[int, Path]:
    """By the last run of digits in each name, in rising order. A lone picture needs none."""
    numbered: dict[int, Path] = {}
    for path in sorted(paths):
        digits = re.findall(r"\d+", path.stem) or ["1"] * (len(paths) == 1)
        if not digits or int(digits[-1]) > _MAX_NUMBER:
            raise CatsgError(f"{path}: its name has no frame number")
        if (first := numbered.setdefault(int(digits[-1]), path)) != path:
            raise CatsgError(f"{path}: it has the same frame number as {first.name}")
    return dict(sorted(numbered.items()))


def read_still(path: Path) -> Picture | None:
    """Upright RGB, or None if the file cannot be decoded."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            check_size(path, *image.size)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.asarray(upright.convert("RGB"))
    except Image.DecompressionBombError as error:
        raise CatsgError(f"{path}: it is over the limit of {MAX_SIDE} pixels a side") from error
    except (OSError, SyntaxError, ValueError):
        return None
