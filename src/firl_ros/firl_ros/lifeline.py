"""Ends a launcher's processes when the launcher ends, even if it is killed.

The launcher locks a file, and each process waits for that lock, which the kernel frees with its
owner. Only the standard library is used, since `ros2 launch` may run on another Python.
"""

import fcntl
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

GRACE = 15  # s in which a process may end by itself; a robot sits down meanwhile
_VARIABLE = "FIRL_LIFELINE"


@contextmanager
def hold_lifeline() -> Iterator[dict[str, str]]:
    """Yields the environment of processes that must not outlast this context."""
    with tempfile.TemporaryFile() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield {_VARIABLE: str(Path("/proc/self").resolve() / "fd" / str(file.fileno()))}


def end_with_launcher() -> None:
    """Have SIGTERM sent to this process once its launcher has ended. Without one, do nothing."""
    if path := os.environ.pop(_VARIABLE, ""):
        threading.Thread(target=_watch, args=(Path(path),), name="lifeline", daemon=True).start()


def _watch(path: Path) -> None:
    with suppress(OSError), path.open("rb") as file:  # the path goes with the launcher
        fcntl.flock(file, fcntl.LOCK_SH)
    signal.alarm(GRACE)  # unhandled, so it ends a process that hangs
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
