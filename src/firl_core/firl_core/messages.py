"""Standard ROS messages as FiRL's types. They may come from rclpy or from rosbags."""

import math
from typing import Any

import numpy as np

from firl_core.goal import Goal
from firl_core.robot import RobotConfig
from firl_core.sensors.clouds import seconds
from firl_core.state import BodyState, Command, Joints, Transform
from firl_core.transforms import TransformBuffer
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

# What FiRL's own recordings hold beside the robot's topics, under their namespace.
SETTINGS_TOPIC = "firl/settings"
GOAL_TOPIC = "planner/goal"
STOREY_GOAL_TOPIC = "planner/storey_goal"  # the same message first, if it insists on its height
OUTCOME_TOPIC = "planner/outcome"


def decode_odometry(message: Any, robot: RobotConfig, twist_in_world: bool = False) -> BodyState:
    """An Odometry between the robot's two frames. Values that are not finite are passed on.

    The twist is in the child frame by the message's rule, but spot_ros2 gives it in the world's.
    """
    require_frame(message.header.frame_id, robot.odom_frame, "odometry", "robot.odom_frame")
    if message.child_frame_id:  # some drivers leave it empty
        require_frame(
            message.child_frame_id, robot.body_frame, "odometry's child", "robot.body_frame"
        )
    position, orientation = decode_pose(message.pose.pose)
    twist = message.twist.twist
    linear = _vector(twist.linear)
    angular = _vector(twist.angular)
    with np.errstate(all="ignore"):
        world_from_body = rotation_matrix(orientation)
        if not twist_in_world:
            linear = world_from_body @ linear
            angular = world_from_body @ angular
        level = level_twist(world_from_body, linear, angular)
    return BodyState(seconds(message.header.stamp), position, orientation, level)


def level_twist(world_from_body: Array, linear: Array, angular: Array) -> Array:
    """(vx, vy, wz), level and along the heading, from velocities in the world's frame.

    `world_from_body` is a rotation (3, 3). `linear` and `angular` are (3,), in m/s and rad/s.
    """
    yaw = math.atan2(world_from_body[1, 0], world_from_body[0, 0])
    cos = math.cos(yaw)
    sin = math.sin(yaw)
    east, north, _ = linear
    return np.array([cos * east + sin * north, cos * north - sin * east, angular[2]])


def odometry_rates(state: BodyState, twist_in_world: bool) -> Array:
    """The linear and the angular velocity, (2, 3), that `decode_odometry` reads as this state's."""
    vx, vy, wz = state.twist
    yaw = state.pose[2]
    cos = math.cos(yaw)
    sin = math.sin(yaw)
    rates = np.array([[cos * vx - sin * vy, sin * vx + cos * vy, 0], [0, 0, wz]])
    return rates if twist_in_world else rates @ rotation_matrix(state.orientation)


def decode_transforms(message: Any) -> list[Transform]:
    """The links in a TFMessage."""
    return [
        Transform(
            seconds(link.header.stamp),
            link.header.frame_id,
            link.child_frame_id,
            _vector(link.transform.translation),
            _quaternion(link.transform.rotation),
        )
        for link in message.transforms
    ]


def decode_joints(message: Any) -> Joints:
    """A JointState's positions."""
    angles = np.array(message.position, dtype=float)
    return Joints(seconds(message.header.stamp), tuple(message.name), angles)


def decode_command(message: Any, received: float) -> Command:
    """A TwistStamped, or a Twist, which counts as issued when it was `received`."""
    stamp = received
    twist = message
    if hasattr(message, "header"):
        stamp = seconds(message.header.stamp)
        twist = message.twist
    return Command(stamp, np.array([twist.linear.x, twist.linear.y, twist.angular.z]))


def decode_pose(pose: Any) -> tuple[Array, Array]:
    """A Pose's position, and its quaternion as xyzw."""
    return _vector(pose.position), _quaternion(pose.orientation)


def decode_framed_goal(message: Any, insists: bool = False) -> Goal:
    """A PoseStamped, still in its own frame. Raises InputError."""
    return Goal(message.header.frame_id, *decode_pose(message.pose), insists=insists)


def decode_goal(message: Any, transforms: TransformBuffer, odom_frame: str) -> Array:
    """A PoseStamped as (x, y, yaw) in the odometry frame. Raises InputError or TransformError."""
    return decode_framed_goal(message).locate(transforms, odom_frame)[0]


def require_frame(found: str, expected: str, what: str, setting: str) -> None:
    """Refuse data in another frame than a setting names."""
    if found.lstrip("/") != expected.lstrip("/"):
        raise InputError(f"refused the {what} in frame '{found}': {setting} is '{expected}'")


def rotation_matrix(quaternion: Array) -> Array:
    """Of a unit quaternion, xyzw. Unlike scipy's it takes any numbers, NaN too, without raising."""
    x, y, z, w = quaternion.tolist()
    return np.array(
        [
            [w * w + x * x - y * y - z * z, 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), w * w - x * x + y * y - z * z, 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), w * w - x * x - y * y + z * z],
        ]
    )


def _vector(vector: Any) -> Array:
    return np.array([vector.x, vector.y, vector.z], dtype=float)


def _quaternion(rotation: Any) -> Array:
    return np.array([rotation.x, rotation.y, rotation.z, rotation.w], dtype=float)
