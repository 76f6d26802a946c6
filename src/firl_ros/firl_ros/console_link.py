"""Brings the console's link to the launcher's terminal, past every log and file.

The link holds the token. Only the standard library is used, since `ros2 launch` may run on another
Python.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_VARIABLE = "FIRL_CONSOLE_PIPE"


@contextmanager
def relay_link() -> Iterator[dict[str, str]]:
    """Yields the environment of a console whose link this process will print."""
    reading, writing = os.pipe()
    threading.Thread(target=_print_from, args=(reading,), name="link", daemon=True).start()
    try:
        yield {_VARIABLE: str(Path("/proc/self").resolve() / "fd" / str(writing))}
    finally:
        os.close(writing)


def announce(link: str) -> None:
    """To the launcher; a console that was started by hand prints it itself."""
    line = f"The console is at {link}"
    if _VARIABLE not in os.environ:
        print(line, flush=True)
    elif (pipe := Path(os.environ[_VARIABLE])).is_fifo():  # not once the launcher has closed it
        pipe.write_text(line + "\n", encoding="utf-8")


def _print_from(descriptor: int) -> None:
    with os.fdopen(descriptor, encoding="utf-8") as pipe, suppress(BrokenPipeError):
        print(pipe.readline(), end="", flush=True)
