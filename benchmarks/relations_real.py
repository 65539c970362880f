"""The relation head on real pixels whose motion is known, through the streaming analyzer.

held: stills with an instrument, each shown for 10 s, as they are, with sensor noise, and
      under a moving microscope. The analyzer segments the first two kinds about once each.
slid: an instrument, cut out by its mask, slid along its axis across the limbus of another still.
"""

import argparse
from collections import Counter
from itertools import islice

import cv2
import numpy as np

from benchmarks.data import DATA
from benchmarks.footage import drift, noisy
from catsg.formats.dataset import open_dataset
from catsg.graph.cataract import CATSG
from catsg.graph.enlarging import resize_mask
from catsg.graph.grounding import ground
from catsg.inference.analyzer import Analyzer
from catsg.inference.model_folder import Model
from catsg.video.sample import Sample
from catsg.video.stills import read_still

HEIGHT, WIDTH = 288, 512
MOTION = ("Inserting", "Retracting", "Pushing", "Pulling")
TOOLS = [tool for tool in np.flatnonzero(CATSG.is_instrument) if CATSG.objects[tool] != "Marker"]
HOLDS = {"as they are": (0, 0), "with noise": (2, 0), "with noise, pan and zoom": (2, 1)}
"""Deviation of the noise in grey levels, and reach of the microscope."""
WAY, REST = 10, 4
"""Records of each slide, and of the rest between the two."""
INSIDE, OUTSIDE, FARTHEST = 0.7, 1.1, 1.4
"""In limbus radii from the eye's centre. The tip must get inside one and outside the next."""


def analyzed(model: Model, pictures):
    """Pictures 0.2 s apart, with all seven predicates."""
    analyzer = Analyzer(model, all_predicates=True)
    for index, picture in enumerate(pictures):
        analyzer.add(Sample.of_array(index + 1, index / 5, picture))
    return analyzer.take()[0]


def records_with(graphs, predicate: str):
    rows = graphs.semantic
    return np.unique(rows["record"][rows["predicate"] == CATSG.id("predicate", predicate)])


def labelled_stills(videos: list[str]) -> list:
    return [
        (
            cv2.resize(read_still(path), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA),
            resize_mask(surgery.masks[key], (HEIGHT, WIDTH)),
        )
        for surgery in open_dataset(DATA / "cadis").surgeries
        if surgery.name in videos
        for key, path in sorted(surgery.stills.items())
    ]


def held(model: Model, stills: list, count: int) -> None:
    pictures = [picture for picture, mask in stills if np.isin(mask, TOOLS).mean() > 0.002]
    chosen = [pictures[n] for n in np.linspace(0, len(pictures) - 1, count).astype(int)]
    for name, (sigma, reach) in HOLDS.items():
        found, spoilt, with_tool = Counter(), 0, 0
        for picture in chosen:
            clip = (drift(picture, record / 5, (WIDTH, HEIGHT), reach) for record in range(50))
            graphs = analyzed(model, noisy(clip, sigma))
            counts = Counter({p: len(records_with(graphs, p)) for p in MOTION})
            found, spoilt = found + counts, spoilt + (counts.total() > 0)
            with_tool += graphs.present[:, TOOLS].any()
        print(
            f"Held for 10 s, {name}: a motion predicate on {spoilt} of {count} stills "
            f"({found.total()} in {50 * count} records: {dict(found)}); "
            f"an instrument was found in {with_tool}"
        )


def slide(source, background):
    """The clip, or None unless the tip crosses the limbus while it is in view.

    The instrument is never slid past where it lay, which would show the end where it was cut off.
    """
    (picture, mask), (behind, eye) = source, background
    tool = max(TOOLS, key=lambda tool: (mask == tool).sum())
    cut, limbus = mask == tool, ground(eye, CATSG).limbus * (WIDTH, HEIGHT, HEIGHT)
    if cut.mean() < 0.002 or cut[1:-1, 1:-1].sum() == cut.sum():
        return None
    points, tip = np.argwhere(cut)[:, ::-1], ground(mask, CATSG).tip[tool] * (WIDTH, HEIGHT)
    axis = np.linalg.eigh(np.cov(points.T))[1][:, 1]
    axis *= np.sign((tip - points.mean(0)) @ axis)
    places = tip - np.arange(WIDTH)[:, None] * axis
    radii = np.linalg.norm(places - limbus[:2], axis=1) / limbus[2]
    in_view = ((places > 0) & (places < (WIDTH, HEIGHT))).all(1)
    reach = int(np.argmax((radii > FARTHEST) | ~in_view))
    if not (radii[0] < INSIDE and radii[reach] > OUTSIDE):
        return None
    way_in = np.linspace(reach, 0, WAY + 1)
    clip = []
    for back in (*way_in, *[0] * REST, *way_in[-2::-1]):
        move = np.column_stack([np.eye(2), -back * axis])
        tool_picture, cover = (
            cv2.warpAffine(layer, move, (WIDTH, HEIGHT)) for layer in (picture, np.float32(cut))
        )
        clip.append(cv2.blendLinear(tool_picture, behind, cover, 1 - cover))
    return clip


def slides(stills: list):
    """Each instrument once, over one of the ten emptiest stills, whose own is painted out."""
    random, backgrounds = np.random.default_rng(0), []
    emptiest = np.argsort([np.isin(mask, TOOLS).sum() for _, mask in stills], kind="stable")
    for picture, mask in (stills[n] for n in emptiest[:10]):
        hole = cv2.dilate(np.isin(mask, TOOLS).view(np.uint8), None, iterations=2)
        backgrounds.append((cv2.inpaint(picture, hole, 3, cv2.INPAINT_TELEA), mask))
    for source in random.permutation(emptiest[10:]):
        clips = (slide(stills[source], backgrounds[n]) for n in random.permutation(10))
        yield from islice(filter(None, clips), 1)


def slid(model: Model, stills: list, count: int) -> None:
    """Each way needs its predicate on 3 of its 10 records, and the opposite on at most 1."""
    tallies = []
    for clip in islice(slides(stills), count):
        graphs = analyzed(model, noisy(clip, 2))
        ways = np.arange(1, WAY + 1), np.arange(len(clip) - WAY, len(clip))
        tallies.append(
            [[np.isin(way, records_with(graphs, p)).sum() for p in MOTION[:2]] for way in ways]
        )
    counts = np.array(tallies)
    right, wrong = counts[:, [0, 1], [0, 1]], counts[:, [0, 1], [1, 0]]
    passed = ((right >= 3) & (wrong <= 1)).all(1)
    print(
        f"Slid: Inserting on the way in and Retracting on the way out in {passed.sum()} of "
        f"{len(passed)} clips. Of the moving records, {right.mean() / WAY:.0%} have the right "
        f"predicate and {wrong.mean() / WAY:.1%} the opposite."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--videos", nargs="+", default=["Video24"], help="of CaDIS")
    parser.add_argument("--held", type=int, default=30, help="stills")
    parser.add_argument("--slid", type=int, default=50, help="clips")
    arguments = parser.parse_args()
    model, stills = Model(arguments.model), labelled_stills(arguments.videos)
    if arguments.held:
        held(model, stills, arguments.held)
    if arguments.slid:
        slid(model, stills, arguments.slid)


if __name__ == "__main__":
    main()
