"""Ten times the length, and ten times the number of videos.

All runs share one warm process, so that start-up does not flatter the larger ones.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.footage import footage
from catsg.pipeline.batch import analyze_many

SIZE = (640, 360)


def run(video: Path, copies: int) -> tuple[float, float]:
    """Wall and processor seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        inputs = [shutil.copy(video, Path(scratch, f"{n}.mp4")) for n in range(copies)]
        wall, processor = time.perf_counter(), time.process_time()
        outcomes = analyze_many(inputs, Path(scratch, "out"))
        taken = time.perf_counter() - wall, time.process_time() - processor
    if errors := [outcome.error for outcome in outcomes if outcome.status != "analyzed"]:
        raise SystemExit(errors[0])
    return taken


def compare(title: str, small: tuple[float, float], large: tuple[float, float]) -> None:
    print(
        f"{title}: {small[0]:.1f} s and {large[0]:.1f} s, {large[0] / small[0]:.1f}x; "
        f"processor time {large[1] / small[1]:.1f}x",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="of the shorter video")
    parser.add_argument("--videos", type=int, default=3, help="in the smaller batch")
    options = parser.parse_args()
    seconds, videos, brief = options.seconds, options.videos, footage(2, SIZE)
    short, long = footage(seconds, SIZE), footage(10 * seconds, SIZE)
    run(brief, 1)
    compare(f"{seconds} s and {10 * seconds} s of video", run(short, 1), run(long, 1))
    compare(f"{videos} and {10 * videos} videos", run(brief, videos), run(brief, 10 * videos))


if __name__ == "__main__":
    main()
