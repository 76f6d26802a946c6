"""Gazebo as a child process, which takes one control step at a time."""

import os
import re
import secrets
import signal
import subprocess
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from firl_geometry.errors import FirlError
from firl_sim.gazebo.discovery import SERVER, Gazebo

PATIENCE = 90.0  # wall s for one answer; the first includes compiling shaders
# The bindings render headless only if they find no display, and a relay is another computer.
_WITHHELD = ("DISPLAY", "GZ_RELAY")
_NO_RENDERER = re.compile(r"EGL|OpenGL|render[- ]?engine|rendering window", re.IGNORECASE)


class Engine:
    """It lives in a process group and a partition of its own, on this computer alone."""

    def __init__(self, gazebo: Gazebo, folder: Path) -> None:
        self._log = folder / "gazebo.log"
        self.partition = f"firl_{secrets.token_hex(8)}"
        self._socket, theirs = Pipe()
        environment = {k: v for k, v in gazebo.environment.items() if k not in _WITHHELD}
        environment |= {"GZ_IP": "127.0.0.1", "GZ_PARTITION": self.partition}
        environment["GZ_TRANSPORT_IMPLEMENTATION"] = "zeromq"  # Zenoh does not heed GZ_IP
        with theirs, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [gazebo.python, SERVER, str(theirs.fileno())],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        """Of the server, and of its process group."""
        return self._process.pid

    def ask(self, request: object) -> Any:
        """Send, and wait for the answer. Raises FirlError if Gazebo ends or hangs."""
        with suppress(EOFError, ConnectionError):
            self._socket.send(request)
            if not self._socket.poll(PATIENCE):
                raise FirlError(f"Gazebo has not answered for {PATIENCE:g} s{self._last_words()}")
            return self._socket.recv()
        self.close()
        code = self._process.returncode
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        raise FirlError(f"Gazebo has ended with {how}{self._last_words()}")

    def close(self) -> None:
        """End it, and its window. It holds nothing that would be lost."""
        if self._process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()
        self._socket.close()

    def _last_words(self) -> str:
        plain = re.sub(r"\x1b\[[\d;]*m", "", self._log.read_text(errors="replace"))
        errors = [line for line in plain.splitlines() if re.search(r"\[err|error:", line, re.I)]
        if any(map(_NO_RENDERER.search, errors)):
            return ": it cannot render (apt install libegl1 libegl-mesa0 libgl1-mesa-dri)"
        return f": {errors[-1].strip()}" if errors else ""
