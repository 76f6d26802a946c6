"""The settings of a robot that is not Spot: cautious defaults, and none of Spot's body."""

from collections.abc import Iterable
from pathlib import Path

from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.robots.description import CAUTIOUS


def robot_config(path: Path | None, overrides: Iterable[str]) -> FirlConfig:
    """Its body must be described in full: Spot's step height would take a rover off a kerb."""
    if path is None:
        raise InputError("a config file must describe the robot; see docs/other-robots.md")
    config = load_config(path, overrides, CAUTIOUS)
    missing = [
        prefix + name
        for prefix, section in (("robot.", config.robot), ("robot.limits.", config.robot.limits))
        for name in type(section).model_fields
        if name not in section.model_fields_set
    ]
    if missing:
        raise InputError(f"config {path} lacks {', '.join(missing)}; the defaults are Spot's")
    return config
