"""CaDIS: stills from CATARACTS with masks of 36 classes, read in CAT-SG's ids."""

import re
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from catsg.errors import about
from catsg.formats.footage import stills_in
from catsg.formats.masks import LazyMasks, graphs_from_masks, read_known_mask
from catsg.formats.surgery import Dataset, Split, Surgery, files_in, folders_in
from catsg.formats.tables import read_csv
from catsg.formats.video_table import listed_as, split_named
from catsg.graph.cataract import CATSG
from catsg.graph.outlines import Mask
from catsg.graph.vocabulary import NO_OBJECT
from catsg.video.stills import number_stills

_CLASSES = 36
_TO_CATSG = np.full(256, NO_OBJECT, np.uint8)
_TO_CATSG[:18] = range(18)
_TO_CATSG[[19, 25, 26, 27, 29, 30, 31, 33, 34, 35]] = range(18, 28)
# A handle counts as its tool.
_TO_CATSG[[18, 20, 21, 22, 23, 24, 28, 32]] = 15, 10, 13, 9, 16, 14, 12, 7
_HELD_OUT: dict[int, Split] = {5: "val", 7: "val", 16: "val", 2: "test", 12: "test", 22: "test"}


def read_cadis_mask(path: Path) -> Mask:
    return np.asarray(cv2.LUT(read_known_mask(path, _CLASSES), _TO_CATSG))


def _listed_splits(path: Path) -> dict[str, list[Split]]:
    table = read_csv(path, ["video", "split"]).select("video", "split").drop_nulls()
    splits: dict[str, list[Split]] = {}
    with about(path):
        for video, split in dict.fromkeys((v, split_named(s)) for v, s in table.iter_rows()):
            splits.setdefault(video, []).append(split)
    return splits


def open_cadis(root: Path) -> Dataset | None:
    """The whole data set or one `VideoNN` folder. `frames.csv` overrules the official split."""
    videos = [
        folder
        for folder in (root.absolute(), *folders_in(root))
        if re.fullmatch(r"Video\d+", folder.name) and (folder / "Labels").is_dir()
    ]
    if not videos:
        return None
    table = videos[0].parent / "frames.csv"
    listed = _listed_splits(table) if table.exists() else {}
    surgeries = []
    for folder in videos:
        masks = LazyMasks(number_stills(files_in(folder / "Labels", [".png"])), read_cadis_mask)
        official = _HELD_OUT.get(int(folder.name.removeprefix("Video")), "train")
        own = listed.get(listed_as(folder.name, listed) or "", [official])
        surgeries += [
            Surgery(
                name=folder.name,
                path=folder,
                read=partial(graphs_from_masks, masks, CATSG),
                split=split,
                stills=stills_in(folder / "Images"),
                masks=masks,
            )
            for split in own
        ]
    return Dataset(root.absolute().name, CATSG, surgeries)
