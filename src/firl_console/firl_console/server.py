"""The web server, in a thread of its own: the page's files, and a socket for each browser."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from firl_console.access import ADDRESS, Access
from firl_console.board import Frame
from firl_console.commands import Command
from firl_console.session import Reply, Session
from firl_geometry.errors import InputError

MAX_BROWSERS = 8
MAX_MESSAGE = 500_000  # bytes from a browser; a mission is the longest
_SOCKET = "socket"
_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Connection": "close",
}
_REFUSAL = "Open the whole link that FiRL printed when it started. Each run has a new one.\n"


class Server:
    """It listens on loopback alone. `obey` and `on_attach` are called in the server's thread."""

    def __init__(
        self, port: int, obey: Callable[[Command, Reply], None], on_attach: Callable[[], None]
    ) -> None:
        try:
            listener = socket.create_server((ADDRESS, port))
        except OSError as error:
            raise InputError(f"console.port {port} cannot be used: {error.strerror}") from None
        self._access = Access()
        self.link = self._access.link(listener.getsockname()[1])
        self._obey = obey
        self._on_attach = on_attach
        self._files = {path.name: path for path in _PAGE.iterdir() if path.suffix in _TYPES}
        self._sessions: set[Session] = set()
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        serving = self._serve(listener)
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=(serving,), name="server", daemon=True
        )
        self._thread.start()

    @property
    def attached(self) -> bool:
        """Whether any browser is."""
        return bool(self._sessions)

    def show(self, frame: Frame) -> None:
        """Returns at once, however slow a browser is."""
        self._loop.call_soon_threadsafe(self._offer, frame)

    def close(self) -> None:
        """Say goodbye to the browsers, but wait for none."""
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(1.0)

    async def _serve(self, listener: socket.socket) -> None:
        silent = logging.Logger("console", logging.CRITICAL + 1)  # a request's path has the token
        async with serve(
            self._attend,
            sock=listener,
            process_request=self._answer,
            compression=None,
            max_size=MAX_MESSAGE,
            close_timeout=0.5,
            server_header=None,
            logger=silent,
        ):
            await self._closing.wait()

    def _answer(self, _: ServerConnection, request: Request) -> Response | None:
        """None lets the request become a socket."""
        name = self._access.resource(request)
        if name is None:
            return _response(HTTPStatus.FORBIDDEN, _REFUSAL.encode())
        if name == _SOCKET:
            full = len(self._sessions) >= MAX_BROWSERS
            return _response(HTTPStatus.SERVICE_UNAVAILABLE, b"Too many tabs.\n") if full else None
        if (path := self._files.get(name or "index.html")) is None:
            return _response(HTTPStatus.NOT_FOUND, b"No such file.\n")
        return _response(HTTPStatus.OK, path.read_bytes(), _TYPES[path.suffix])

    async def _attend(self, connection: ServerConnection) -> None:
        session = Session(connection, self._obey)
        self._sessions.add(session)
        self._on_attach()
        try:
            await session.run()
        finally:
            self._sessions.remove(session)

    def _offer(self, frame: Frame) -> None:
        for session in self._sessions:
            session.offer(frame)


def _response(status: HTTPStatus, body: bytes, kind: str = "text/plain") -> Response:
    content = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
    return Response(status.value, status.phrase, Headers(_HEADERS | content), body)
