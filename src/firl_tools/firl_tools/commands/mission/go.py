"""`firl go`."""

import argparse

from firl_geometry.errors import InputError
from firl_tools.options.graph import namespace_argument, operator_of


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("place", help="its name in the site")
    namespace_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Send the robot, and wait for its arrival. Ctrl-C stops it."""
    if not args.place.strip():
        raise InputError("the place's name is empty")
    with operator_of(args) as operator:
        operator.require_planner(lambda: operator.connected)
        operator.see_through(operator.send_to_place(args.place), lambda: operator.connected)
    print(f"reached {args.place}")
    return 0
