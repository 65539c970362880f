"""What encoding only the changed patches costs in accuracy.

Each labelled frame ends a noisy 2-second clip in which the camera pans and zooms and the frame's
instruments slide and swing against the eye. Video24's runs of stills 10 frames apart are
real motion.
"""

import argparse

import cv2
import numpy as np

from benchmarks.data import DATA
from benchmarks.footage import FPS, drift, noisy
from benchmarks.masks import hospital_frames, hospital_scores
from catsg.formats.dataset import open_dataset
from catsg.graph.cataract import CATSG
from catsg.graph.enlarging import resize_mask
from catsg.inference.analyzer import Analyzer
from catsg.inference.model_folder import Model
from catsg.metrics.masks import MaskConfusion
from catsg.video.sample import Sample
from catsg.video.stills import read_still

SIZE = (512, 288)
TIMES_S = np.arange(-9, 1) / 5


def moving_clip(rgb, instruments):
    picture = cv2.resize(rgb, SIZE, interpolation=cv2.INTER_AREA)
    share = cv2.resize(instruments.astype(np.float32), SIZE, interpolation=cv2.INTER_AREA)
    hole = cv2.dilate((share > 0).view(np.uint8), None)
    behind = cv2.inpaint(picture, hole, 2, cv2.INPAINT_TELEA)
    for time_s in TIMES_S[:-1]:
        move = cv2.getRotationMatrix2D((256, 288), 6 * np.sin(2 * time_s), 1)
        move[1, 2] -= 20 * time_s
        tool, cover = (cv2.warpAffine(layer, move, SIZE) for layer in (picture, share))
        yield drift(cv2.blendLinear(tool, behind, cover, 1 - cover), time_s, SIZE)
    yield picture


def last_masks(model: Model, rgb, instruments) -> dict:
    """The clip's last picture alone, and at the end of its clip."""
    clip, analyzer = list(noisy(moving_clip(rgb, instruments), sigma=1)), Analyzer(model)
    for key, picture in enumerate(clip):
        in_video = analyzer.add(Sample.of_array(key + 1, key / 5, picture)).mask
    alone = model.load("segmenter")(clip[-1][None]).mask
    return {
        "alone": resize_mask(alone, rgb.shape[:2]),
        "video": resize_mask(in_video, rgb.shape[:2]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    model = Model(parser.parse_args().model)
    surgery = next(s for s in open_dataset(DATA / "cadis").surgeries if s.name == "Video24")
    made, real = ({way: MaskConfusion(CATSG) for way in ("alone", "video")} for _ in range(2))
    analyzer = Analyzer(model)
    for key, path in sorted(surgery.stills.items()):
        rgb, truth = read_still(path), surgery.masks[key]
        moving = (truth >= len(CATSG.anatomy)) & (truth != CATSG.id("object", "Marker"))
        for way, mask in last_masks(model, rgb, moving).items():
            made[way].add(truth, mask)
        now = analyzer.prepare(Sample.of_array(key, float(key / FPS), rgb))
        for way, found in {
            "alone": analyzer.segmenter(now.picture[None]),
            "video": analyzer.add(now),
        }.items():
            if key - 10 in surgery.stills:
                real[way].add(truth, resize_mask(found.mask, truth.shape))
    for title, confusions in {"Moving clips": made, "Real runs of stills": real}.items():
        scores = {way: round(c.scores("cadis17")["miou"], 1) for way, c in confusions.items()}
        print(f"{title}, Video24, mIoU on 17 classes: {scores}")
    frames = hospital_frames()
    masks = [last_masks(model, picture[..., ::-1].copy(), tools) for picture, _, tools in frames]
    for way in ("alone", "video"):
        print(f"Second hospital, {way}:", hospital_scores(frames, [mask[way] for mask in masks]))


if __name__ == "__main__":
    main()
