"""FiRL's types as rosbags messages, which the decoders in `firl_core` read back."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from firl_bags import typestore
from firl_core.messages import odometry_rates
from firl_core.movers import Mover
from firl_core.robot import RobotConfig
from firl_core.state import BodyState, Cloud, Joints, Transform
from firl_geometry.arrays import Array

_NO_COVARIANCE = np.zeros(36)
_FLOAT32 = 7


def make(kind: str, *fields: Any, **named: Any) -> Any:
    """A message of any known type."""
    return typestore.typestore().types[kind](*fields, **named)


def header(stamp: float, frame: str) -> Any:
    """A message's time and frame."""
    return make("std_msgs/msg/Header", _time(stamp), frame)


def _time(stamp: float) -> Any:
    return make("builtin_interfaces/msg/Time", *divmod(round(stamp * 1e9), 10**9))


def movers_message(stamp: float, frame: str, movers: Iterable[Mover]) -> Any:
    """A firl_msgs/Movers."""
    parts = [make("firl_msgs/msg/Mover", m.id, _time(m.stamp), *m[2:]) for m in movers]
    return make("firl_msgs/msg/Movers", header(stamp, frame), parts)


def cloud_message(cloud: Cloud) -> Any:
    """Unorganised float32 points."""
    fields = [make("sensor_msgs/msg/PointField", "xyz"[k], 4 * k, _FLOAT32, 1) for k in range(3)]
    data = np.ascontiguousarray(cloud.points, "<f4").reshape(-1).view(np.uint8)
    head = header(cloud.stamp, cloud.frame)
    count = len(cloud.points)
    return make(typestore.CLOUD, head, 1, count, fields, False, 12, 12 * count, data, True)


def odometry_message(state: BodyState, robot: RobotConfig, twist_in_world: bool = False) -> Any:
    """The inverse of `decode_odometry`."""
    pose = _pose(state.position, state.orientation)
    twist = _twist(*odometry_rates(state, twist_in_world))
    return make(
        typestore.ODOMETRY,
        header(state.stamp, robot.odom_frame),
        robot.body_frame,
        _geometry("PoseWithCovariance", pose, _NO_COVARIANCE),
        _geometry("TwistWithCovariance", twist, _NO_COVARIANCE),
    )


def joints_message(joints: Joints) -> Any:
    """The inverse of `decode_joints`."""
    none = np.empty(0)
    return make(typestore.JOINTS, header(joints.stamp, ""), joints.names, joints.angles, none, none)


def transforms_message(transforms: Iterable[Transform]) -> Any:
    """The inverse of `decode_transforms`."""
    return make(typestore.TRANSFORMS, [_link(transform) for transform in transforms])


def twist_message(twist: Array) -> Any:
    """(vx, vy, wz)."""
    return _twist([twist[0], twist[1], 0.0], [0.0, 0.0, twist[2]])


def pose_message(stamp: float, frame: str, pose: Iterable[float], z: float = 0.0) -> Any:
    """(x, y, yaw) at a height."""
    x, y, yaw = pose
    turn = [0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)]
    return make(typestore.POSE, header(stamp, frame), _pose([x, y, z], turn))


def _geometry(name: str, *fields: Any) -> Any:
    return make(f"geometry_msgs/msg/{name}", *fields)


def _pose(position: Iterable[float], orientation: Iterable[float]) -> Any:
    return _geometry("Pose", _geometry("Point", *position), _geometry("Quaternion", *orientation))


def _twist(linear: Iterable[float], angular: Iterable[float]) -> Any:
    return make(typestore.TWIST, _geometry("Vector3", *linear), _geometry("Vector3", *angular))


def _link(transform: Transform) -> Any:
    shift = _geometry("Vector3", *transform.translation)
    motion = _geometry("Transform", shift, _geometry("Quaternion", *transform.rotation))
    head = header(transform.stamp, transform.parent)
    return _geometry("TransformStamped", head, transform.child, motion)
