"""A robot's file: settings for the stack, and a `model` and a `gait` for the simulator."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from firl_core.config import flatten
from firl_core.io.files import read_yaml, require_version
from firl_core.robot import RobotConfig
from firl_geometry.errors import InputError
from firl_spot.config import GROUNDS

DESCRIPTION_VERSION = 1
SPOT = "spot"  # its file holds the settings' defaults, so it need not be read
BUILT_IN = Path(__file__).parent
SIMULATED = ("model", "gait")  # the sections that are no settings
OWN_SPOT = dict.fromkeys(SIMULATED, SPOT)  # the model and the gait that are FiRL's own
# The CVaR policy was trained on Spot's gait, and the world model on simulated sensors.
CAUTIOUS = {
    "policy.controller": "follower",
    "views.enabled": False,
    "cost.refuse": GROUNDS,
    "robot.look_tilt": 0.0,  # nothing says that it follows `body_pose`
    "robot.creep": 0.0,
}


class Description(NamedTuple):
    """`settings` have dotted keys. `simulated` holds the sections of `SIMULATED`, as written."""

    path: Path
    settings: dict[str, Any]
    simulated: dict[str, Any]


def built_in_robots() -> list[str]:
    """The names that stand for a file."""
    return [SPOT, *sorted({path.stem for path in BUILT_IN.glob("*.yaml")} - {SPOT})]


def resolve_robot(robot: str) -> str:
    """A built-in robot's name, or else a path that holds from any folder."""
    return robot.lower() if robot.lower() in built_in_robots() else absolute(robot)


def absolute(path: str, folder: Path = Path()) -> str:
    """A shell leaves the ~ in `key=~/file`. Path.expanduser would raise on `~file`."""
    return str((folder / os.path.expanduser(path)).absolute())  # noqa: PTH111


def read_settings(path: Path, what: str) -> Description:
    """Read any file of settings, which need not describe a simulated robot."""
    written = read_yaml(path, what) or {}
    if not isinstance(written, dict):
        raise InputError(f"{what} {path}: the file must hold keys and values")
    require_version(written.pop("version", 1), DESCRIPTION_VERSION, f"{what} {path}")
    simulated = {section: written.pop(section) for section in SIMULATED if section in written}
    settings = flatten(written)
    if isinstance(files := settings.get("sim.robot_files"), str) and files:
        settings["sim.robot_files"] = absolute(files, path.parent)
    if simulated:
        settings["sim.robot"] = SPOT if simulated == OWN_SPOT else absolute(str(path))
    return Description(path, settings, simulated)


def read_description(robot: str) -> Description:
    """Of a built-in robot, or from a file."""
    robot = resolve_robot(robot)
    path = BUILT_IN / f"{robot}.yaml" if robot in built_in_robots() else Path(robot)
    if not path.exists():
        choices = ", ".join(built_in_robots())
        raise InputError(f"robot '{robot}': no such file, and not one of: {choices}")
    description = read_settings(path, "robot")
    for section in SIMULATED:
        if section not in description.simulated:
            raise InputError(f"robot {path}: '{section}' is missing; see docs/simulated-robots.md")
    return description


def undescribed(given: Collection[str]) -> list[str]:
    """The settings of the body that are not among these dotted keys, and so would be Spot's."""
    body = RobotConfig().model_dump(exclude={"odom_frame", "body_frame"})
    return [key for key in flatten({"robot": body}) if key not in given]


def robot_name(robot: str) -> str:
    """For a person."""
    return "Spot" if robot == SPOT else Path(robot).stem
