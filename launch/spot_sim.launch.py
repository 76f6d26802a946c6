"""The stack on a simulated Spot. It waits for goals, in the namespace /firl_sim."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from firl_bringup.graph import SIM_OPTIONS, SIMULATORS
from firl_bringup.launching import declare_arguments, start_graph


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the chosen simulator's graph."""
    sim = DeclareLaunchArgument(
        "sim", default_value="mujoco", choices=list(SIMULATORS), description="the simulator"
    )
    start = OpaqueFunction(function=lambda c: start_graph(c, c.launch_configurations["sim"]))
    return LaunchDescription([sim, *declare_arguments(SIM_OPTIONS), start])
