"""`firl envelope sweep`: a log for `firl envelope fit`, or a simulated robot's settings."""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np

from firl_core.config import nest, validate
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig
from firl_pipeline.robots.description import BUILT_IN, SPOT, Description, read_description
from firl_pipeline.sim_config import SimConfig
from firl_planner.envelope.identify.log import write_csv_log
from firl_sim.envelope_sweep import sweep
from firl_sim.survey.settings import Survey, survey, write_description
from firl_tools.options.outputs import check_outputs
from firl_tools.options.robot import robot_arguments
from firl_tools.options.spot import join, require_walking
from firl_tools.progress import progress_bar

MAX_SLOPE = 0.6


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="LOG.csv|ROBOT.yaml",
        help="a log, or the robot's file with the settings that were measured",
    )
    robot_arguments(parser)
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
    description = read_description(args.robot or SPOT)
    source = f"robot {description.path}"
    own = validate(FirlConfig, nest(description.settings), source)
    config = _sim_config(args, own.sim)
    if args.out.suffix.lower() in (".yaml", ".yml"):
        return _measure(args, config, description, own.guard.limits_shape == "box")
    with progress_bar("sweep", 1.0) as show:
        log, falls = sweep(config, args.slope, args.directions, args.seed, show)
    write_csv_log(args.out, log)
    fallen = f"; {falls} commands felled the robot, and are left out" if falls else ""
    print(f"wrote {args.out}: {log.stamps[-1]:.0f} s of walking{fallen}")
    return 0


def _sim_config(args: argparse.Namespace, own: SimConfig) -> SimConfig:
    values = own.model_dump()
    values |= {"payload_kg": args.payload} if args.payload else {}
    values |= {"robot_files": args.robot_files} if args.robot_files else {}
    return validate(SimConfig, values, "--payload")


def _measure(
    args: argparse.Namespace, config: SimConfig, description: Description, box: bool
) -> int:
    if config.robot == SPOT:
        raise InputError(
            f"Spot's settings are in {BUILT_IN / 'spot.yaml'}: give --robot, or --out LOG.csv"
        )
    if args.slope:
        raise InputError("settings come from every slope, so --slope is only for --out LOG.csv")
    check_outputs([description.path], args.out, None)
    with progress_bar("sweep", 1.0) as show:
        measured = survey(config, args.directions, args.seed, show, box)
    write_description(args.out, description, measured)
    print(*_findings(measured), sep="\n")
    print(f"wrote {args.out}, for `firl sim --robot` and `firl up robot --config`")
    return 0


def _findings(measured: Survey) -> list[str]:
    response = measured.response
    settings = measured.settings
    speeds = [
        f"{name:<10}{speed:5.2f} {'rad/s' if name == 'yaw' else 'm/s'} when told {limit:.2f}"
        for (name, limit), speed in zip(response.limits, response.speeds, strict=True)
    ]
    return [
        *speeds,
        "lag       {:5.2f} s walking, {:.2f} s turning".format(*response.lag),
        "dead band {:5.2f} m/s, {:.2f} rad/s".format(*response.dead_band),
        "creep     {:5.2f} m/s, {:.2f} rad/s".format(*response.creep),
        f"step      {measured.step.taken:5.2f} m taken, {settings['robot.step_height']:g} allowed",
        f"slope     {measured.slope.taken:5.2f} rad taken, {settings['robot.max_slope']:g} allowed",
    ]


def _run_on_robot(args: argparse.Namespace) -> int:
    if args.slope or args.payload or args.robot:
        raise InputError(
            "--slope, --payload and --robot are the simulator's, and --robot-box is not"
        )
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
