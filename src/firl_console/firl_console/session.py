"""One browser. It is sent what has changed, and no faster than it takes that in."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from firl_console.board import Frame
from firl_console.commands import HALTING, Command, parse_command
from firl_geometry.errors import InputError
from firl_pipeline.run.atlas import TileKey

MAX_COMMAND_AGE = 2.0  # s since the frame that the operator was looking at
BYTES_A_SECOND = 180_000  # 1.44 Mbit/s, past which the ground waits
_BURST = 30_000  # bytes
_WINDOW = 4  # frames that may be on their way; more would only be old when they came
_MAX_COMMANDS = 20  # in a second, beside those that halt

Reply = Callable[[dict[str, Any]], None]


class Session:
    """`obey` is given each command, and a function that any thread may call with the answer."""

    def __init__(self, connection: ServerConnection, obey: Callable[[Command, Reply], None]):
        self._connection = connection
        self._obey = obey
        self._loop = asyncio.get_running_loop()
        self._wake = asyncio.Event()
        self._frame: Frame | None = None
        self._replies: list[str] = []
        self._unanswered = 0
        self._values: dict[str, str] = {}
        self._tiles: dict[TileKey, bytes] = {}
        self._credit = float(_BURST)
        self._credited_at = time.monotonic()
        self._command_times: list[float] = []

    def offer(self, frame: Frame) -> None:
        """It replaces one that has not been sent."""
        self._frame = frame
        self._wake.set()

    async def run(self) -> None:
        """Until the browser leaves."""
        sending = asyncio.create_task(self._send())
        try:
            with suppress(ConnectionClosed):
                async for message in self._connection:
                    self._take(message)
        finally:
            sending.cancel()

    def _take(self, message: str | bytes) -> None:
        if message == "seen":
            self._unanswered = max(self._unanswered - 1, 0)
            return
        number = None
        try:
            command = parse_command(json.loads(message))
            number = command.id
            if command.do not in HALTING:
                self._require_timely(command)
        except (InputError, ValueError, RecursionError) as error:
            self._queue_reply({"reply": number, "ok": False, "message": str(error)})
            return

        def reply(answer: dict[str, Any]) -> None:
            self._loop.call_soon_threadsafe(self._queue_reply, {"reply": number, **answer})

        self._obey(command, reply)

    def _require_timely(self, command: Command) -> None:
        now = time.monotonic()
        if not 0 <= now - command.seen <= MAX_COMMAND_AGE:
            raise InputError("refused, since the link was slow and the page out of date")
        self._command_times = [then for then in self._command_times if now - then < 1]
        if len(self._command_times) >= _MAX_COMMANDS:
            raise InputError(f"refused: more than {_MAX_COMMANDS} commands in a second")
        self._command_times.append(now)

    def _queue_reply(self, answer: dict[str, Any]) -> None:
        self._replies = [*self._replies[-2 * _MAX_COMMANDS :], json.dumps(answer)]
        self._wake.set()

    async def _send(self) -> None:
        with suppress(ConnectionClosed):
            while await self._wake.wait():
                self._wake.clear()
                while self._replies:
                    await self._connection.send(self._replies.pop(0))
                if (frame := self._frame) is not None and self._unanswered < _WINDOW:
                    self._frame = None
                    self._unanswered += 1
                    for message in self._changes(frame):
                        await self._connection.send(message)

    def _changes(self, frame: Frame) -> list[str | bytes]:
        changed = {k: text for k, text in frame.values.items() if self._values.get(k) != text}
        self._values = frame.values
        if "map" in changed:
            self._tiles = {}
        members = "".join(f',"{name}":{text}' for name, text in changed.items())
        messages: list[str | bytes] = [f'{{"stamp":{frame.stamp!r}{members}}}']
        earned = BYTES_A_SECOND * (frame.stamp - self._credited_at)
        self._credited_at = frame.stamp
        self._credit = min(self._credit + earned, _BURST) - len(messages[0])
        for key, tile in frame.tiles.items():
            if self._credit > 0 and self._tiles.get(key) is not tile:
                self._tiles[key] = tile
                self._credit -= len(tile)
                messages.append(tile)
        return messages
