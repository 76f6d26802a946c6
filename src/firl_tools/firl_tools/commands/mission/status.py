"""`firl mission status`."""

import argparse

from firl_tools.options.graph import namespace_argument
from firl_tools.options.mission import missions_of, status_of


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    namespace_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Say how the mission stands."""
    with missions_of(args) as missions:
        print(status_of(missions).line())
    return 0
