"""Make sure that there is a Gazebo. Without one, take it from conda-forge into .gazebo/."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "src/firl_geometry"), str(ROOT / "src/firl_sim")]

from firl_geometry.errors import InputError  # noqa: E402
from firl_sim.gazebo.discovery import CHOICE, OWN_FOLDER, find_gazebo, load_gazebo  # noqa: E402

PREFIX = ROOT / OWN_FOLDER
PACKAGES = (
    "python=3.11",
    "gz-sim=10.1.0",
    "gz-math-python=9.0.0",
    "gz-msgs-python=12.0.1",
    "gz-transport-python=15.0.2",
)
INSTALLERS = ("micromamba", "mamba", "conda")
EGL_DRIVERS = "/usr/share/glvnd/egl_vendor.d:/etc/glvnd/egl_vendor.d"


def main() -> None:
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a second run waits, and then finds the first one's
        try:
            find_gazebo()
        except InputError:
            if os.environ.get(CHOICE):
                raise
            install()
    folders = os.environ.get("__EGL_VENDOR_LIBRARY_DIRS", EGL_DRIVERS).split(":")
    if not any(any(Path(folder).glob("*.json")) for folder in folders):
        sys.exit(
            "setup: Gazebo's sensors need an EGL driver "
            "(apt install libegl1 libegl-mesa0 libgl1-mesa-dri)"
        )


def install() -> None:
    installer = next(filter(None, map(shutil.which, INSTALLERS)), None)
    if installer is None:
        sys.exit(
            "setup: there is no Gazebo with Python bindings, and no micromamba, mamba or conda on "
            "the PATH to take one from conda-forge; install either (see docs/gazebo.md)"
        )
    print(f"setup: Gazebo from conda-forge into {OWN_FOLDER}/, which will hold 3.2 GB", flush=True)
    shutil.rmtree(PREFIX, ignore_errors=True)  # it does not load
    command = [installer, "create", "--yes", "--quiet", "--prefix", str(PREFIX)]
    command += ["--override-channels", "--channel", "conda-forge", *PACKAGES]
    finished = False
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode:
            sys.exit(f"{done.stdout}setup: `{' '.join(command)}` failed")
        load_gazebo(PREFIX / "bin/python3")
        finished = True
    finally:
        if not finished:  # half of one might load, and then fail in a run
            shutil.rmtree(PREFIX, ignore_errors=True)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"setup: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
