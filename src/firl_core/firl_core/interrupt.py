"""Ctrl-C, taken only where it is safe.

A KeyboardInterrupt inside an import of compiled code, a call to a kernel or ROS's taking of a
message comes out as some other error with a traceback.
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
    if unraisable.exc_type is KeyboardInterrupt and (raising := _raising()):
        threading.Timer(_AGAIN_AFTER, os.kill, (os.getpid(), raising[0])).start()
    else:
        sys.__unraisablehook__(unraisable)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A KeyboardInterrupt that is due meanwhile is raised afterwards."""
    interrupt = Interrupt()
    on_main = threading.current_thread() is threading.main_thread()  # no other is interrupted
    with interrupt.deferred(*_raising() if on_main else ()):
        yield
    interrupt.check()


def _raising() -> list[signal.Signals]:
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGTSTP)
    return [number for number in stops if signal.getsignal(number) is signal.default_int_handler]


class Interrupt:
    """Remembers that the user has asked the command to stop."""

    def __init__(self) -> None:
        self.requested = False

    @contextmanager
    def deferred(self, *numbers: signal.Signals) -> Iterator[None]:
        """Meanwhile these signals only set `requested`."""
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
