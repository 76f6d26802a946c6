"""`firl envelope sweep`: a log of Spot, simulated or armed, for `firl envelope fit`."""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np

from firl_core.config import validate
from firl_geometry.errors import InputError
from firl_pipeline.sim_config import SimConfig
from firl_planner.envelope.identify.log import write_csv_log
from firl_sim.envelope_sweep import sweep
from firl_tools.options.spot import join, require_walking
from firl_tools.progress import progress_bar

MAX_SLOPE = 0.6


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--out", type=Path, required=True, metavar="LOG.csv")
    parser.add_argument("--slope", type=float, default=0.0, help="rad; the robot faces up it")
    parser.add_argument("--payload", type=float, default=0.0, help="kg")
    parser.add_argument("--directions", type=int, default=60, help="tried besides the six axes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--robot-box",
        type=float,
        nargs=2,
        metavar=("LENGTH", "WIDTH"),
        help="walk the real, armed robot, inside this box round where it stands, m",
    )


def run(args: argparse.Namespace) -> int:
    """Walk through the commands, and write the log."""
    if not abs(args.slope) <= MAX_SLOPE:
        raise InputError(
            f"--slope is in radians, from -{MAX_SLOPE} to {MAX_SLOPE} (got {args.slope})"
        )
    if not 0 <= args.directions <= 1000 or args.seed < 0:
        raise InputError("--directions must be from 0 to 1000, and --seed not negative")
    if args.out.is_dir():
        raise InputError(f"--out {args.out}: is a folder")
    if args.robot_box:
        return _run_on_robot(args)
    config = validate(SimConfig, {"payload_kg": args.payload}, "--payload")
    with progress_bar("sweep", 1.0) as show:
        log, falls = sweep(config, args.slope, args.directions, args.seed, show)
    write_csv_log(args.out, log)
    fallen = f"; {falls} commands felled the robot, and are left out" if falls else ""
    print(f"wrote {args.out}: {log.stamps[-1]:.0f} s of walking{fallen}")
    return 0


def _run_on_robot(args: argparse.Namespace) -> int:
    if args.slope or args.payload:
        raise InputError("--slope and --payload are the simulator's, and --robot-box is not")
    with closing(join()) as operator:
        from firl_tools.commands.envelope.robot_sweep import RobotSweep  # imports ROS

        require_walking(operator)
        walk = RobotSweep(operator)
        try:
            with progress_bar("sweep", 1.0) as show:
                walk.run(np.array(args.robot_box), args.directions, args.seed, show)
        finally:
            if (log := walk.log) is not None:
                write_csv_log(args.out, log)
                print(f"wrote {args.out}: {log.stamps[-1]:.0f} s of walking")
    return 0
