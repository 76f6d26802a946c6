"""`firl place add`."""

import argparse

from firl_tools.options.graph import namespace_argument
from firl_tools.options.mission import missions_of


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("name", help="of the place")
    parser.add_argument("--replace", action="store_true", help="also if that name is taken")
    namespace_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Save where the robot stands in its site."""
    with missions_of(args) as missions:
        print(f"saved {args.name!r}: {missions.add_place(args.name, args.replace)}")
    return 0
