"""The stack on a recording, in a namespace of its own. Nothing is published on `cmd_vel`."""

from launch import LaunchDescription
from launch.actions import OpaqueFunction

from firl_bringup.graph import REPLAY_OPTIONS
from firl_bringup.launching import declare_arguments, start_graph


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the graph."""
    start = OpaqueFunction(function=start_graph, args=["replay"])
    return LaunchDescription([*declare_arguments(REPLAY_OPTIONS), start])
