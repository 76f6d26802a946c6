"""Movers as messages and back, and as RViz draws them."""

import math
from collections.abc import Iterable

from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from firl_core.movers import Mover
from firl_core.sensors.clouds import seconds
from firl_geometry.errors import InputError
from firl_msgs import msg
from firl_ros.conversions import assign, encode_pose, encode_time, header

_MEASURES = Mover._fields[2:]


def encode_movers(movers: Iterable[Mover]) -> list[msg.Mover]:
    """For the `movers` of a message."""
    return [
        msg.Mover(
            id=mover.id,
            stamp=encode_time(mover.stamp),
            **{name: float(getattr(mover, name)) for name in _MEASURES},
        )
        for mover in movers
    ]


def decode_movers(messages: Iterable[msg.Mover]) -> tuple[Mover, ...]:
    """The inverse of `encode_movers`."""
    movers = tuple(
        Mover(message.id, seconds(message.stamp), *(getattr(message, name) for name in _MEASURES))
        for message in messages
    )
    if not all(math.isfinite(sum(mover)) for mover in movers):
        raise InputError("refused a mover that is not finite")
    return movers


def draw_movers(stamp: float, frame: str, movers: Iterable[Mover]) -> MarkerArray:
    """A box for each, and an arrow to where it will be in a second. They replace the last."""
    head = header(stamp, frame)
    colour = ColorRGBA(r=0.85, g=0.2, b=0.6, a=0.7)
    markers = [Marker(header=head, action=Marker.DELETEALL)]
    for mover in movers:
        z = mover.z + mover.height / 2
        box = Marker(header=head, ns="movers", id=mover.id, type=Marker.CUBE, color=colour)
        box.pose = encode_pose(stamp, frame, (mover.x, mover.y, mover.heading), z).pose
        assign(box.scale, (mover.length, mover.width, mover.height))
        arrow = Marker(header=head, ns="velocities", id=mover.id, type=Marker.ARROW, color=colour)
        arrow.points = [
            Point(x=mover.x + ahead * mover.vx, y=mover.y + ahead * mover.vy, z=z)
            for ahead in (0.0, 1.0)
        ]
        assign(arrow.scale, (0.04, 0.1, 0.0))
        markers += [box, arrow]
    return MarkerArray(markers=markers)
