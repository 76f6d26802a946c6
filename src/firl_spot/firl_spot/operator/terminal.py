"""The operator's terminal: its keys, and proof that somebody can still type on it.

A terminal answers a query for its cursor's position by the way that its keys take. So an answer
shows that a stop key would get through, unless a program on this computer answers in its place.
"""

import os
import re
import select
import termios
import time
import tty
from contextlib import suppress
from pathlib import Path

ARM_KEY = b"A"
HOLD_KEY = b"."
MULTIPLEXERS = {"TMUX", "STY", "ZELLIJ"}  # the variable that each sets
QUERY = b"\x1b[6n"
_ANSWER = re.compile(rb"\x1b\[\d+;\d+R")
_UNFINISHED = re.compile(rb"\x1b(\[[\d;]*)?\Z")
_REST_OF_ANSWER = 0.05  # s
_FIRST_ANSWER = 1.0  # s
_LAST_ANSWER = 0.3  # s


class Terminal:
    """A context. If it `needs_held_key`, only the repeats of `HOLD_KEY` prove anything."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._keys = b""
        self._asked = False
        self._last_received = False
        self.closed = False
        self.needs_held_key = False

    def __enter__(self) -> "Terminal":
        self._before = termios.tcgetattr(self._descriptor)
        tty.setcbreak(self._descriptor)
        if not _is_answered_here():
            self._ask()
            self._await_answer(_FIRST_ANSWER)
        self.needs_held_key = not self._last_received
        return self

    def __exit__(self, *_: object) -> None:
        self._await_answer(_LAST_ANSWER)  # or the shell would get it
        with suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(self._descriptor, termios.TCSANOW, self._before)
            termios.tcflush(self._descriptor, termios.TCIFLUSH)

    def is_live(self) -> bool:
        """Whether it was heard since the last call. One query at a time is under way."""
        self._read()
        heard = self._last_received
        self._last_received = False
        if heard and not self.needs_held_key:
            self._ask()
        return heard

    def has_keys(self) -> bool:
        """Whether anything has been typed."""
        self._read()
        return bool(self._keys)

    def take_keys(self) -> bytes:
        """What has been typed since the last call."""
        self._read()
        keys = self._keys
        self._keys = b""
        self._last_received |= keys == ARM_KEY
        return keys

    def _ask(self) -> None:
        self._asked = True
        with suppress(OSError):  # no query, no answer, no heartbeat
            os.write(self._descriptor, QUERY)

    def _await_answer(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._asked and not self.closed and (left := deadline - time.monotonic()) > 0:
            self._read(left)

    def _read(self, timeout: float = 0.0) -> None:
        data = self._receive(timeout)
        while _UNFINISHED.search(data) and (rest := self._receive(_REST_OF_ANSWER)):
            data += rest
        data, answers = _ANSWER.subn(b"", data)
        if answers:
            self._asked = False
            self._last_received |= not self.needs_held_key
        if self.needs_held_key:
            self._last_received |= HOLD_KEY in data
            data = data.replace(HOLD_KEY, b"")
        self._keys += data

    def _receive(self, timeout: float) -> bytes:
        data = b""
        if select.select([self._descriptor], [], [], timeout)[0]:
            with suppress(OSError):
                data = os.read(self._descriptor, 1024)
            self.closed = not data
        return data


def _is_answered_here() -> bool:
    """By tmux, screen, zellij or mosh, which go on answering when the operator is cut off."""
    named = os.environ.get("TERM", "").startswith(("screen", "tmux"))
    if named or os.environ.keys() & MULTIPLEXERS:
        return True
    pid = os.getppid()
    with suppress(OSError):  # the first process has no parent
        while True:
            name, _, rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")
            if name.partition(b"(")[2].startswith(b"mosh-server"):
                return True
            pid = int(rest.split()[1])
    return False
