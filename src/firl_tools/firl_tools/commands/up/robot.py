"""`firl up robot`."""

import argparse
from contextlib import closing

from firl_bringup.graph import SPOT_NAMESPACE
from firl_bringup.profiles.other_robot import robot_config
from firl_tools.commands.up.launcher import robot_arguments, robot_graph
from firl_tools.options.run import site_settings
from firl_tools.options.spot import require_ros

_WARNING = f"Goals on {SPOT_NAMESPACE}/goal_pose move the robot at once. Ctrl-C ends."


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the launch file's arguments."""
    robot_arguments(parser)
    parser.add_argument("--use-sim-time", action="store_true", help="follow a simulator's /clock")


def run(args: argparse.Namespace) -> int:
    """Start the stages with no simulator or driver, and tell what they say until Ctrl-C."""
    config = robot_config(args.config, [*args.set, *site_settings(args)])
    require_ros()
    from firl_ros.client import Operator

    mode = "robot_sim_time" if args.use_sim_time else "robot"
    told: dict[str, str] = {}
    with (
        robot_graph(args, mode, args.config.name, config, {}) as nodes,
        closing(Operator(SPOT_NAMESPACE)) as operator,
    ):
        print(_WARNING, flush=True)
        while True:
            nodes.require_alive()
            operator.wait(lambda: False, 0.25)
            for name, status in operator.health.items():
                if status.message != told.get(name):
                    told[name] = status.message
                    print(f"{name:>8}: {status.message}", flush=True)
    return 0
