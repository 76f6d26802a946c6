"""The localiser's report as a message and back, and its first guess in a simulation."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from firl_core.sensors.clouds import seconds
from firl_core.site import SITE_FRAME, Fix, FixState
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_msgs.msg import Localisation
from firl_ros import topics
from firl_ros.conversions import encode_pose, header
from firl_ros.stage import StageNode

_STATES = {getattr(Localisation, state.name): state for state in FixState}


def encode_fix(fix: Fix) -> Localisation:
    """All of it."""
    return Localisation(
        header=header(max(fix.stamp, 0.0), SITE_FRAME),
        state=getattr(Localisation, fix.state.name),
        message=fix.message,
        offset=np.asarray(fix.offset, float),
        fit=float(fix.fit),
        uncertainty=float(fix.uncertainty),
    )


def decode_fix(message: Localisation) -> Fix:
    """Refuses one that cannot be right."""
    offset = np.array(message.offset, float)
    if message.state not in _STATES or not np.isfinite(offset).all():
        raise InputError("refused a localisation whose state is unknown, or offset not finite")
    stamp = seconds(message.header.stamp)
    state = _STATES[message.state]
    return Fix(stamp, state, message.message, offset, message.fit, message.uncertainty)


def announce_start(node: StageNode, pose: Array, z: float) -> None:
    """For a simulator: offer its start as the first guess, until the localiser has one."""
    message = PoseWithCovarianceStamped()
    stamped = encode_pose(0.0, SITE_FRAME, pose, z)
    message.header = stamped.header
    message.pose.pose = stamped.pose
    guesses = node.publisher(topics.INITIAL_POSE)
    taken = False

    def take_report(report: Any) -> None:
        nonlocal taken
        taken = taken or decode_fix(report).state is not FixState.WAITING
        if not taken:
            guesses.publish(message)

    node.subscribe(topics.LOCALISATION, take_report)
