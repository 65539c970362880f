"""`catsg search` over many simulated surgeries: the first reading, and every search after it."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from catsg.pipeline.library import INDEX, _Index, _sources, open_library
from catsg.simulator.surgery import simulate_graphs

QUERIES = (
    ["--instrument", "Ph. Handpiece", "--predicate", "Holding", "--step", "Nucleus Breaking"],
    ["--instrument", "Cap. Forceps"],
    ["--predicate", "Close to"],
)


def fill(folder, surgeries, distinct):
    """Hard links to a few surgeries. Gives the seconds that reading one takes."""
    for n in range(distinct):
        simulate_graphs(n).save(folder / f"case{n}.json")
    start = time.perf_counter()
    open_library([folder])
    reading_s = (time.perf_counter() - start) / distinct
    for n in range(distinct, surgeries):
        os.link(folder / f"case{n % distinct}.json", folder / f"case{n}.json")
    return reading_s


def copy_index(folder, distinct):
    """Give each link its original's entry, which is what reading it would give."""
    index = msgspec.msgpack.decode((folder / INDEX).read_bytes(), type=_Index)
    for source in _sources(folder, None):
        original = index.digests[f"case{int(source.key.removeprefix('case')) % distinct}"]
        index.digests[source.key] = msgspec.structs.replace(original, name=source.key)
    (folder / INDEX).write_bytes(msgspec.msgpack.encode(index))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surgeries", type=int, default=1000)
    parser.add_argument("--distinct", type=int, default=20)
    parser.add_argument("--read-all", action="store_true", help="read the links as well")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        reading_s = fill(folder, arguments.surgeries, arguments.distinct)
        if arguments.read_all:
            open_library([folder])
        else:
            copy_index(folder, arguments.distinct)
        start = time.perf_counter()
        json.loads((folder / "case0.json").read_bytes())
        plain_s = time.perf_counter() - start
        print(f"first reading: {reading_s:.3f} s a surgery; json.load alone: {plain_s:.3f} s")
        print(f"index of {arguments.surgeries}: {(folder / INDEX).stat().st_size / 1e6:.1f} MB")
        for query in QUERIES:
            command = [sys.executable, "-m", "catsg", "search", scratch, *query]
            start, before = time.perf_counter(), sum(os.times()[2:4])
            said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
            wall_s, cpu_s = time.perf_counter() - start, sum(os.times()[2:4]) - before
            print(f"{wall_s:.2f} s ({cpu_s:.2f} s of CPU)  {' '.join(query)}  {said.strip()}")


if __name__ == "__main__":
    main()
