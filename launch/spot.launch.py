"""The stack on a real Spot, in the namespace /firl. Nothing moves until an operator arms it."""

from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from firl_bringup.graph import DRIVERS, SHADOW, SPOT_OPTIONS
from firl_bringup.launching import declare_robot_arguments, start_graph


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the chosen driver's graph."""
    options = dict(SPOT_OPTIONS)
    driver = DeclareLaunchArgument(
        "driver", default_value="sdk", choices=list(DRIVERS), description="how Spot is reached"
    )
    shadow = DeclareLaunchArgument(
        "shadow",
        default_value="false",
        choices=["true", "false", "True", "False"],
        description=options.pop("shadow"),
    )
    start = OpaqueFunction(function=_start)
    return LaunchDescription([driver, shadow, *declare_robot_arguments(options), start])


def _start(context: Any) -> list[Any]:
    given = context.launch_configurations
    return start_graph(context, given["driver"] + SHADOW * (given["shadow"].lower() == "true"))
