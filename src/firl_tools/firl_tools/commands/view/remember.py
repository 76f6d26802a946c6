"""`firl view remember`."""

import argparse

from firl_tools.options.view import view_arguments, views_of


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    view_arguments(parser)
    parser.add_argument("--replace", action="store_true", help="also if the name is taken")


def run(args: argparse.Namespace) -> int:
    """Save the view."""
    with views_of(args) as views:
        print(f"The view is in {views.remember(args.name, args.replace)}")
    return 0
