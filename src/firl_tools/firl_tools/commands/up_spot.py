"""`firl up spot`."""

import argparse
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from firl_bringup.graph import COMPILING, DRIVERS, ROBOTS, SHADOW, SPOT_NAMESPACE, SPOT_OPTIONS
from firl_bringup.processes import Processes, prepare_parameters
from firl_bringup.spot_settings import spot_config
from firl_pipeline.summary import open_run, require_no_run
from firl_tools.run_options import config_arguments
from firl_tools.spot_options import ADDRESS, given_options, join, require_ros, spot_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the launch file's arguments."""
    parser.add_argument("--driver", type=str.lower, choices=DRIVERS, default="sdk")
    spot_arguments(parser, (*ADDRESS, "spot_name", "tf_prefix", "enable"))
    parser.add_argument("--shadow", action="store_true", help=SPOT_OPTIONS["shadow"])
    config_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")


def run(args: argparse.Namespace) -> int:
    """Start the nodes, and tell what the driver says until Ctrl-C."""
    require_ros()
    mode, options = args.driver + SHADOW * args.shadow, given_options(args)
    config = spot_config(mode, options, args.config, args.set)
    if args.out:
        require_no_run(args.out)
    print(f"firl: {COMPILING}", file=sys.stderr, flush=True)
    parameters = prepare_parameters(mode, config, options)
    folder = open_run(args.out, "spot", config)
    limits = ", ".join(f"{name} {limit:g}" for name, limit in config.robot.limits)
    print(f"Limits: {limits}. Refused: {', '.join(config.cost.refuse) or 'nothing'}.")
    print("Arm the robot in `firl spot console`. Ctrl-C ends." * (not args.shadow), flush=True)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        processes = stack.enter_context(Processes(ROBOTS[mode], SPOT_NAMESPACE, parameters, folder))
        pilot, told = stack.enter_context(closing(join())), ""
        while True:
            processes.require_alive()
            pilot.wait(lambda: False, 0.25)
            if pilot.status not in ("", told):
                print(told := pilot.status, flush=True)
    print(f"The run is in {folder}; open its report.html")
    return 0
