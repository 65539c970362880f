"""The segmenter on real stills, through `catsg analyze --masks`.

Video24 of CaDIS as it is and as other cameras would show it, and the second hospital's frames.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.data import DATA
from catsg.formats.dataset import open_dataset
from catsg.formats.masks import read_mask
from catsg.graph.cataract import CATSG
from catsg.inference.cleanup import best_layer
from catsg.inference.model_folder import Model
from catsg.metrics.masks import MaskConfusion
from catsg.video.sample import Sample
from catsg.video.stills import read_still

PUPIL, IRIS, INSTRUMENT = 0, 4, 7


def _resized(size):
    def resize(array):
        method = cv2.INTER_AREA if array.ndim == 3 else cv2.INTER_NEAREST_EXACT
        return cv2.resize(array, size, interpolation=method)

    return resize


def _lit(change):
    return lambda array: change(array) if array.ndim == 3 else array


def _grey_world(picture):
    level = picture.mean((0, 1))
    return cv2.transform(picture, np.diag(level.mean() / level))


def _compressed(picture):
    return cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 15])[1], 1)


CAMERAS = {
    "mirrored": lambda array: cv2.flip(array, 1),
    "turned by 180 degrees": lambda array: cv2.flip(array, -1),
    "squeezed to 4:3": _resized((720, 540)),
    "half size": _resized((480, 270)),
    "darkened to 40 %": _lit(lambda picture: cv2.convertScaleAbs(picture, alpha=0.4)),
    "white-balanced": _lit(_grey_world),
    "JPEG quality 15": _lit(_compressed),
}


def analyzed_masks(pictures: dict, model: str) -> dict:
    """Every picture stands alone: without a rate, nothing carries over from one to the next."""
    with tempfile.TemporaryDirectory() as scratch:
        stills = Path(scratch, "stills")
        stills.mkdir()
        for key, picture in pictures.items():
            cv2.imwrite(stills / f"{key}.png", picture)
        command = ["analyze", stills, "-o", Path(scratch, "out"), "--masks", "--model", model]
        subprocess.run([sys.executable, "-m", "catsg", *command], check=True, capture_output=True)
        return {key: read_mask(Path(scratch, f"out/stills/masks/{key}.png")) for key in pictures}


def cadis(name: str, model: str, camera=lambda array: array) -> MaskConfusion:
    surgery = next(s for s in open_dataset(DATA / "cadis").surgeries if s.name == name)
    pictures = {key: camera(cv2.imread(path)) for key, path in surgery.stills.items()}
    confusion = MaskConfusion(CATSG)
    for key, mask in analyzed_masks(pictures, model).items():
        confusion.add(camera(surgery.masks[key]), mask)
    return confusion


def hospital_frames() -> list:
    """Each labelled frame, with its pupil (lens included) and its instruments, which lie on top."""
    frames = []
    for path in sorted(DATA.glob("cataract1k/labelled/*")):
        case = DATA / f"cataract1k/segment_annotations/cases/case_{path.stem[4:8]}"
        coco = json.loads((case / "annotations/instances.json").read_text())
        names = {category["id"]: category["name"].lower() for category in coco["categories"]}
        image = next(i for i in coco["images"] if Path(i["file_name"]).stem == path.stem)
        pupil, instruments = np.zeros((2, image["height"], image["width"]), np.uint8)
        for shape in coco["annotations"]:
            name = names[shape["category_id"]]
            if shape["image_id"] == image["id"] and not name.startswith("cornea"):
                for points in shape["segmentation"]:
                    layer = pupil if name.startswith("pupil") or name == "lens" else instruments
                    cv2.fillPoly(layer, [np.reshape(points, (-1, 2)).round().astype(np.int32)], 1)
        frames.append((cv2.imread(path), pupil > instruments, instruments > 0))
    return frames


def hospital_scores(frames: list, masks: list) -> dict:
    found = np.stack(masks)
    pairs = {
        "pupil": (found == PUPIL, np.stack([frame[1] for frame in frames])),
        "instruments": ((found >= INSTRUMENT) & (found < 255), np.stack([f[2] for f in frames])),
    }
    return {
        name: round(100 * float((a & b).sum() / (a | b).sum()), 1) for name, (a, b) in pairs.items()
    }


def one_pupil_in_one_iris(raw) -> bool:
    """Each is one region once instruments bridge it, ignoring pieces under 0.1 % of the picture."""

    def regions(parts):
        inside = np.isin(raw, parts)
        labels = cv2.connectedComponents((inside | (raw == INSTRUMENT)).view(np.uint8))[1]
        return int((np.bincount(labels[inside], minlength=1) > 1e-3 * raw.size).sum())

    if regions([PUPIL]) != 1 or regions([IRIS]) < 1 or regions([PUPIL, IRIS]) != 1:
        return False
    hull = cv2.convexHull(cv2.findNonZero((raw == IRIS).view(np.uint8)))
    return cv2.fillConvexPoly(np.zeros_like(raw), hull, 1)[raw == PUPIL].mean() > 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--other-cameras", action="store_true")
    arguments = parser.parse_args()

    plain = cadis("Video24", arguments.model)
    for grouping in ("cadis8", "cadis17"):
        scores = plain.scores(grouping)
        print(f"Video24, {grouping}: mIoU {scores['miou']:.1f}")
        for name, row in scores.per_class.items():
            print(f"  {name:18} {row['iou']:5.1f}  in {row['frames']} frames")

    frames = hospital_frames()
    masks = analyzed_masks({n + 1: frame[0] for n, frame in enumerate(frames)}, arguments.model)
    print(f"Second hospital, {len(frames)} frames: IoU", hospital_scores(frames, [*masks.values()]))

    unlabelled = sorted(DATA.glob("cataract1k/frames/*"))
    later, segmenter = unlabelled[len(unlabelled) // 2 :], Model(arguments.model).load("segmenter")
    pictures = (Sample.of_array(1, None, read_still(path)).rgb(segmenter.size) for path in later)
    raws = (best_layer(segmenter.run(picture)[0][0], segmenter.size) for picture in pictures)
    good = sum(map(one_pupil_in_one_iris, raws))
    print(f"Its later frames, before clean-up: one pupil in one iris in {good} of {len(later)}")

    for name, camera in CAMERAS.items() if arguments.other_cameras else ():
        miou = cadis("Video24", arguments.model, camera).scores("cadis17")["miou"]
        print(f"Video24 {name}: {miou:.1f} ({miou - plain.scores('cadis17')['miou']:+.1f})")


if __name__ == "__main__":
    main()
