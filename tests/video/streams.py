"""A camera's server, on loopback."""

import itertools
import re
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

import av

from catsg.video import feed


@contextmanager
def serving(*connections):
    """Gives a URL. Each connection is a list of bytes to send and of seconds to pause."""

    def serve():
        with server, suppress(OSError):
            for pieces in connections:
                with server.accept()[0] as client:
                    for piece in pieces:
                        client.sendall(piece) if isinstance(piece, bytes) else time.sleep(piece)
                    # Closing with a request unread would reset the connection.
                    client.shutdown(socket.SHUT_WR)
                    while client.recv(4096):
                        pass

    server = socket.create_server(("127.0.0.1", 0))
    server.settimeout(60)
    port = server.getsockname()[1]
    threading.Thread(target=serve, daemon=True).start()
    yield f"tcp://127.0.0.1:{port}"


@contextmanager
def rtsp_camera(path):
    """Gives the URL of a server that plays a raw H.264 file without B-frames once, at 30 fps."""
    description = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:v\r\n"
    with av.open(path) as file:
        frames = [bytes(packet) for packet in file.demux() if packet.size]

    def rtp_packets():
        numbers = itertools.count()
        for count, frame in enumerate(frames):
            units = re.split(b"\x00?\x00\x00\x01", frame)[1:]
            for unit in units:
                kind = 96 | 128 * (unit is units[-1])
                header = struct.pack(">BBHII", 128, kind, next(numbers), 3000 * count, 1)
                yield struct.pack(">cBH", b"$", 0, len(header + unit)) + header + unit

    def serve():
        with server, suppress(OSError), server.accept()[0] as client:
            while request := client.recv(4096).decode(errors="replace"):
                if not (turn := re.search(r"CSeq: \d+", request)):
                    continue
                body = description * request.startswith("DESCRIBE")
                headers = [turn[0], "Session: 1", "Transport: RTP/AVP/TCP;interleaved=0-1"]
                lines = ["RTSP/1.0 200 OK", *headers, f"Content-Length: {len(body)}", "", body]
                client.sendall("\r\n".join(lines).encode())
                if request.startswith("PLAY"):
                    client.sendall(b"".join(rtp_packets()))
                    client.shutdown(socket.SHUT_WR)

    server = socket.create_server(("127.0.0.1", 0))
    server.settimeout(60)
    port = server.getsockname()[1]
    threading.Thread(target=serve, daemon=True).start()
    yield f"rtsp://127.0.0.1:{port}/eye"


def never_late(monkeypatch):
    """No sample is dropped, however busy the machine is."""
    monkeypatch.setattr(feed.Feed, "_late_s", lambda self, time_s: -600)
    monkeypatch.setattr(feed, "_BEHIND_S", 600)
