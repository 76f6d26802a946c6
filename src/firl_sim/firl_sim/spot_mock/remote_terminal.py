"""The far end of an operator's terminal: it shows text, types, and answers queries, or hangs."""

import os
import pty
import select
import threading

from firl_spot.operator.terminal import QUERY

_CURSOR = b"\x1b[24;1R"


class RemoteTerminal:
    """A context. Give a program `device` for its input and output. `text` is what it has shown."""

    def __init__(self) -> None:
        self._far_end, self.device = pty.openpty()
        self.hung = False  # as behind a dead SSH link: output is still taken, and nothing returns
        self._shown = b""
        self._halted = threading.Event()
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self) -> "RemoteTerminal":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._halted.set()
        self._thread.join()
        os.close(self._far_end)
        os.close(self.device)

    @property
    def text(self) -> str:
        """Without the queries."""
        return self._shown.replace(QUERY, b"").decode(errors="replace")

    def type(self, keys: bytes) -> None:
        """Press keys."""
        os.write(self._far_end, keys)

    def _serve(self) -> None:
        answered = 0
        while not self._halted.is_set():
            if select.select([self._far_end], [], [], 0.05)[0]:
                self._shown += os.read(self._far_end, 4096)
            if not self.hung and (asked := self._shown.count(QUERY)) > answered:
                self.type(_CURSOR * (asked - answered))
                answered = asked
