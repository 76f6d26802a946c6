import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from firl_core import transforms
from firl_core.state import Transform
from firl_core.transforms import TransformBuffer, TransformError, TransformPendingError


def link(parent, child, stamp=0.0, translation=(0, 0, 0), rotation=(0, 0, 0, 1)):
    return Transform(stamp, parent, child, np.array(translation, float), np.array(rotation, float))


def matrix(translation, rotation):
    result = np.eye(4)
    result[:3, :3] = Rotation.from_quat(rotation).as_matrix()
    result[:3, 3] = translation
    return result


def quaternion(rng):
    return Rotation.from_rotvec(rng.normal(size=3) * 2).as_quat()


@pytest.fixture
def walking():
    """The body moves along x at 1 m/s from time 1 to 3, with a camera 0.5 m ahead."""
    buffer = TransformBuffer()
    buffer.add(link("body", "camera", translation=(0.5, 0, 0)), static=True)
    for stamp in (3.0, 1.0, 2.0):
        buffer.add(link("odom", "body", stamp, (stamp, 0, 0)))
    return buffer


def test_every_pair_of_a_random_tree():
    rng = np.random.default_rng(0)
    buffer = TransformBuffer()
    root_from = [np.eye(4)]
    for child in range(1, 12):
        parent = rng.integers(child)
        pose = (rng.normal(size=3), quaternion(rng))
        buffer.add(link(f"f{parent}", f"f{child}", 5.0, *pose), static=child % 2 == 0)
        root_from.append(root_from[parent] @ matrix(*pose))
    for target, source in np.ndindex(12, 12):
        expected = np.linalg.inv(root_from[target]) @ root_from[source]
        assert buffer.lookup(f"f{target}", f"f{source}", 5.0) == pytest.approx(expected)


def test_interpolation_matches_slerp_for_either_sign_of_the_quaternion():
    rng = np.random.default_rng(1)
    for _ in range(50):
        buffer = TransformBuffer()
        ends = [quaternion(rng), quaternion(rng)]
        fraction = rng.random()
        buffer.add(link("a", "b", 0.0, (0, 0, 0), ends[0]))
        buffer.add(link("a", "b", 1.0, (1, 2, 3), ends[1] * rng.choice([-1, 1])))
        between = Slerp([0, 1], Rotation.from_quat(ends))(fraction).as_quat()
        expected = matrix(fraction * np.array([1, 2, 3]), between)
        assert buffer.lookup("a", "b", fraction) == pytest.approx(expected)


@pytest.mark.parametrize(("stamp", "x"), [(1.0, 1.5), (1.25, 1.75), (3 + 2e-7, 3.5), (None, 3.5)])
def test_stamps_in_any_order(walking, stamp, x):
    assert walking.lookup("odom", "/camera", stamp) == pytest.approx(
        matrix((x, 0, 0), (0, 0, 0, 1))
    )


def test_latest_is_the_latest_that_every_link_knows(walking):
    walking.add(link("map", "odom", 2.0))
    assert walking.lookup("map", "body", None)[0, 3] == 2.0


def test_links_above_the_common_ancestor_do_not_matter(walking):
    assert walking.lookup("body", "camera", 99.0)[0, 3] == 0.5


@pytest.mark.parametrize(
    ("source", "stamp", "kind", "cause"),
    [
        ("body", 3.1, TransformPendingError, "0.100 s after the newest"),
        ("lidar", 2.0, TransformPendingError, "unknown frame 'lidar' .known: body, camera"),
        ("island", 2.0, TransformPendingError, "no transforms connect"),
        ("body", 0.5, TransformError, "0.500 s before the oldest"),
        ("body", math.nan, TransformError, "not finite"),
        ("", 2.0, TransformError, "empty"),
    ],
)
def test_failures_name_their_cause(walking, source, stamp, kind, cause):
    walking.add(link("sea", "island"), static=True)
    with pytest.raises(TransformError, match=cause) as caught:
        walking.lookup("odom", source, stamp)
    assert caught.type is kind


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (link("odom", "body", 4.0, (math.nan, 0, 0)), "not finite"),
        (link("odom", "body", math.inf), "not finite"),
        (link("odom", "body", 4.0, rotation=(0, 0, 0, 0)), "quaternion"),
        (link("camera", "odom"), "loop"),
        (link("body", "body"), "loop"),
        (link("", "body"), "frame name"),
    ],
)
def test_an_invalid_transform_changes_nothing(walking, bad, cause):
    with pytest.raises(TransformError, match=cause):
        walking.add(bad)
    assert walking.lookup("odom", "camera", None)[0, 3] == 3.5


def test_history_is_bounded_in_time_and_in_size(walking, monkeypatch):
    walking.add(link("odom", "body", 11.5))
    assert walking.lookup("odom", "body", 2.0)[0, 3] == 2.0
    with pytest.raises(TransformError, match="oldest"):
        walking.lookup("odom", "body", 1.0)
    monkeypatch.setattr(transforms, "MAX_SAMPLES", 2)
    walking.add(link("odom", "body", 11.6))
    with pytest.raises(TransformError, match="oldest"):
        walking.lookup("odom", "body", 3.0)


def test_clear_keeps_static_frames(walking):
    walking.clear()
    with pytest.raises(TransformPendingError):
        walking.lookup("odom", "camera", None)
    walking.add(link("odom", "body", 0.0))
    assert walking.lookup("odom", "camera", 0.0)[0, 3] == 0.5


def test_a_repeated_transform_replaces_the_first(walking):
    walking.add(link("body", "camera", -1.0, (0.25, 0, 0)), static=True)
    walking.add(link("odom", "body", 2.0, (7, 0, 0)))
    assert walking.lookup("odom", "camera", 2.0)[0, 3] == 7.25
