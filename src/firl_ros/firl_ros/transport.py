"""Fast DDS's transports, for a node's process. A profile that the user has set is left alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

from firl_ros.discovery import LOOPBACK

_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_LARGE_MESSAGES = Path(__file__).with_name("large_messages.xml")
_LOOPBACK = Path(__file__).with_name("loopback.xml")
_SMALL_SEGMENT = 512 * 1024  # bytes of shared memory, as Fast DDS has by default
_LARGE_SEGMENT = 24 * 1024 * 1024


def transport_environment(sends_maps: bool) -> dict[str, str]:
    """The variables to set before ROS starts. They hold for this process alone."""
    fast_dds = get_rmw_implementation_identifier().startswith("rmw_fastrtps")
    if not fast_dds or os.environ.keys() & _PROFILE_VARIABLES:
        return {}
    if not os.environ.get(LOOPBACK):
        return room_for_large_messages() if sends_maps else {}
    return {
        _PROFILE_VARIABLES[0]: str(_LOOPBACK),
        "FIRL_SEGMENT_SIZE": str(_LARGE_SEGMENT if sends_maps else _SMALL_SEGMENT),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",  # or ROS adds its own UDP transport
    }


@contextmanager
def own_transport() -> Iterator[None]:
    """For a launcher that starts ROS itself: the nodes that it starts later choose their own."""
    variables = transport_environment(sends_maps=False)
    before = {name: os.environ[name] for name in variables.keys() & os.environ.keys()}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def room_for_large_messages() -> dict[str, str]:
    """The environment for a process that sends maps or images."""
    given = os.environ.keys() & _PROFILE_VARIABLES
    return {} if given else {_PROFILE_VARIABLES[0]: str(_LARGE_MESSAGES)}
