"""What `firl view remember` and `firl view go` share."""

import argparse
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from firl_bringup.graph import SPOT_NAMESPACE
from firl_geometry.errors import InputError
from firl_tools.options.spot import require_ros

if TYPE_CHECKING:
    from firl_ros.view_client import ViewClient


def view_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the view's name and the robot. There is no default robot."""
    parser.add_argument("name", help="of the view")
    parser.add_argument(
        "--namespace", required=True, help=f"of the nodes: firl_sim, {SPOT_NAMESPACE}, or yours"
    )


@contextmanager
def views_of(args: argparse.Namespace) -> Iterator["ViewClient"]:
    """Join the robot's graph."""
    if not re.fullmatch(r"/|/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", args.namespace, re.ASCII):
        raise InputError(f"--namespace {args.namespace!r:.60} is not a ROS namespace")
    require_ros()
    from firl_ros.client import Operator
    from firl_ros.view_client import ViewClient

    with closing(Operator(args.namespace)) as operator:
        yield ViewClient(operator)
