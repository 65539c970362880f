"""False path length from the default model's masks, as a camera moves over real stills."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

import catsg
from benchmarks.data import DATA
from benchmarks.footage import drift, encode, noisy
from benchmarks.measures import summed_mm
from catsg.measures.surgery import measure

SIZE = 960, 540
TIMES_S = np.arange(40) / 5


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for still in sorted(DATA.glob("cadis/Video24/Images/*"))[5::18]:
            video, picture = Path(scratch, f"{still.stem}.mp4"), cv2.imread(still)
            encode(video, noisy(drift(picture, time_s, SIZE) for time_s in TIMES_S), SIZE, fps=5)
            graphs = catsg.analyze(video)
            uses = [use for use in measure(graphs).whole.instruments.values() if use.tracked_s]
            path_mm, tracked_s = sum(u.path_mm for u in uses), sum(u.tracked_s for u in uses)
            rows.append((tracked_s, path_mm, summed_mm(graphs)))
            print(
                "{}: tracked {:.0f} s, {:.1f} mm, plain sum {:.1f} mm".format(still.stem, *rows[-1])
            )
    tracked_s, path_mm, plain_mm = np.sum(rows, 0)
    print(f"mm a minute: {60 * path_mm / tracked_s:.1f}, plain sum {60 * plain_mm / tracked_s:.1f}")


if __name__ == "__main__":
    main()
