"""A camera's server, on loopback."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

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


def never_late(monkeypatch):
    """No sample is dropped, however busy the machine is."""
    monkeypatch.setattr(feed.Feed, "_late_s", lambda self, time_s: -600)
    monkeypatch.setattr(feed, "_BEHIND_S", 600)
