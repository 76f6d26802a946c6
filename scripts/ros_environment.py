"""Runs whenever the venv's Python starts, so that nothing has to be sourced to use ROS 2.

It adds the variables that `make setup` recorded to those that are already set.
"""

import json
import os
import sys


def _extend(name: str, folders: list[str]) -> bool:
    present = [folder for folder in os.environ.get(name, "").split(os.pathsep) if folder]
    missing = [folder for folder in dict.fromkeys(folders) if folder and folder not in present]
    if missing:
        os.environ[name] = os.pathsep.join(present + missing)
    return bool(missing)


def _enter() -> None:
    with open(f"{sys.prefix}/ros.json") as file:  # noqa: PTH123 (pathlib would slow every start)
        recorded = json.load(file)
    os.environ.setdefault("ROS_DISTRO", recorded.pop("ROS_DISTRO"))
    changed = {name: _extend(name, value.split(os.pathsep)) for name, value in recorded.items()}
    _extend("AMENT_PREFIX_PATH", [sys.prefix])
    _extend("CMAKE_PREFIX_PATH", os.environ["AMENT_PREFIX_PATH"].split(os.pathsep))
    # The library path is read only when a process starts. The ROS wheels see to that themselves.
    if recorded["AMENT_PREFIX_PATH"] != sys.prefix and (
        _extend("LD_LIBRARY_PATH", [f"{sys.prefix}/lib"]) or any(changed.values())
    ):
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


_enter()
