"""`firl spot go`."""

import argparse
import math
from contextlib import closing

from firl_geometry.errors import InputError
from firl_tools.options.spot import join, require_walking


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the goal."""
    for name, meaning in (("x", "m ahead"), ("y", "m to the left"), ("yaw", "rad to the left")):
        parser.add_argument(name, type=float, help=meaning)
    parser.add_argument("--frame", help="of the goal; default: the robot's body, as it stands now")
    parser.add_argument(
        "--goal-z", type=float, metavar="Z", help="the ground's height there, in that frame"
    )


def run(args: argparse.Namespace) -> int:
    """Send the goal, and wait for its end. Ctrl-C cancels it."""
    if not math.isfinite(args.x + args.y + args.yaw):
        raise InputError("the goal must be three finite numbers")
    if not math.isfinite(height := args.goal_z or 0.0):
        raise InputError("--goal-z must be finite")
    with closing(join()) as operator:
        from firl_ros.conversions import encode_pose

        require_walking(operator)
        frame = args.frame or operator.setting("robot.body_frame")
        pose = encode_pose(0.0, frame, [args.x, args.y, args.yaw], height)
        errand = operator.send(pose, insist_on_z=args.goal_z is not None)
        operator.see_through(errand, lambda: operator.status)
    print("reached the goal")
    return 0
