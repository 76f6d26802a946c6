"""The stack for a robot that `config` describes, in the namespace /firl. A goal moves it."""

from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from firl_bringup.launching import declare_robot_arguments, start_graph


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the stages with no simulator or driver."""
    clock = DeclareLaunchArgument(
        "use_sim_time",
        default_value="false",
        choices=["true", "false", "True", "False"],
        description="follow a simulator's /clock",
    )
    return LaunchDescription([clock, *declare_robot_arguments({}), OpaqueFunction(function=_start)])


def _start(context: Any) -> list[Any]:
    simulated = context.launch_configurations["use_sim_time"].lower() == "true"
    return start_graph(context, "robot_sim_time" if simulated else "robot")
