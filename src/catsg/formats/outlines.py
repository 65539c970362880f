"""`outlines.npz`: the arrays of `Outlines`, one entry per record of `graphs.json`."""

import zipfile
from pathlib import Path

import numpy as np

from catsg.errors import CatsgError
from catsg.files import replacing
from catsg.graph.outlines import Outlines

OUTLINES = "outlines.npz"
_ARRAYS = ("first_ring", "objects", "first_point", "points")


def write_outlines(folder: Path, outlines: Outlines) -> None:
    with replacing(folder / OUTLINES) as draft:
        np.savez(draft, shape=outlines.shape, **{name: getattr(outlines, name) for name in _ARRAYS})


def read_outlines(folder: Path) -> Outlines:
    try:
        with np.load(folder / OUTLINES) as arrays:
            height, width = arrays["shape"].tolist()
            return Outlines((height, width), *(arrays[name] for name in _ARRAYS))
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise CatsgError(f"{folder / OUTLINES}: damaged ({error})") from error
