"""`firl up spot`."""

import argparse
from contextlib import closing

from firl_bringup.graph import DRIVERS, SHADOW, SPOT_OPTIONS
from firl_bringup.profiles.spot import spot_config
from firl_tools.commands.up.launcher import robot_arguments, robot_graph
from firl_tools.options.run import site_settings
from firl_tools.options.spot import ADDRESS, given_options, join, require_ros, spot_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the launch file's arguments."""
    parser.add_argument("--driver", type=str.lower, choices=DRIVERS, default="sdk")
    spot_arguments(parser, (*ADDRESS, "spot_name", "tf_prefix", "enable"))
    parser.add_argument("--shadow", action="store_true", help=SPOT_OPTIONS["shadow"])
    robot_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Start the nodes, and tell what the driver says until Ctrl-C."""
    require_ros()
    mode = args.driver + SHADOW * args.shadow
    options = given_options(args)
    config = spot_config(mode, options, args.config, [*args.set, *site_settings(args)])
    limits = ", ".join(f"{name} {limit:g}" for name, limit in config.robot.limits)
    told = ""
    with robot_graph(args, mode, "spot", config, options) as processes, closing(join()) as operator:
        print(f"Limits: {limits}. Refused: {', '.join(config.cost.refuse) or 'nothing'}.")
        print("Arm the robot in `firl spot console`. Ctrl-C ends." * (not args.shadow), flush=True)
        while True:
            processes.require_alive()
            operator.wait(lambda: False, 0.25)
            if operator.status not in ("", told):
                print(told := operator.status, flush=True)
    return 0
