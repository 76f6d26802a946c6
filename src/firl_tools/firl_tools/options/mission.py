"""What the commands of `firl mission` share."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from firl_geometry.errors import FirlError
from firl_nav.missions.status import MissionState, MissionStatus
from firl_tools.options.graph import operator_of

if TYPE_CHECKING:
    from firl_ros.mission_client import MissionClient


@contextmanager
def missions_of(args: argparse.Namespace) -> Iterator["MissionClient"]:
    """Join the robot's graph."""
    with operator_of(args) as operator:
        from firl_ros.mission_client import MissionClient

        yield MissionClient(operator)


def status_of(missions: "MissionClient") -> MissionStatus:
    """The latest."""
    from firl_nav.ros.mission_messages import decode_status

    return decode_status(missions.status)


def see_through(missions: "MissionClient", begin: Callable[[], None]) -> int:
    """Print each step until the mission stops. Ctrl-C pauses it."""
    from firl_nav.ros.mission_messages import decode_status, decode_step

    try:
        begin()
        last = missions.follow(lambda step: print(decode_step(step).line(), flush=True))
    except KeyboardInterrupt:
        missions.pause()
        print("the mission is paused; `firl mission resume` goes on with it")
        raise
    ending = decode_status(last)
    if ending.state is not MissionState.FINISHED:
        raise FirlError(ending.line())
    print(ending.line())
    return 0
