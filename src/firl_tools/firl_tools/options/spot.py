"""The options of the commands that talk to a real robot, or to the nodes that drive one."""

import argparse
import signal
from importlib.util import find_spec
from typing import TYPE_CHECKING

from firl_bringup.graph import SPOT_NAMESPACE, SPOT_OPTIONS
from firl_geometry.errors import FirlError, InputError
from firl_ros.discovery import discovery_hint

if TYPE_CHECKING:
    from firl_spot.operator.client import OperatorClient

ADDRESS = ("hostname", "port", "certificate")
_DISCOVERY = 10.0  # s


def spot_arguments(parser: argparse.ArgumentParser, names: tuple[str, ...]) -> None:
    """Add the launch file's arguments of these names."""
    for name in names:
        parser.add_argument(f"--{name.replace('_', '-')}", help=SPOT_OPTIONS[name])


def given_options(args: argparse.Namespace) -> dict[str, object]:
    """Those of the launch file's arguments that were given."""
    return {name: value for name in SPOT_OPTIONS if (value := getattr(args, name, None))}


def require_ros() -> None:
    """Say how to get ROS, and end on SIGTERM as on Ctrl-C."""
    if not all(map(find_spec, ("rclpy", "firl_msgs", "tf2_msgs"))):
        raise InputError("this needs ROS 2 and FiRL's messages: run `make setup` in a checkout")
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def join() -> "OperatorClient":
    """Join the robot's graph, as its operator."""
    require_ros()
    from firl_spot.operator.client import OperatorClient

    return OperatorClient(SPOT_NAMESPACE)


def require_walking(operator: "OperatorClient") -> None:
    """Wait for the driver. Only the console arms, so that someone has a key to stop with."""
    if not operator.wait(lambda: operator.status and operator.connected, _DISCOVERY):
        raise FirlError(
            f"no robot's nodes are running here (see `firl up spot`); {discovery_hint()}"
        )
    if operator.phase not in ("armed", "shadow"):
        raise FirlError(f"the robot is {operator.status}; arm it in `firl spot console`")
