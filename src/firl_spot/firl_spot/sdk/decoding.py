"""The SDK's messages as FiRL's types. Everything in the world is in the `vision` frame."""

from typing import Any

import numpy as np
from bosdyn.api import image_pb2
from bosdyn.client import frame_helpers

from firl_core.messages import level_twist, rotation_matrix
from firl_core.sensors.depth import deproject
from firl_core.spot import JOINT_NAMES
from firl_core.state import BodyState, Cloud, Joints, Transform
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

WORLD = "vision"
BODY = "body"
GROUND = "gpe"
_SDK_JOINTS = (f"{leg}.{j}" for leg in ("fl", "fr", "hl", "hr") for j in ("hx", "hy", "kn"))
JOINTS = dict(zip(_SDK_JOINTS, JOINT_NAMES))


def seconds(time: Any) -> float:
    """A Timestamp or a Duration."""
    return float(time.seconds + time.nanos / 1e9)


def pose_in(snapshot: Any, parent: str, child: str) -> tuple[Array, Array]:
    """The position and the xyzw quaternion of one frame in another."""
    pose = frame_helpers.get_a_tform_b(snapshot, parent, child, validate=False)
    if pose is None:
        raise InputError(f"the robot gives no transform from '{parent}' to '{child}'")
    turn = pose.rot
    return np.array([pose.x, pose.y, pose.z]), np.array([turn.x, turn.y, turn.z, turn.w])


def decode_state(state: Any, skew: float) -> tuple[BodyState, float]:
    """The body, and its height over the ground. `skew` is the robot's clock less ours."""
    motion = state.kinematic_state
    position, orientation = pose_in(motion.transforms_snapshot, WORLD, BODY)
    ground, _ = pose_in(motion.transforms_snapshot, WORLD, GROUND)
    linear, angular = (
        np.array([rate.x, rate.y, rate.z])
        for rate in (
            motion.velocity_of_body_in_vision.linear,
            motion.velocity_of_body_in_vision.angular,
        )
    )
    twist = level_twist(rotation_matrix(orientation), linear, angular)
    stamp = seconds(motion.acquisition_timestamp) - skew
    return BodyState(stamp, position, orientation, twist), float(position[2] - ground[2])


def decode_joints(state: Any, skew: float) -> Joints:
    """The legs' angles, under the names that spot_ros2 gives them. An arm's are left out."""
    motion = state.kinematic_state
    legs = [joint for joint in motion.joint_states if joint.name in JOINTS]
    names = tuple(JOINTS[joint.name] for joint in legs)
    angles = np.array([joint.position.value for joint in legs])
    return Joints(seconds(motion.acquisition_timestamp) - skew, names, angles)


def decode_image(response: Any, skew: float, stride: int) -> tuple[Cloud, Transform]:
    """A depth image's returns in its camera's frame, and where that is on the body."""
    shot = response.shot
    source = response.source
    image = response.shot.image
    raw = image.format == image_pb2.Image.FORMAT_RAW
    depth = image.pixel_format == image_pb2.Image.PIXEL_FORMAT_DEPTH_U16
    if not (raw and depth and len(image.data) == 2 * image.rows * image.cols):
        raise InputError(f"{source.name} is not a raw 16-bit depth image")
    focus = source.pinhole.intrinsics.focal_length
    centre = source.pinhole.intrinsics.principal_point
    if not (focus.x > 0 and focus.y > 0 and source.depth_scale > 0):
        raise InputError(f"{source.name} has no pinhole model or no depth scale")
    depths = np.frombuffer(image.data, "<u2").reshape(image.rows, image.cols)
    intrinsics = focus.x, focus.y, centre.x, centre.y
    points = deproject(depths, intrinsics, 1 / source.depth_scale, 65535, stride)
    stamp = seconds(shot.acquisition_time) - skew
    frame = shot.frame_name_image_sensor
    mount = Transform(stamp, BODY, frame, *pose_in(shot.transforms_snapshot, BODY, frame))
    return Cloud(stamp, frame, points), mount
