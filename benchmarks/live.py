"""Delay and memory of `catsg live` on 1080p at 30 fps, sent over loopback at its own pace.

A delay runs from just before a frame's packet is sent to when its line has been read.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from itertools import cycle, islice

import av
import numpy as np
import psutil

from benchmarks.footage import ENCODED_S, footage

FPS = 30


def send(server, source, container: str, seconds: float, sent_at: list[float]) -> None:
    with av.open(source) as file, server.accept()[0] as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        packets = [(bytes(p), p.is_keyframe) for p in file.demux(video=0) if p.size]

        class Wire:
            write = client.sendall

        options = {"flush_packets": "1", "max_delay": "0"}
        with av.open(Wire(), "w", container, options=options) as output:
            stream = output.add_stream_from_template(file.streams.video[0])
            start = time.monotonic()
            for number, (data, key) in enumerate(islice(cycle(packets), round(seconds * FPS))):
                packet = av.Packet(data)
                packet.stream, packet.is_keyframe = stream, key
                packet.time_base = av.rational.AVRational(1, FPS)
                packet.pts = packet.dts = number
                time.sleep(max(0, start + number / FPS - time.monotonic()))
                sent_at.append(time.monotonic())
                output.mux(packet)


def measure(source, container: str, seconds: float) -> None:
    sent_at, delays_ms, own_ms, memory_mb = [], [], [], []
    with socket.create_server(("127.0.0.1", 0)) as server, tempfile.TemporaryDirectory() as output:
        sender = threading.Thread(target=send, args=(server, source, container, seconds, sent_at))
        sender.daemon = True
        sender.start()
        url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        words = [sys.executable, "-m", "catsg", "live", url, "-o", output, "--patience", "0"]
        with psutil.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            for text in process.stdout:
                now, line = time.monotonic(), json.loads(text)
                delays_ms.append(1000 * (now - sent_at[line["frame"] - 1]))
                own_ms.append(1000 * line["delay_s"])
                memory_mb.append(process.memory_info().rss / 1e6)
            if process.wait() or not delays_ms:
                raise SystemExit("catsg live failed")
    median, p99, worst = np.percentile(delays_ms, [50, 99, 100])
    tenths = [np.median(part) for part in np.array_split(memory_mb, 10)]
    print(
        f"{container}, {seconds:g} s: {len(delays_ms)} lines of {round(seconds * 5)}; "
        f"delay median {median:.0f} ms, 99th percentile {p99:.0f} ms, worst {worst:.0f} ms "
        f"(from decoded frame to line: median {np.median(own_ms):.0f} ms); "
        f"memory {tenths[1]:.0f} MB in the second tenth, {tenths[-1]:.0f} MB in the last",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--container", choices=["flv", "mpegts"], nargs="+", default=["flv"])
    options = parser.parse_args()
    source = footage(min(ENCODED_S, options.seconds), b_frames=False)
    for container in options.container:
        measure(source, container, options.seconds)


if __name__ == "__main__":
    main()
