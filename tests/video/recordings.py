"""One scene, recorded in every way that a microscope might, with a frame counter along its top."""

from dataclasses import dataclass, field
from fractions import Fraction
from itertools import cycle

import av
import cv2
import numpy as np
from av.filter import Graph

BITS = 10
X264 = {"preset": "ultrafast", "crf": "18", "bf": "3", "g": "15"}


@dataclass(frozen=True)
class Kind:
    suffix: str = "mp4"
    codec: str = "libx264"
    fps: Fraction = Fraction(30)
    size: tuple[int, int] = (320, 180)
    """Stored width and height, before any rotation."""
    pix_fmt: str = "yuv420p"
    options: dict = field(default_factory=lambda: X264)
    lengths: tuple[int, ...] = (1,)
    """Of successive frames, in units of 1 / fps."""
    start_s: int = 0
    first_field: str | None = None
    pixel_aspect: Fraction | None = None
    rotation: int = 0
    mirrored: bool = False
    inside: tuple[float, float, float, float] = (0, 0, 1, 1)
    """Where the scene lies among black bars."""
    later_size: tuple[int, int] | None = None
    sound: bool = False
    cover: bool = False
    full_range_709: bool = False

    def times(self, seconds):
        times, lengths = [Fraction(0)], cycle(self.lengths)
        while times[-1] < seconds - 1e-9:
            times.append(times[-1] + next(lengths) / Fraction(self.fps))
        return times[:-1]


NTSC = Fraction(30000, 1001)
MPEG = {"b": "3M", "bf": "2"}
KINDS = {
    "plain": Kind(),
    "cataracts_rate": Kind(fps=Fraction(2919, 100)),
    "3_fps": Kind(fps=3),
    "60_fps": Kind(fps=2 * NTSC),
    "mkv": Kind("mkv", fps=NTSC),
    "avi_h264": Kind("avi"),
    "avi_mjpeg": Kind("avi", "mjpeg", 25, pix_fmt="yuvj422p", options={"b": "8M"}),
    "mov_prores": Kind("mov", "prores", pix_fmt="yuv422p10le", options={}),
    "hevc_10_bit": Kind(
        codec="libx265",
        pix_fmt="yuv420p10le",
        options={"preset": "ultrafast", "crf": "18", "x265-params": "log-level=none:pools=none"},
    ),
    "mpeg_ts_late_start": Kind("ts", fps=NTSC, start_s=3000),
    "mkv_late_start": Kind("mkv", start_s=7),
    "mp4_late_start": Kind(start_s=7),
    "mpeg_2": Kind("mpg", "mpeg2video", 25, options=MPEG),
    "wmv": Kind("wmv", "wmv2", options={"b": "3M"}),
    "variable_rate": Kind(fps=60, lengths=(2, 1, 5, 2, 2, 17, 1, 3)),
    "variable_rate_mkv": Kind("mkv", fps=60, lengths=(2, 1, 5, 2, 2, 17, 1, 3)),
    "interlaced_top_first": Kind("ts", size=(320, 360), pixel_aspect=2, first_field="tff"),
    "interlaced_bottom_first": Kind(
        "mpg", "mpeg2video", 25, (640, 360), options=MPEG, first_field="bff"
    ),
    "non_square_pixels": Kind(size=(240, 180), pixel_aspect=Fraction(4, 3)),
    "rotated_90": Kind(rotation=90),
    "rotated_180": Kind("mov", rotation=180),
    "rotated_270_mirrored": Kind(rotation=270, mirrored=True),
    "letterbox_4_3": Kind(size=(320, 240), inside=(0, 0.125, 1, 0.875)),
    "pillarbox": Kind(size=(400, 180), inside=(0.1, 0, 0.9, 1)),
    "4k": Kind(fps=5, size=(3840, 2160), options={"preset": "ultrafast"}),
    "size_changes": Kind("ts", later_size=(480, 270)),
    "sound_and_cover": Kind(sound=True, cover=True),
    "longer_sound_mkv": Kind("mkv", sound=True),
    "full_range_709": Kind(full_range_709=True),
}
COLOUR = (200, 90, 40)


def plain_scene(_time_s):
    return np.full((180, 320, 3), COLOUR, np.uint8)


def with_counter(rgb, number):
    rgb, (height, width) = rgb.copy(), rgb.shape[:2]
    for bit in range(BITS):
        cell = slice(bit * width // (2 * BITS), (bit + 1) * width // (2 * BITS))
        rgb[: height // 12, cell] = 230 if number >> bit & 1 else 60
    return rgb


def read_counter(sample, inside=None):
    rgb = sample.rgb((96, 16 * BITS), inside)
    return sum(int(rgb[3, 8 * bit + 4].mean() > 145) << bit for bit in range(BITS))


def record(path, kind=KINDS["plain"], seconds=2, scene=plain_scene, first=1, options=None):
    """Frame n carries the number n, counted from `first`."""
    numbered = list(enumerate(kind.times(seconds), first))
    if kind.later_size:
        # Transport streams may simply follow one another.
        half = len(numbered) // 2
        _encode(path, kind, kind.size, numbered[:half], scene, options)
        early = path.read_bytes()
        _encode(path, kind, kind.later_size, numbered[half:], scene, options)
        path.write_bytes(early + path.read_bytes())
    else:
        _encode(path, kind, kind.size, numbered, scene, options)
    return path


def _encode(path, kind, size, numbered, scene, options):
    with av.open(f"file:{path}", "w", options=options) as file:
        if kind.cover:
            cover = file.add_stream("png", 1)
            cover.cctx.width, cover.cctx.height, cover.cctx.pix_fmt = 640, 640, "rgb24"
            cover.disposition = av.stream.Disposition.attached_pic
        stream = _add_video(file, kind, size)
        if kind.sound:
            _write_silence(file, file.add_stream("aac", 8000), numbered[-1][1] + 1)
        if kind.cover:
            file.mux(cover.encode(av.VideoFrame.solid(640, 640, format="rgb24")) + cover.encode())
        for number, time_s in numbered:
            rgb = _stored(with_counter(scene(time_s), number), kind, size)
            if kind.first_field:
                later = _stored(with_counter(scene(time_s), ~number), kind, size)
                second = slice(kind.first_field == "tff", None, 2)
                rgb[second] = later[second]
            frame = _in_format(rgb, kind)
            frame.pts = round((time_s + kind.start_s) * kind.fps)
            frame.time_base = 1 / Fraction(kind.fps)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def _add_video(file, kind, size):
    interlacing = {"flags": "+ildct+ilme"} if kind.first_field else {}
    stream = file.add_stream(kind.codec, kind.fps, options=kind.options | interlacing)
    codec = stream.codec_context
    codec.width, codec.height = size[::-1] if kind.rotation % 180 else size
    codec.pix_fmt, codec.thread_count = kind.pix_fmt, 1
    if kind.pixel_aspect:
        codec.sample_aspect_ratio = kind.pixel_aspect
    if kind.rotation:
        stream.set_display_rotation(kind.rotation, hflip=kind.mirrored)
    if kind.full_range_709:
        codec.colorspace, codec.color_range = 1, 2
    return stream


def _stored(rgb, kind, size):
    x1, y1, x2, y2 = (round(part * side) for part, side in zip(kind.inside, size * 2, strict=True))
    canvas = np.zeros((size[1], size[0], 3), np.uint8)
    method = cv2.INTER_AREA if x2 - x1 < rgb.shape[1] else cv2.INTER_LINEAR
    canvas[y1:y2, x1:x2] = cv2.resize(rgb, (x2 - x1, y2 - y1), interpolation=method)
    # A player turns the picture anticlockwise and then mirrors it.
    canvas = canvas[:, ::-1] if kind.mirrored else canvas
    return np.ascontiguousarray(np.rot90(canvas, -kind.rotation // 90))


def _in_format(rgb, kind):
    colours = {"dst_colorspace": "ITU709", "dst_color_range": "JPEG"} if kind.full_range_709 else {}
    frame = av.VideoFrame.from_ndarray(rgb).reformat(format=kind.pix_fmt, threads=1, **colours)
    if not kind.first_field:
        return frame
    graph = Graph()
    source = graph.add_buffer(frame, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("setfield", kind.first_field), graph.add("buffersink"))
    graph.vpush(frame)
    return graph.vpull()


def _write_silence(file, stream, seconds):
    silence = av.AudioFrame.from_ndarray(
        np.zeros((2, int(8000 * seconds)), np.float32), "fltp", "stereo"
    )
    silence.sample_rate, silence.pts = 8000, 0
    file.mux(stream.encode(silence) + stream.encode())
