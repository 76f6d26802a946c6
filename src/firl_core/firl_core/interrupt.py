"""Ctrl-C, taken only where it is safe.

A KeyboardInterrupt inside an import of compiled code, or inside a call to a kernel, comes out as
some other error with a traceback.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_AGAIN_AFTER = 0.05  # s


def repeat_lost_interrupt(unraisable: Any) -> None:
    """For `sys.unraisablehook`. Python drops an interrupt that strikes a destructor."""
    stops = (signal.SIGINT, signal.SIGTERM)
    raising = [n for n in stops if signal.getsignal(n) is signal.default_int_handler]
    if unraisable.exc_type is KeyboardInterrupt and raising:
        threading.Timer(_AGAIN_AFTER, os.kill, (os.getpid(), raising[0])).start()
    else:
        sys.__unraisablehook__(unraisable)


class Interrupt:
    """Remembers that the user has asked the command to stop."""

    def __init__(self) -> None:
        self.requested = False

    @contextmanager
    def deferred(self, *signals: signal.Signals) -> Iterator[None]:
        """Meanwhile Ctrl-C, and any of `signals`, only sets `requested`."""
        numbers = (signal.SIGINT, *signals)
        handlers = [signal.signal(number, self._request) for number in numbers]
        try:
            yield
        finally:
            for number, handler in zip(numbers, handlers, strict=True):
                signal.signal(number, handler)

    def check(self) -> None:
        """Raise KeyboardInterrupt if a stop was requested."""
        if self.requested:
            raise KeyboardInterrupt

    def _request(self, *_: object) -> None:
        self.requested = True
