"""Test footage: a camera that moves over real stills, with sensor noise."""

import tempfile
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.data import DATA

FPS = Fraction(7500, 257)
CACHE = Path(tempfile.gettempdir(), "catsg-footage")
STILL_S = 2.0
ENCODED_S = 20


def drift(picture, time_s: float, size: tuple[int, int], reach: float = 1.0):
    """Pan by up to 3 % and zoom by up to 3 %, within seconds. At time 0 nothing has moved."""
    width, height = size
    zoom = 1 + reach * 0.03 * np.sin(0.9 * time_s)
    pan = reach * 0.03 * np.array([np.sin(1.3 * time_s) * width, np.sin(1.7 * time_s) * height])
    scale = zoom * np.array(size) / picture.shape[1::-1]
    move = np.column_stack([np.diag(scale), pan + (1 - zoom) * np.array(size) / 2])
    return cv2.warpAffine(picture, move, size, borderMode=cv2.BORDER_REFLECT)


def noisy(pictures: Iterable, sigma: float = 3.0) -> Iterator:
    rng, noise = np.random.default_rng(0), None
    for picture in pictures:
        if noise is None:
            noise = (
                rng.normal(0, sigma, (2 * len(picture), *picture.shape[1:])).round().astype("i1")
            )
        start = rng.integers(len(picture))
        yield cv2.add(picture, noise[start : start + len(picture)], dtype=cv2.CV_8U)


def encode(path: Path, pictures: Iterable, size: tuple[int, int], b_frames: bool = True, fps=FPS):
    """H.264 at 10 Mbit/s for 1080p, and in proportion for other sizes."""
    options = {"preset": "veryfast"} | ({} if b_frames else {"bf": "0"})
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", fps, options)
        stream.width, stream.height = size
        stream.bit_rate = round(10e6 * size[0] * size[1] / (1920 * 1080))
        for picture in pictures:
            planes = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())


def _repeat(source: Path, path: Path, seconds: float) -> None:
    with av.open(path, "w") as container:
        stream, offset = None, 0
        for _ in range(int(np.ceil(seconds / ENCODED_S))):
            with av.open(source) as piece:
                video = piece.streams.video[0]
                stream = stream or container.add_stream_from_template(video)
                for packet in piece.demux(video):
                    if packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                        packet.stream = stream
                        container.mux(packet)
                offset += video.duration


def footage(seconds: float, size: tuple[int, int] = (1920, 1080), b_frames: bool = True) -> Path:
    """Video24's stills, another every 2 s. Longer footage repeats the first 20 s. Made once."""
    path = CACHE / f"{seconds:g}s-{size[0]}x{size[1]}{'' if b_frames else '-no-b'}.mp4"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        draft = path.with_name(f"draft-{path.name}")
        if seconds > ENCODED_S:
            _repeat(footage(ENCODED_S, size, b_frames), draft, seconds)
        else:
            stills = [cv2.imread(p) for p in sorted(DATA.glob("cadis/Video24/Images/*"))[1::14]]
            times = np.arange(round(seconds * FPS)) / float(FPS)
            moved = (drift(stills[int(t / STILL_S) % len(stills)], t, size) for t in times)
            encode(draft, noisy(moved), size, b_frames)
        draft.replace(path)
    return path
