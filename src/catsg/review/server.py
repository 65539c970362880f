"""The review app's web server, for this computer's own browser and nothing else."""

import errno
import socket
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from catsg.errors import CatsgError, needs_extra
from catsg.review.archive import Archive
from catsg.review.desk import Change, Desk, OutOfDate
from catsg.review.footage import Source
from catsg.review.pages import render
from catsg.review.playback import BLOCK, block_of
from catsg.review.report import report_html
from catsg.terminal import say

with needs_extra("review"):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.datastructures import Headers
    from starlette.exceptions import HTTPException
    from starlette.middleware import Middleware
    from starlette.requests import Request
    from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
    from starlette.routing import Route
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK, USUAL_PORT = "127.0.0.1", 8754
LARGEST_REQUEST = 1 << 20
_GUARDS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class OwnPagesOnly:
    """Refuses other host names, which DNS rebinding would bring, and other sites' requests."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_GUARDS]
            await send(message)

        headers = Headers(scope=scope)
        host = headers.get("host", "")
        followed_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        allowed = (
            host.partition(":")[0] in (LOOPBACK, "localhost")
            and headers.get("origin", f"http://{host}") == f"http://{host}"
            and (followed_link or headers.get("sec-fetch-site") in (None, "none", "same-origin"))
        )
        refusal = PlainTextResponse("catsg review answers only its own pages", 403)
        await (self.app if allowed else refusal)(scope, receive, guarded)


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def _refused(_: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        return PlainTextResponse(f"the disk refused it: {error.strerror or error}", 507)
    return PlainTextResponse(str(error), 409 if isinstance(error, OutOfDate) else 422)


class Pages:
    """The handlers. Those that are not `async` run on threads of their own."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive

    def _key(self, request: Request) -> str:
        if request.path_params["key"] not in self.archive.folders:
            raise HTTPException(404, "there is no such surgery in this folder")
        return str(request.path_params["key"])

    def _desk(self, request: Request) -> Desk:
        return self.archive.desk(self._key(request))

    def index(self, _: Request) -> Response:
        return HTMLResponse(render("surgeries.html", rows=self.archive.listing()))

    def editor(self, request: Request) -> Response:
        desk = self._desk(request)
        name = desk.result().summary.name
        return HTMLResponse(render("review.html", name=name, surgery=desk.state()))

    def state(self, request: Request) -> Response:
        return _json(self._desk(request).state())

    async def edit(self, request: Request) -> Response:
        if request.headers.get("content-type") != "application/json":
            raise HTTPException(415, "an edit must be sent as application/json")
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > LARGEST_REQUEST:
            raise HTTPException(413, "an edit must state its length, and be at most 1 MB")
        try:
            change = msgspec.json.decode(await request.body(), type=Change)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise CatsgError(f"not an edit: {error}") from error
        return _json(await run_in_threadpool(lambda: self._desk(request).save(change)))

    def scenes(self, request: Request) -> Response:
        result, block = self._desk(request).result(), request.path_params["block"]
        if block * BLOCK >= len(result.graphs):
            raise HTTPException(404)
        return Response(block_of(result, block), media_type="application/octet-stream")

    def footage(self, request: Request) -> Response:
        return _json(self.archive.projector(self._key(request), retry=True).status())

    def video(self, request: Request) -> Response:
        video = self.archive.projector(self._key(request)).video
        if video is None or not video.is_file():
            raise HTTPException(404)
        return FileResponse(video, media_type="video/mp4")

    def still(self, request: Request) -> Response:
        picture = self.archive.projector(self._key(request)).still(request.path_params["frame"])
        if picture is None:
            raise HTTPException(404)
        return Response(picture, media_type="image/jpeg")

    def report(self, request: Request) -> Response:
        result = self._desk(request).result()
        source: Source = {"urls": ["video"]}
        if result.summary.video.stills:
            source = {"stills": [f"stills/{frame}" for frame in result.graphs.frames]}
        return HTMLResponse(report_html(result, source))


def build_app(root: Path) -> Starlette:
    archive = Archive(root)
    pages = Pages(archive)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await run_in_threadpool(archive.close)

    routes = [
        Route("/", pages.index),
        Route("/{key}/", pages.editor),
        Route("/{key}/state", pages.state),
        Route("/{key}/edits", pages.edit, methods=["POST"]),
        Route("/{key}/scenes/{block:int}", pages.scenes),
        Route("/{key}/footage", pages.footage),
        Route("/{key}/video", pages.video),
        Route("/{key}/stills/{frame:int}", pages.still),
        Route("/{key}/report", pages.report),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(OwnPagesOnly)],
        exception_handlers={CatsgError: _refused, OSError: _refused},
        lifespan=lifespan,
    )


def _listen(port: int | None) -> socket.socket:
    """Without a `port`, the usual one if it is free, so that open tabs outlive a restart."""
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = "is in use" if error.errno == errno.EADDRINUSE else "may not be used"
        raise CatsgError(f"port {port} {cause}; choose another --port") from error


def serve(root: Path, port: int | None = None, open_browser: bool = True) -> None:
    app = build_app(root)
    with _listen(port) as listener:
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        print(address, flush=True)
        say("Every edit is saved as it is made. Ctrl-C stops the server.")
        if open_browser:
            webbrowser.open(address)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=1
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
