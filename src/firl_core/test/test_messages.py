"""Standard messages, here as rosbags gives them."""

import math
from types import SimpleNamespace as Message

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_core.messages import decode_command, decode_goal, decode_odometry, decode_transforms
from firl_core.robot import RobotConfig
from firl_core.transforms import TransformBuffer
from firl_geometry.errors import FirlError, InputError

ROBOT = RobotConfig()
NORTH = Rotation.from_euler("z", math.pi / 2)


def parts(values):
    return Message(**dict(zip("xyzw", values)))


def header(frame):
    return Message(stamp=Message(sec=3, nanosec=500_000_000), frame_id=frame)


def pose(position, quaternion):
    return Message(position=parts(position), orientation=parts(quaternion))


def odometry(quaternion, linear, angular=(0, 0, 0), frame="odom", child="body"):
    return Message(
        header=header(frame),
        child_frame_id=child,
        pose=Message(pose=pose([1, 2, 7], quaternion)),
        twist=Message(twist=Message(linear=parts(linear), angular=parts(angular))),
    )


def test_a_twist_in_the_world_frame_is_turned_into_the_body():
    message = odometry(NORTH.as_quat(), [0, 1, 0])
    assert decode_odometry(message, ROBOT, twist_in_world=True).twist == pytest.approx([1, 0, 0])
    assert decode_odometry(message, ROBOT).twist == pytest.approx([0, 1, 0])


def test_the_twist_on_a_slope_is_level():
    climbing = NORTH * Rotation.from_euler("y", -0.5)
    turning = climbing.inv().apply([0, 0, 0.3])
    state = decode_odometry(odometry(climbing.as_quat(), [1, 0, 0], turning), ROBOT)
    assert state.twist == pytest.approx([math.cos(0.5), 0, 0.3])
    assert state.stamp == 3.5


@pytest.mark.parametrize("quaternion", [[0, 0, 0, 0], [math.nan] * 4, [0, math.inf, 0, 1]])
def test_a_broken_pose_is_passed_on_as_invalid(quaternion):
    assert not decode_odometry(odometry(quaternion, [1, 0, 0]), ROBOT).valid


@pytest.mark.parametrize(
    ("frames", "setting"), [({"frame": "vision"}, "odom_frame"), ({"child": "imu"}, "body_frame")]
)
def test_odometry_between_other_frames_is_refused(frames, setting):
    with pytest.raises(InputError, match=setting):
        decode_odometry(odometry([0, 0, 0, 1], [0, 0, 0], **frames), ROBOT)


def test_a_twist_is_as_old_as_its_stamp_or_its_arrival():
    twist = Message(linear=parts([1, 2, 9]), angular=parts([9, 9, 3]))
    assert decode_command(twist, 8.0).stamp == 8.0
    stamped = decode_command(Message(header=header("body"), twist=twist), 8.0)
    assert (stamped.stamp, stamped.twist.tolist()) == (3.5, [1, 2, 3])


@pytest.fixture
def transforms():
    moved = Message(translation=parts([10, 0, 1]), rotation=parts(NORTH.as_quat()))
    link = Message(header=header("odom"), child_frame_id="dock", transform=moved)
    buffer = TransformBuffer()
    buffer.add(*decode_transforms(Message(transforms=[link])))
    return buffer


def test_a_goal_is_brought_into_the_odometry_frame(transforms):
    goal = Message(header=header("dock"), pose=pose([2, 0, 5], [0, 0, 0, 1]))
    assert decode_goal(goal, transforms, "odom") == pytest.approx([10, 2, math.pi / 2])


@pytest.mark.parametrize(
    ("frame", "position", "quaternion", "cause"),
    [
        ("odom", [np.nan, 0, 0], [0, 0, 0, 1], "not finite"),
        ("odom", [0, 0, 0], [0, 0, 0, 0], "quaternion"),
        ("", [0, 0, 0], [0, 0, 0, 1], "no frame_id"),
        ("map", [0, 0, 0], [0, 0, 0, 1], "unknown frame 'map'"),
    ],
)
def test_a_bad_goal_names_its_cause(transforms, frame, position, quaternion, cause):
    goal = Message(header=header(frame), pose=pose(position, quaternion))
    with pytest.raises(FirlError, match=cause):
        decode_goal(goal, transforms, "odom")
