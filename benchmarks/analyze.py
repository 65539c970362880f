"""The whole `catsg analyze` process against a plain threaded decode of the same file."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

from benchmarks.footage import footage

DECODE = """
import av, sys
with av.open(sys.argv[1]) as video:
    video.streams.video[0].codec_context.thread_type = "AUTO"
    for frame in video.decode(video=0): pass
"""


def run(*words) -> tuple[float, float]:
    """Seconds, and peak resident memory in MB, of one Python process."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while True:
        try:
            peak = max(peak, process.memory_info().rss)
            if process.wait(0.05):
                raise SystemExit(f"failed: {words}")
            return time.perf_counter() - start, peak / 1e6
        except psutil.TimeoutExpired:
            continue


def analyze(video, *options) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as output:
        return run("-m", "catsg", "analyze", video, "-o", output, *options)


def compare(title: str, video, runs: int, *options) -> None:
    pairs = [(run("-c", DECODE, video)[0], *analyze(video, *options)) for _ in range(runs)]
    decode_s, analyze_s, peak_mb = map(statistics.median, zip(*pairs, strict=True))
    ratio = analyze_s / decode_s
    print(
        f"{title}: decode {decode_s:.1f} s, analyze {analyze_s:.1f} s, "
        f"{ratio:.2f}x, {peak_mb:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--others", action="store_true", help="other sizes, lengths and options")
    if parser.parse_args().others:
        compare("10 s of 1080p", footage(10), 1)
        compare("2 min of 480p", footage(120, (854, 480)), 1)
        compare("10 s of 4K", footage(10, (3840, 2160)), 1)
        compare("20 s of 1080p, --masks", footage(20), 1, "--masks")
        compare("20 s of 1080p, --overlay", footage(20), 1, "--overlay")
        seconds, peak_mb = analyze(footage(1200))
        print(f"20 min of 1080p: analyze {seconds:.1f} s, {peak_mb:.0f} MB")
    else:
        compare("2 min of 1080p", footage(120), 5)
        compare("The same without B-frames", footage(120, b_frames=False), 1)
        print(
            f"--help: {statistics.median(run('-m', 'catsg', '--help')[0] for _ in range(5)):.2f} s"
        )


if __name__ == "__main__":
    main()
