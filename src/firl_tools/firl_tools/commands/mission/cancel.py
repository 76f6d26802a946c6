"""`firl mission cancel`."""

import argparse

from firl_tools.options.graph import namespace_argument
from firl_tools.options.mission import missions_of


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    namespace_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Stop the robot, and forget the mission."""
    with missions_of(args) as missions:
        missions.cancel()
    print("the mission is cancelled")
    return 0
