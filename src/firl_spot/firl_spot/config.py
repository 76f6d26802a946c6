"""The settings of a real robot, and where it is. Credentials are no part of either."""

import os
import re
from importlib.util import find_spec
from typing import Any, get_args

from pydantic import Field, field_validator

from firl_core.config import Config
from firl_geometry.errors import InputError
from firl_terrain.config import Ground

CAMERAS = ("frontleft", "frontright", "left", "right", "back")
CREDENTIALS = ("BOSDYN_CLIENT_USERNAME", "BOSDYN_CLIENT_PASSWORD")
GROUNDS: tuple[Ground, ...] = get_args(Ground)
# For how long Spot may hold a command, s: with less it stumbles, with more it overruns.
LIFETIMES = (0.3, 0.6)


class DriverConfig(Config):
    """When the driver of a real robot disarms it."""

    heartbeat_timeout: float = Field(1.0, gt=0, le=10, description="silence of the operator, s")
    state_timeout: float = Field(0.5, gt=0, le=10, description="age of the robot's state, s")
    range_timeout: float = Field(
        2.0, gt=0, le=10, description="silence of one camera, or of the terrain grid, s"
    )
    node_timeout: float = Field(2.0, gt=0, le=30, description="silence of any other node, s")
    refusal_timeout: float = Field(
        1.0, gt=0, le=10, description="for which the robot accepts none of its commands, s"
    )
    stall_timeout: float = Field(
        4.0, gt=0, le=30, description="for which it does not move as it is commanded, s"
    )
    max_jump: float = Field(
        0.25, gt=0, le=2, description="of the pose, beyond what walking explains, m and rad"
    )
    min_battery: float = Field(15.0, ge=0, le=100, description="least charge for arming, %")


class DriverOptions(Config):
    """What the launcher is told on its command line."""

    hostname: str = Field("", description="the robot's name or IPv4 address")
    port: int = Field(443, ge=1, le=65535, description="of the robot's API")
    certificate: str = Field("", description="a CA to trust in place of Boston Dynamics'")
    spot_name: str = Field("", description="spot_ros2's namespace")
    tf_prefix: str = Field("", description="spot_ros2's; empty: the name and a slash; /: none")
    shadow: bool = Field(False, description="take no lease, and send the robot nothing")
    enable: tuple[Ground, ...] = Field((), description="of stairs, gaps and narrow")
    wait_for: tuple[str, ...] = Field((), description="nodes that must be alive")

    @field_validator("enable", mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        return re.findall(r"[^\s,]+", given.lower()) if isinstance(given, str) else given

    @field_validator("spot_name")
    @classmethod
    def _namespace(cls, name: str) -> str:
        if not re.fullmatch(r"/?([A-Za-z_]\w*/?)*", name, re.ASCII):
            raise ValueError("not a ROS namespace")
        return name.strip("/")

    def topic(self, name: str) -> str:
        """The absolute name of one of spot_ros2's topics or services."""
        return f"/{self.spot_name}/{name}".replace("//", "/")

    def frame(self, name: str) -> str:
        """The name of one of spot_ros2's frames."""
        default = f"{self.spot_name}/" if self.spot_name else ""
        return f"{self.tf_prefix or default}{name}".lstrip("/")


def require_address(run: DriverOptions) -> None:
    """Refuse a hostname that is missing or is more than that, without repeating it."""
    if not run.hostname:
        raise InputError("the robot's hostname is required; it has no default")
    if not re.fullmatch(r"[\w.-]+", run.hostname, re.ASCII):
        raise InputError("the hostname must be a bare name or IPv4 address, with no port or login")


def require_sdk() -> None:
    """Say how to get the SDK, whose licence keeps it optional."""
    if not (find_spec("bosdyn") and find_spec("bosdyn.client") and find_spec("trustme")):
        raise InputError("this needs Spot's SDK: in the checkout, run `pip install -e '.[spot]'`")


def read_credentials() -> tuple[str, str]:
    """The user and the password, from the SDK's own variables."""
    if missing := [name for name in CREDENTIALS if not os.environ.get(name)]:
        raise InputError(f"set {' and '.join(missing)} in the environment")
    return os.environ[CREDENTIALS[0]], os.environ[CREDENTIALS[1]]
