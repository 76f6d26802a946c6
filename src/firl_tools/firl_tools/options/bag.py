"""The options of the commands that read a bag."""

import argparse
from typing import get_args

from firl_bags.stream import TwistSource
from firl_bags.topic_selection import TopicChoices


def bag_arguments(parser: argparse.ArgumentParser, sensors: bool = True) -> None:
    """Add the flags that choose among topics."""
    group = parser.add_argument_group("topics", "needed only where the bag has several")
    group.add_argument("--odometry", metavar="TOPIC", help="Odometry; `none` uses the transforms")
    group.add_argument("--commands", metavar="TOPIC", help="Twist or TwistStamped, or `none`")
    if sensors:
        group.add_argument(
            "--sensors", nargs="+", metavar="TOPIC", help="clouds and depth images, `all` or `none`"
        )
    else:
        parser.set_defaults(sensors=["none"])
    group.add_argument(
        "--twist",
        type=str.lower,
        choices=get_args(TwistSource),
        default="auto",
        help="the frame of the odometry's twist, or `pose` to ignore it; default: what fits",
    )


def read_choices(args: argparse.Namespace) -> TopicChoices:
    """Topics may also be separated by commas."""
    sensors = args.sensors and " ".join(args.sensors).replace(",", " ").split()
    return TopicChoices(args.odometry, sensors, args.commands)


def printable(text: str) -> str:
    """A name from a bag may hold anything, and must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
