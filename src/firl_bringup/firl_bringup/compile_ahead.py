"""Compiling on two cores: a second process fills the cache with the planner's kernels.

Nothing waits for it or depends on it. A kernel that it has not finished is compiled as ever.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from firl_planner.warm_up import warm_up


class _Helper(event.Listener):
    """Starts only once something has to be compiled, so that a warm start costs nothing more."""

    process: subprocess.Popen[bytes] | None = None

    def on_start(self, _: event.Event) -> None:
        if self.process is None and len(os.sched_getaffinity(0)) > 1:
            command = [sys.executable, "-m", __name__]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
            )

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """The second process ends with this context, or with this process."""
    helper = _Helper()
    try:
        with event.install_listener("numba:compile", helper):
            yield
    finally:
        if helper.process is not None:
            helper.process.kill()
            helper.process.communicate()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    warm_up()
