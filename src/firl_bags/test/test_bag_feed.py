import math
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from firl_bags import encoding, typestore
from firl_bags.reader import Bag
from firl_bags.stream import BagStream
from firl_bags.topic_selection import TopicChoices, pick
from firl_bags.writer import BagWriter
from firl_core.robot import RobotConfig
from firl_core.sensors.clouds import decode_cloud
from firl_core.state import BodyState, Cloud, Transform
from firl_geometry.errors import InputError

NORTH = np.array([0, 0, math.sqrt(0.5), math.sqrt(0.5)])
RECEIVED = 1.78e9


def walk_north(start=928.0, count=100):
    """At 1 m/s, facing the way that it goes."""
    ahead = np.array([1.0, 0, 0])
    return [
        BodyState(start + k / 50, np.array([0, k / 50, 0.5]), NORTH, ahead) for k in range(count)
    ]


def write(folder, messages):
    """Each is received 20 ms after the one before, by a clock unrelated to the stamps."""
    with closing(BagWriter(folder / "bag")) as bag:
        for number, (topic, message) in enumerate(messages):
            bag.write(topic, message, RECEIVED + number / 50)
    return Bag(folder)


def odometry(states, in_world=False, topic="/odom"):
    return [(topic, encoding.odometry_message(each, RobotConfig(), in_world)) for each in states]


def transforms(states, parent="odom", child="body"):
    links = (Transform(s.stamp, parent, child, s.position, s.orientation) for s in states)
    return [("/tf", encoding.transforms_message([link])) for link in links]


@pytest.mark.parametrize("twist", ["body", "world", "pose"])
def test_the_twist_is_read_in_the_frame_that_fits_the_poses(tmp_path, twist):
    states = [replace(s, twist=s.twist * (twist != "pose")) for s in walk_north()]
    bag = write(tmp_path, odometry(states, in_world=twist == "world"))
    feed = BagStream(bag, pick(bag))
    twists = [entry.state.twist for entry in feed.entries()]
    assert feed.twist == twist
    assert twists[15:] == pytest.approx(np.tile([1, 0, 0], (85, 1)), abs=1e-6)


def test_time_follows_the_stamps_and_not_the_recorder(tmp_path):
    command = [("/cmd_vel", encoding.twist_message(np.ones(3)))]
    first = odometry(walk_north(100, 2))
    second = odometry(walk_north(1, 1))
    bag = write(tmp_path, command + first + command + second)
    times = [entry.now_ns / 1e9 for entry in BagStream(bag, pick(bag)).entries(["/cmd_vel"])]
    assert times == pytest.approx([99.98, 100, 100.02, 100.04, 1], abs=1e-5)


def test_transforms_alone_give_the_state_in_frames_with_a_prefix(tmp_path):
    bag = write(tmp_path, transforms(walk_north(), "/spot/odom", "spot/body"))
    selection = pick(bag)
    assert (selection.odom_frame, selection.body_frame) == ("spot/odom", "spot/body")
    *_, last = BagStream(bag, selection).entries()
    assert (*last.state.pose, *last.state.twist) == pytest.approx((0, 1.98, math.pi / 2, 1, 0, 0))


def test_odometry_stands_in_for_a_missing_transform_but_never_doubles_one(tmp_path):
    states = walk_north(count=1)
    for name, others in (("alone", []), ("beside", transforms(states))):
        bag = write(tmp_path / name, odometry(states) + others)
        links = [link for entry in BagStream(bag, pick(bag)).entries() for link in entry.transforms]
        assert [(link.parent, link.child) for link in links] == [("odom", "body")]


def test_several_candidates_need_a_flag(tmp_path):
    states = walk_north(count=1)
    points = Cloud(1.0, "lidar", np.ones((1, 3)))
    clouds = [(name, encoding.cloud_message(points)) for name in ("/a", "/b", "/terrain/points")]
    bag = write(tmp_path, odometry(states) + odometry(states, topic="/slam") + clouds)
    with pytest.raises(InputError, match="--odometry among '/odom', '/slam'"):
        pick(bag)
    with pytest.raises(InputError, match="--sensors among '/a', '/b', or all or none"):
        pick(bag, TopicChoices(odometry="slam"))
    with pytest.raises(InputError, match="--sensors 'c' is not among"):
        pick(bag, TopicChoices("slam", ["/c"]))
    for sensors, picked in ((["all"], ["/a", "/b"]), (["b"], ["/b"]), (["None"], [])):
        assert pick(bag, TopicChoices("/odom", sensors)).clouds == picked


def test_a_bag_with_no_pose_or_unusual_frames_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match="no odometry and no transforms, only 'std_msgs"):
        pick(write(tmp_path / "text", [("/text", encoding.make(typestore.TEXT, ""))]))
    states = walk_north(count=2)
    bag = write(tmp_path, transforms(states, "lab", "rex") + transforms(states, "lab", "fido"))
    with pytest.raises(
        InputError, match=r"--set robot.odom_frame=FRAME among 'fido', 'lab', 'rex'"
    ):
        pick(bag)
    assert pick(bag, TopicChoices(odom_frame="lab", body_frame="rex")).moving_frame == "rex"


def test_the_real_bags_of_both_generations_give_the_same_motion(shared):
    motions = []
    for name in ("tf_example", "tf_example.bag"):
        bag = Bag(shared / "data" / "bags" / name)
        assert bag.counts == {"/tf": 517, "/tf_static": 1}
        states = [entry.state for entry in BagStream(bag, pick(bag)).entries() if entry.state]
        motions.append(np.array([[state.stamp, *state.pose, *state.twist] for state in states]))
    assert len(motions[0]) > 500
    assert motions[0] == pytest.approx(motions[1])
    assert np.ptp(motions[0][:, 0]) == pytest.approx(51.6, abs=0.2)


def test_the_real_cloud_is_read_from_a_bag(shared, tmp_path):
    data = (shared / "data" / "clouds" / "lidar_pointcloud2.cdr").read_bytes()
    with closing(BagWriter(tmp_path / "bag")) as writer:
        writer.write_raw("/points", typestore.CLOUD, data, 1)
    assert len(decode_cloud(Bag(tmp_path).first("/points")).points) == 64_000 - 4578
