"""`firl up robot`."""

import argparse
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from firl_bringup.graph import COMPILING, OTHER_ROBOTS, SPOT_NAMESPACE
from firl_bringup.processes import Processes, prepare_parameters
from firl_bringup.robot_settings import robot_config
from firl_pipeline.summary import open_run, require_no_run
from firl_tools.run_options import config_arguments
from firl_tools.spot_options import require_ros


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the launch file's arguments."""
    config_arguments(parser)
    parser.add_argument("--use-sim-time", action="store_true", help="follow a simulator's /clock")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")


def run(args: argparse.Namespace) -> int:
    """Start the stages with no simulator or driver, and tell what they say until Ctrl-C."""
    config = robot_config(args.config, args.set)
    require_ros()
    from firl_ros.client import Operator

    if args.out:
        require_no_run(args.out)
    mode = "robot_sim_time" if args.use_sim_time else "robot"
    print(f"firl: {COMPILING}", file=sys.stderr, flush=True)
    parameters = prepare_parameters(mode, config, {})
    folder, told = open_run(args.out, args.config.name, config), dict[str, str]()
    print(f"Goals on {SPOT_NAMESPACE}/goal_pose move the robot at once. Ctrl-C ends.", flush=True)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        nodes = Processes(OTHER_ROBOTS[mode], SPOT_NAMESPACE, parameters, folder)
        stack.enter_context(nodes)
        operator = stack.enter_context(closing(Operator(SPOT_NAMESPACE)))
        while True:
            nodes.require_alive()
            operator.wait(lambda: False, 0.25)
            for name, status in operator.health.items():
                if status.message != told.get(name):
                    told[name] = status.message
                    print(f"{name:>8}: {status.message}", flush=True)
    print(f"The run is in {folder}; open its report.html")
    return 0
