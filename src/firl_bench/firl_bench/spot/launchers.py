"""The robot's graph as a user starts it, for the trials that are about the launcher itself."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import cache

FIRL = (sys.executable, "-m", "firl_tools")
_LAUNCH = ("ros2", "launch", "firl_bringup", "spot.launch.py", "console:=false")


class Launcher(Enum):
    """Each value is its name for people."""

    FIRL_UP = "firl up"
    ROS2_LAUNCH = "ros2 launch"

    def command(self, options: Mapping[str, object], settings: Iterable[str]) -> list[str]:
        """`options` has the launch file's names."""
        if self is Launcher.ROS2_LAUNCH:
            arguments = {**options, "set": shlex.join(settings)}
            return [*_LAUNCH, *(f"{name}:={value}" for name, value in arguments.items() if value)]
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return [
            *FIRL,
            "up",
            "spot",
            "--no-console",
            *flags,
            *(f"--set={pair}" for pair in settings),
        ]


@cache
def ros2_launch_missing() -> str:
    """Why `ros2 launch` cannot start the graph here; empty if it can."""
    if not shutil.which("ros2"):
        return "ros2 is not on PATH"
    failed = subprocess.run([*_LAUNCH, "--show-args"], capture_output=True, check=False).returncode
    return "ros2 launch does not find firl_bringup" if failed else ""
