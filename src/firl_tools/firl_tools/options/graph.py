"""What the commands that talk to running nodes share."""

import argparse
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from firl_bringup.graph import SPOT_NAMESPACE
from firl_geometry.errors import InputError
from firl_tools.options.spot import require_ros

if TYPE_CHECKING:
    from firl_ros.client import Operator


def namespace_argument(parser: argparse.ArgumentParser, required: bool = False) -> None:
    """Add the robot, which `operator_of` otherwise looks for."""
    meaning = f"of the nodes: firl_sim, {SPOT_NAMESPACE}, or yours"
    default = "" if required else "; default: that of the one FiRL that is running"
    parser.add_argument("--namespace", required=required, help=meaning + default)


@contextmanager
def operator_of(args: argparse.Namespace) -> Iterator["Operator"]:
    """Join the robot's graph."""
    namespace = args.namespace
    pattern = r"/|/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*"
    if namespace is not None and not re.fullmatch(pattern, namespace, re.ASCII):
        raise InputError(f"--namespace {namespace!r:.60} is not a ROS namespace")
    require_ros()
    from firl_ros.client import Operator, only_namespace

    if namespace is None:
        namespace = only_namespace()
        print(f"found FiRL in the namespace {namespace}")
    with closing(Operator(namespace)) as operator:
        yield operator
