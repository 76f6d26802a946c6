"""What `firl view remember` and `firl view go` share."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from firl_tools.options.graph import namespace_argument, operator_of

if TYPE_CHECKING:
    from firl_ros.view_client import ViewClient


def view_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the view's name and the robot. There is no default robot."""
    parser.add_argument("name", help="of the view")
    namespace_argument(parser, required=True)


@contextmanager
def views_of(args: argparse.Namespace) -> Iterator["ViewClient"]:
    """Join the robot's graph."""
    with operator_of(args) as operator:
        from firl_ros.view_client import ViewClient

        yield ViewClient(operator)
