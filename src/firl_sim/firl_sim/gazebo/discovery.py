"""Finding a Gazebo with Python bindings. scripts/setup_gazebo.py uses this, with no libraries."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from firl_geometry.errors import InputError

SERVER = Path(__file__).with_name("server.py")
CHOICE = "FIRL_GAZEBO_PYTHON"
OWN_FOLDER = ".gazebo"
_LOADED_FROM = ("PYTHON", "LD_LIBRARY_PATH", "GZ_", "QT_PLUGIN", "QML", "OGRE", "SDF_PATH")


class Gazebo(NamedTuple):
    """A Python that can import gz-sim, and the variables that it runs with."""

    python: Path
    environment: dict[str, str]
    version: int

    def window(self) -> list[str]:
        """The command that opens its window. Raises InputError where none could open."""
        if not (display := self.environment.get("DISPLAY")):
            raise InputError("the viewer needs a display, and there is none; run without the gui")
        if not shutil.which("gz", path=self.environment.get("PATH")):
            raise InputError("Gazebo's window needs its `gz` command, which is not on the PATH")
        # Ogre cannot draw in a Wayland window.
        return ["env", f"DISPLAY={display}", "QT_QPA_PLATFORM=xcb", "gz", "sim", "-g"]


def find_gazebo() -> Gazebo:
    """The first that loads. Raises InputError."""
    causes = []
    for python in dict.fromkeys(_candidates()):
        try:
            return load_gazebo(python)
        except InputError as error:
            causes.append(str(error))
    if os.environ.get(CHOICE):
        raise InputError(f"{CHOICE} names no Python with Gazebo ({causes[0]})")
    raise InputError(
        "Gazebo was not found, with its Python bindings: run `make gazebo` in a checkout, which "
        f"takes one from conda-forge, or set {CHOICE} ({'; '.join(causes)})"
    )


def load_gazebo(python: Path) -> Gazebo:
    """Try one Python. Raises InputError."""
    environment = _environment(python.parent.parent)
    try:
        done = subprocess.run([python, SERVER], env=environment, capture_output=True, text=True)
    except OSError as error:
        raise InputError(f"{python}: {error.strerror}") from None
    if done.returncode or not done.stdout.strip().isdigit():
        last = done.stderr.strip().rpartition("\n")[2].removeprefix("ModuleNotFoundError: ")
        raise InputError(f"{python}: {last or 'it gave no version'}")
    return Gazebo(python, environment, int(done.stdout))


def _candidates() -> Iterator[Path]:
    if chosen := os.environ.get(CHOICE):
        yield Path(shutil.which(chosen) or chosen).expanduser().absolute()
        return
    source = Path(__file__).resolve()
    for folder in source.parents:  # the checkout, which also holds colcon's install/
        python = folder / OWN_FOLDER / "bin/python3"
        if python.exists() and python.stat().st_uid in (os.getuid(), source.stat().st_uid):
            yield python
    if (command := shutil.which("gz")) and Path(command).with_name("python3").exists():
        yield Path(command).with_name("python3")
    yield Path("/usr/bin/python3")
    yield Path(sys.executable)


def _environment(prefix: Path) -> dict[str, str]:
    """A conda environment is whole, and must load nothing of ROS's or of another Gazebo's."""
    if not (prefix / "conda-meta").is_dir():
        return dict(os.environ)
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_LOADED_FROM)}
    return kept | {
        "CONDA_PREFIX": str(prefix),
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "PYTHONNOUSERSITE": "1",
        "OGRE2_RESOURCE_PATH": str(prefix / "lib/OGRE-Next"),
    }
