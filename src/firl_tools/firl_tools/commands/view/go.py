"""`firl view go`."""

import argparse

from firl_tools.options.view import view_arguments, views_of


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    view_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Return to the view, and wait for the end. Ctrl-C stops the robot."""
    with views_of(args) as views:
        try:
            views.start(args.name)
            print(f"arrived, {views.finish()}")
        except KeyboardInterrupt:
            views.stop()
            raise
    return 0
