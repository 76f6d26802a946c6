"""`firl mission resume`."""

import argparse

from firl_tools.options.graph import namespace_argument
from firl_tools.options.mission import missions_of, see_through


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    namespace_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Go on with the paused mission, and follow it. Ctrl-C pauses it again."""
    with missions_of(args) as missions:
        return see_through(missions, missions.resume)
