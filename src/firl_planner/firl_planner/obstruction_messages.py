"""An obstruction as a Marker, which RViz draws, and back."""

import math

from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from firl_core.robot import RobotConfig
from firl_planner.obstruction import Barrier, Obstruction
from firl_ros.conversions import assign, encode_pose, header


def encode_obstruction(
    stamp: float, robot: RobotConfig, obstruction: Obstruction | None, z: float
) -> Marker:
    """The footprint where it does not fit, with the barrier as its `ns`. None clears it."""
    marker = Marker(header=header(stamp, robot.odom_frame), action=Marker.DELETEALL)
    if obstruction is not None:
        marker.action = Marker.ADD
        marker.type = Marker.CUBE
        marker.ns = str(obstruction.barrier)
        marker.text = str(obstruction)
        marker.pose = encode_pose(stamp, "", (*obstruction.position, obstruction.heading), z).pose
        marker.color = ColorRGBA(r=0.85, g=0.1, b=0.1, a=0.6)
        assign(marker.scale, [robot.length, robot.width, 0.1])
    return marker


def decode_obstruction(marker: Marker) -> Obstruction | None:
    """Without the figures, which are in the marker's text."""
    if marker.action != Marker.ADD:
        return None
    position = marker.pose.position
    heading = 2 * math.atan2(marker.pose.orientation.z, marker.pose.orientation.w)
    return Obstruction(Barrier(marker.ns), (position.x, position.y), heading=heading)
